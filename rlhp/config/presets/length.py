"""How long a run is at first planned to be, and how long it may become."""

from collections.abc import Mapping
from typing import Any

from rlhp.core.spec import EnvSpec

_STEPS_A_NUMBER, _STEPS_A_LABEL = 25_000, 1000
_LONG_EPISODE_STEPS = 1000
# With fewer, the labels are spent before a rhythm has been found, and growing the run does not make up for that.
_EPISODES, _MOST_FOR_EPISODES = 1250, 250_000
_LEAST_STEPS, _MOST_STEPS = 100_000, 700_000


def first_plan(spec: EnvSpec, labels: int, cut: int | None) -> float:
    """Millions of steps, for PPO on vectors. Labels are spread over it, so it grows with what there is to learn.

    cut: the steps at which training's episodes are cut short.
    """
    whole, numbers = spec.episode_steps or _LONG_EPISODE_STEPS, spec.observations.n_numbers + spec.action_size
    for_numbers = _STEPS_A_NUMBER * numbers * (2 if whole >= _LONG_EPISODE_STEPS else 1)
    for_episodes = min(_EPISODES * min(cut or whole, whole), _MOST_FOR_EPISODES)
    return min(max(for_numbers, for_episodes, _STEPS_A_LABEL * labels, _LEAST_STEPS), _MOST_STEPS) / 1e6


def lengths(values: Mapping[str, Any], spec: EnvSpec, asked: Mapping[str, Any]) -> dict[str, Any]:
    """values: a preset's, in which `most_growth` is the limit as a multiple of the plan. asked: what the user gave."""
    labels, cut = (asked.get(name, values.get(name)) for name in ("n_prefs", "train_episode_steps"))
    planned = values.get("million_timesteps") or first_plan(spec, labels, cut)
    planned = min(planned, asked.get("max_million_timesteps") or planned)
    growth = None if "million_timesteps" in asked else values.get("most_growth")
    return {"million_timesteps": planned} | ({"max_million_timesteps": round(growth * planned, 6)} if growth else {})
