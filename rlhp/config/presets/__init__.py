"""Tuned settings: one TOML file for each family of environments, holding only what differs; and `tasks.toml`."""

import math
import re
import tomllib
from pathlib import Path
from typing import Any

from rlhp.config.kinds import LEARNERS
from rlhp.config.policy import ActingSettings, TrainingSettings
from rlhp.config.preferences import LabelSettings
from rlhp.config.presets import learner
from rlhp.config.run import RunSettings
from rlhp.core.spec import EnvSpec

_PAPER_CLIP_SECONDS = 1.5
_MANY_NUMBERS, _NUMBERS_IN_A_BATCH = 512, 1_000_000
_LEAST_CLIP_STEPS, _USUAL_CLIP_STEPS, _MOST_CLIP_STEPS = 10, 25, 200
_LONG_EPISODE_STEPS, _ENDLESS_EPISODE_STEPS = 500, 1000
_PICTURE_POOL_BYTES, _VECTOR_POOL_BYTES, _POOL_STEPS = 150 << 20, 64 << 20, 60_000
_PICTURE_HORIZON = 50  # as for games. A critic that must also learn to see is slow to look further
_UNPAID_SHARE, _LEAST_FIRST_SEGMENTS = 0.05, 16
_FEW_EPISODES, _USUAL_EPISODES, _EVALUATION_STEPS = 5, 100, 200_000


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def _matching(tables: dict[str, Any], *names: str) -> dict[str, Any]:
    """Those whose heading, a regular expression, is one of the names; in the file's order."""
    return _combined(*(table for key, table in tables.items() if any(re.fullmatch(key, name) for name in names)))


def for_making(name: str) -> dict[str, Any]:
    """What an environment is made with, under the user's own settings."""
    return {
        key: value for key, value in _matching(_read("tasks"), name).items() if key in ("env_kwargs", "action_repeat")
    }


def _tuned(spec: EnvSpec) -> dict[str, Any]:
    return dict(_matching(_read("tasks"), spec.recipe.name).get("tuned", {}))


def action_repeat(spec: EnvSpec) -> int:
    """For a suite whose own steps are shorter than a policy needs. Any other keeps what it was made with."""
    return max(round(_tuned(spec).get("action_seconds", 0) * spec.fps), 1) * spec.recipe.action_repeat


def learner_for(spec: EnvSpec) -> learner.Choice:
    return learner.choose(spec, _tuned(spec).get("algo"))


