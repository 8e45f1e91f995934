"""The values that an environment's signals take in random play, for someone who writes terms."""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import random_policy
from rlhp.envs.make import make_batch
from rlhp.runtime.hangs import watched
from rlhp.terms.formula import Formula
from rlhp.terms.signals import Signals

_SECONDS, _STEPS = 1.0, (2, 2000)  # the least steps, and the most
_NUMBERS = 1_000_000


class SignalRange(NamedTuple):
    name: str
    low: float
    high: float


def signal_ranges(spec: EnvSpec) -> list[SignalRange]:
    """A space's own bounds are often far too wide, or infinite. A discrete signal has all its values."""
    if spec.is_image:
        return []
    signals, act = Signals(spec), random_policy(spec, np.random.default_rng(0))
    every, rows = [*signals.observed, *signals.acted, *(Formula("info", value=key) for key in spec.info_keys)], []
    steps = int(np.clip(min(_SECONDS / max(spec.traits.seconds, 1e-6), _NUMBERS / len(every)), *_STEPS))
    with watched(spec.id, spec.recipe.hang_timeout), closing(make_batch(spec, 1, 0)) as envs:
        observations = envs.reset([0])
        for _ in range(steps):
            step = envs.step(actions := act(observations, envs.masks))
            named = [step.named[0].get(key, 0.0) for key in spec.info_keys]
            rows.append([*signals.of_observations(step.outcomes)[0], *signals.of_actions(actions)[0], *named])
            observations = step.observations
    seen = np.ma.masked_invalid(rows)
    ends = np.stack([seen.min(0).filled(0), seen.max(0).filled(0)], 1).tolist()
    found = []
    for signal, own in zip(every, ends, strict=True):
        values = signals.values.get(signal) or [float(f"{end:.4g}") for end in own]
        found.append(SignalRange(signal.text(signals.names), values[0], values[-1]))
    return found
