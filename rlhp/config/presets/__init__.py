"""Tuned settings. A preset has four layers, and the later wins: the environment's, the published recipe's, the chosen
kinds', and those of how the run starts.

Each TOML file holds only what differs. A table's heading is a regular expression, and the table lies over the top of
its file where that fits the run. A `with_ALGO` table waits for the kinds' layer.
"""

import math
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from rlhp.config.kinds import Kind
from rlhp.config.learners import LEARNERS
from rlhp.config.policy import TrainingSettings
from rlhp.config.preferences import LabelSettings
from rlhp.config.presets import learner
from rlhp.config.presets.length import lengths
from rlhp.config.reward import REWARD_NETWORKS
from rlhp.config.settings import Settings
from rlhp.core.spec import EnvSpec

_MANY_NUMBERS, _NUMBERS_IN_A_BATCH = 512, 1_000_000
_LEAST_CLIP_STEPS, _USUAL_CLIP_STEPS, _MOST_CLIP_STEPS = 10, 25, 200
_LONG_EPISODE_STEPS, _ENDLESS_EPISODE_STEPS = 500, 1000
_PICTURE_POOL_BYTES, _VECTOR_POOL_BYTES, _POOL_STEPS = 150 << 20, 64 << 20, 60_000
_PICTURE_HORIZON = 50  # as for games. A critic that must also learn to see is slow to look further
_UNPAID_SHARE, _LEAST_FIRST_SEGMENTS = 0.05, 16
_FEW_EPISODES, _USUAL_EPISODES, _EVALUATION_STEPS = 5, 100, 200_000


def _combined(*tables: Mapping[str, Any]) -> dict[str, Any]:
    """Later tables win, setting by setting, also within a table that several of them have."""
    values: dict[str, Any] = {}
    for table in tables:
        for name, value in table.items():
            values[name] = _combined(values.get(name, {}), value) if isinstance(value, dict) else value
    return values


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def _top(file: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in file.items() if key.startswith("with_") or not isinstance(value, dict)}


def _tables(file: dict[str, Any], *facts: str) -> dict[str, Any]:
    """Those whose heading fits one of the facts, in the file's order."""
    headings = (key for key in file if any(re.fullmatch(key, fact) for fact in facts))
    return _combined(*(file[key] for key in headings if isinstance(file[key], dict)))


def for_making(name: str) -> dict[str, Any]:
    """What an environment is made with, under the user's own settings."""
    task = _tables(_read("tasks"), name)
    return {key: task[key] for key in ("env_kwargs", "action_repeat") if key in task}


def _tuned(spec: EnvSpec) -> dict[str, Any]:
    return dict(_tables(_read("tasks"), spec.recipe.name).get("tuned", {}))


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


def _for_environment(spec: EnvSpec, name: str) -> dict[str, Any]:
    """Its family's values, those that are derived from it, and then the tables that fit it. name: the preset's."""
    family_name = "atari" if spec.is_game and name == "general" else spec.family
    family = _combined(_read("pictures") if family_name in ("atari", "image") else {}, _read(family_name))
    facts = {
        "discrete": spec.n_actions,
        "one_action": not spec.n_actions and spec.action_size == 1,
        "long_episodes": (spec.episode_steps or 0) >= _LONG_EPISODE_STEPS,
        "noisy": spec.traits.noise > _MANY_NUMBERS and name != "paper",
        "robot": spec.robot,
        "travelling_robot": spec.robot and spec.robot.travels,
        "paper": name == "paper",
        spec.recipe.name: name != "general",
        f"game:{spec.game}": name not in ("general", "paper"),
    }
    tables = _tables(_read("tasks"), spec.recipe.name, f"game:{spec.game}")
    tables = _combined(tables, _tables(family, *(fact for fact, holds in facts.items() if holds)))
    tables.pop("tuned", None)
    limit = min(filter(None, (tables.get("train_episode_steps"), spec.episode_steps)), default=None)
    clip_seconds = tables.pop("clip_seconds", None)
    return _combined(_top(family), {} if spec.is_game else _derived(spec, limit, clip_seconds), tables)