def _derived(spec: EnvSpec, limit: int | None, clip_seconds: float | None) -> dict[str, Any]:
    """What follows from the frame rate, the episodes' length and the observations' size."""
    # A person needs a second or two to judge, and a reward a few dozen steps to learn from.
    steps = (
        clip_seconds * spec.fps
        if clip_seconds
        else max(min(_USUAL_CLIP_STEPS, 2 * spec.fps), spec.fps, _LEAST_CLIP_STEPS)
    )
    length = max(1, round(min(steps, _MOST_CLIP_STEPS)))
    if limit:  # so that the segments of an episode do not overlap
        length = limit // max(1, round(limit / length))
    horizon = min(max((limit or math.inf) / 2.5, 10), _PICTURE_HORIZON if spec.is_image else 100)
    pool_bytes = _PICTURE_POOL_BYTES if spec.is_image else _VECTOR_POOL_BYTES
    pool = max(min(pool_bytes // spec.segment_bytes(length), _POOL_STEPS // length, 1000), 16)
    values = {"segment_length": length, "gamma": round(1 - 1 / horizon, 3), "max_segs": pool}
    if not spec.is_image and (numbers := spec.observations.n_numbers) > _MANY_NUMBERS:  # to bound its memory
        values["reward_batch_size"] = min(max(_NUMBERS_IN_A_BATCH // (2 * length * numbers), 4), 32)
    if not spec.traits.ends:
        values["eval_episodes"] = _FEW_EPISODES  # each is played to the end of evaluation's patience
    elif spec.episode_steps and (episodes := _EVALUATION_STEPS // spec.episode_steps) < _USUAL_EPISODES:
        values["eval_episodes"] = max(episodes, _FEW_EPISODES)
    return values


def _combined(*tables: dict[str, Any]) -> dict[str, Any]:
    """Later tables win, setting by setting, also within a table that several of them have."""
    values: dict[str, Any] = {}
    for table in tables:
        for name, value in table.items():
            values[name] = _combined(values.get(name, {}), value) if isinstance(value, dict) else value
    return values


def for_start(acting: ActingSettings, labels: LabelSettings) -> dict[str, Any]:
    """Over the preset, for a run that does not start from nothing."""
    start = _read("start")
    return _combined(start["clone"] if acting.clones else {}, start["dataset"] if labels.dataset else {})


def for_own_learner(training: TrainingSettings, labels: LabelSettings, waits: bool) -> dict[str, Any]:
    """Over the preset. Every step of such a learner counts, so the first labels are on fewer segments.

    waits: it has no reward until those labels are in.
    """
    values, length = _read("start")["own_learner"], labels.segment_length
    segments = min(
        max(int(_UNPAID_SHARE * training.total_steps / length), _LEAST_FIRST_SEGMENTS), labels.min_segments_to_test
    )
    unpaid = min(segments * length, training.total_steps // 2) * waits
    return dict(values) | {"min_segments_to_test": segments, "exploration_steps": unpaid, "train_episode_steps": None}


def _family(spec: EnvSpec, chosen: RunSettings) -> dict[str, Any]:
    name = "atari" if spec.is_game and chosen.preset == "general" else spec.family
    return _combined(_read("pictures") if name in ("atari", "image") else {}, _read(name))


def for_reward_network(kind: str) -> dict[str, Any]:
    return dict(_read("reward_networks").get(kind, {}))


def preset(spec: EnvSpec, chosen: RunSettings, algo: str | None, reward_network: str | None = None) -> dict[str, Any]:
    """By flat name. In rising order: the family's settings, what is derived, `[tuned.GAME]` or `[paper]`,
    `[discrete]` or `[one_action]`, `[long_episodes]`, `[noisy]`, the task's, the family's `[env.ID]`, the paper's,
    `[with_ALGO]`, PEBBLE's, and the test mode's. The reward network's own lie under them all, or over them where
    those name another kind.

    algo, reward_network: what the user asked for.
    """
    family, names = _family(spec, chosen), (spec.recipe.name, f"game:{spec.game}")
    by_env, by_game, published = family.pop("env", {}), family.pop("tuned", {}), family.pop("paper", {})
    own = _combined(_matching(_read("tasks"), *names), _matching({} if chosen.preset == "general" else by_env, *names))
    game = {"paper": published, "general": {}}.get(chosen.preset, by_game.get(spec.game, {}))
    long = family.pop("long_episodes", {})
    noisy, discrete = family.pop("noisy", {}), family.pop("discrete", {})
    one_action = family.pop("one_action", {})
    own.pop("tuned", None)
    algo = algo or {"paper": None, "pebble": "sac"}.get(chosen.preset, learner_for(spec).algo)
    limit = min(filter(None, (own.get("train_episode_steps"), spec.episode_steps)), default=None)
    clip_seconds = own.pop("clip_seconds", None)
    values = _combined(
        family,
        {} if spec.is_game else _derived(spec, limit, clip_seconds),
        game,
        discrete if spec.n_actions else one_action if spec.action_size == 1 else {},
        long if (spec.episode_steps or 0) >= _LONG_EPISODE_STEPS else {},
        noisy if spec.traits.noise > _MANY_NUMBERS and chosen.preset != "paper" else {},
        own,
    )
    by_algo = {name: values.pop(f"with_{name}", {}) for name in LEARNERS}
    if chosen.preset == "paper":
        paper = _read("paper")
        values |= paper["all"] | paper["images" if spec.is_image else "vectors"]
        values.pop("train_episode_steps", None)
        if not spec.is_image:
            values["segment_length"] = math.ceil(_PAPER_CLIP_SECONDS * spec.fps)
    if algo and algo != values.get("algo", "a2c"):
        values |= by_algo[algo] | {"algo": algo}
    if chosen.preset == "pebble":
        pebble = _read("pebble")
        values |= _combined(pebble["all"], _matching(pebble["env"], *names))
        values.pop("train_episode_steps", None)
    if spec.episode_steps:
        values["segment_length"] = min(values["segment_length"], spec.episode_steps)
    else:  # a replay starts from its episode's reset, so episodes must end some time
        values["train_episode_steps"] = _ENDLESS_EPISODE_STEPS
    if reward_network and reward_network != values["reward_network"]:
        values |= for_reward_network(reward_network)
    values = for_reward_network(values["reward_network"]) | values
    if chosen.test_mode:
        test = _read("test_mode")
        values |= test | {"exploration_steps": min(values.get("exploration_steps", 0), test["exploration_steps"])}
    return values
