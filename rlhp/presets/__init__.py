"""Tuned settings: one TOML file for each family of environments, holding only what differs."""

import tomllib
from pathlib import Path
from typing import Any

from rlhp.envs.spec import EnvSpec


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def preset(spec: EnvSpec, algo: str | None, test_mode: bool) -> dict[str, Any]:
    """A family's settings, under those of its `[env."ID"]` table, and then of `[with_ALGO]` if one is chosen."""
    values = _read("atari" if spec.family == "image" else spec.family)
    values |= values.pop("env", {}).get(spec.id, {})
    by_algo = {name: values.pop(f"with_{name}", {}) for name in ("a2c", "ppo")}
    values |= by_algo[algo] if algo else {}
    if spec.max_episode_steps:
        values["segment_length"] = min(values["segment_length"], spec.max_episode_steps)
    else:  # a replay starts from its episode's reset, so episodes must end some time
        values["train_episode_steps"] = 1000
    return values | (_read("test_mode") if test_mode else {})