def _for_recipe(spec: EnvSpec, name: str) -> dict[str, Any]:
    """The paper's or PEBBLE's. Neither cuts episodes short."""
    file = _read(name)
    values = _top(file) | _tables(file, "images" if spec.is_image else "vectors", spec.recipe.name)
    if clip_seconds := values.pop("clip_seconds", None):
        values["segment_length"] = math.ceil(clip_seconds * spec.fps)
    return values | {"train_episode_steps": None, "most_growth": None}


def _for_learner(values: dict[str, Any], algo: str, kind: Kind) -> dict[str, Any]:
    """values: the layers below, which were tuned for the learner that they name."""
    like = kind.tuned_as or algo
    tuned = values.get(f"with_{like}", {}) if like != values.get("algo", "a2c") else {}
    return {**tuned, **kind.defaults, "algo": algo}


def _for_reward_network(values: dict[str, Any], name: str, kind: Kind) -> dict[str, Any]:
    """values: the layers below, which know best what suits the network that they name."""
    is_theirs = name == values["reward_network"]
    return {key: value for key, value in kind.defaults.items() if not (is_theirs and key in values)}


def _for_start(values: dict[str, Any], asked: Settings) -> dict[str, Any]:
    """In test mode, and with demonstrations or a data set."""
    start = _read("test_mode") if asked.run.test_mode else {}
    if start:
        start["exploration_steps"] = min(values.get("exploration_steps", 0), start["exploration_steps"])
    facts = {"clone": asked.acting.clones, "dataset": asked.labels.dataset}
    return start | _tables(_read("start"), *(fact for fact, holds in facts.items() if holds))


def preset(
    spec: EnvSpec, asked: Settings, algo: str | None, reward_network: str | None, given: Collection[str] = ()
) -> dict[str, Any]:
    """By flat name. asked: the user's settings, who has `given` these. algo, reward_network: None for the preset's."""
    name, plugins = asked.run.preset, asked.plugins
    recipe = _for_recipe(spec, name) if asked.run.is_published else {}
    values = _for_environment(spec, name) | recipe

    algo = algo or {"paper": None, "pebble": "sac"}.get(name, learner_for(spec).algo) or values.get("algo", "a2c")
    values |= _for_learner(values, algo, plugins.get("algo") or LEARNERS[algo])
    values |= recipe if name == "pebble" else {}  # which holds for any learner
    network = reward_network or values["reward_network"]
    values |= _for_reward_network(values, network, plugins.get("reward_network") or REWARD_NETWORKS[network])
    values |= asked.selection.chosen_kind().defaults

    values |= _for_start(values, asked)
    if spec.episode_steps:
        values["segment_length"] = min(values["segment_length"], spec.episode_steps)
    else:  # a replay starts from its episode's reset, so episodes must end some time
        values["train_episode_steps"] = _ENDLESS_EPISODE_STEPS
    values |= lengths(values, spec, {key: value for key, value in asked.flat().items() if key in given})
    return {key: value for key, value in values.items() if not key.startswith("with_") and key != "most_growth"}


def for_accelerator(values: Mapping[str, Any]) -> dict[str, Any]:
    """Over the preset. A pass there costs the same for many pictures as for a few. Minibatches keep their size."""
    scaled = {"n_envs": 4, "steps_per_update": 1 / 2, "ppo_minibatches": 2}
    return {name: math.ceil(values[name] * factor) for name, factor in scaled.items() if name in values}


def for_own_learner(training: TrainingSettings, labels: LabelSettings, waits: bool) -> dict[str, Any]:
    """Over the preset. Every step of such a learner counts, so the first labels are on fewer segments.

    waits: it has no reward until those labels are in.
    """
    length = labels.segment_length
    segments = min(
        max(int(_UNPAID_SHARE * training.total_steps / length), _LEAST_FIRST_SEGMENTS), labels.min_segments_to_test
    )
    unpaid = min(segments * length, training.total_steps // 2) * waits
    values = {"min_segments_to_test": segments, "exploration_steps": unpaid, "train_episode_steps": None}
    return _tables(_read("start"), "own_learner") | values
