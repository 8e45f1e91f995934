"""Tuned settings: one TOML file for each family of environments, holding only what differs."""

import math
import tomllib
from pathlib import Path
from typing import Any

from rlhp.config import Settings
from rlhp.envs.spec import EnvSpec

_PAPER_CLIP_SECONDS = 1.5
_MOST_CLIP_STEPS = 200


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def env_kwargs(env_id: str) -> dict[str, Any]:
    """What an environment is made with, under the user's own --env_kwargs."""
    return dict(_read("vector")["env"].get(env_id, {}).get("env_kwargs", {}))


def preset(spec: EnvSpec, chosen: Settings, algo: str | None) -> dict[str, Any]:
    """A family's settings, under those of its `[env."ID"]` table, then the paper's, then `[with_ALGO]`.

    `chosen` says whether the paper's and the test mode's are wanted, and `algo` what the user asked for.
    """
    values = _read("atari" if spec.family == "image" else spec.family)
    if not spec.stack:  # a person needs a second to judge, and a reward a few dozen steps to learn from
        values["segment_length"] = max(values["segment_length"], min(math.ceil(spec.fps), _MOST_CLIP_STEPS))
    values |= values.pop("env", {}).get(spec.id, {})
    by_algo = {name: values.pop(f"with_{name}", {}) for name in ("a2c", "ppo")}
    if chosen.preset == "paper":
        paper = _read("paper")
        values |= paper["all"] | paper["images" if spec.is_image else "vectors"]
        values.pop("train_episode_steps", None)
        if not spec.is_image:
            values["segment_length"] = math.ceil(_PAPER_CLIP_SECONDS * spec.fps)
    if algo and algo != values.get("algo", "a2c"):
        values |= by_algo[algo]
    if spec.max_episode_steps:
        values["segment_length"] = min(values["segment_length"], spec.max_episode_steps)
    else:  # a replay starts from its episode's reset, so episodes must end some time
        values["train_episode_steps"] = 1000
    return values | (_read("test_mode") if chosen.test_mode else {})
