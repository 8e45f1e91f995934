"""The values that an environment's signals take in random play, for someone who writes terms."""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from rlhp.core.signals import IN_SCENE
from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import random_policy
from rlhp.envs.make import make_batch
from rlhp.runtime.hangs import watched
from rlhp.terms.formula import Formula
from rlhp.terms.signals import Signals

_SECONDS, _STEPS = 1.0, (2, 2000)  # the least steps, and the most
_NUMBERS = 1_000_000
_LONGEST_HOLD = 30  # steps


class SignalRange(NamedTuple):
    name: str
    low: float
    high: float
    median: float


def every_signal(signals: Signals) -> list[Formula]:
    others = (Formula("info", value=key) for key in signals.spec.info_keys if not key.startswith(IN_SCENE))
    return [*signals.observed, *signals.acted, *others, *signals.scene]


def signal_ranges(spec: EnvSpec) -> list[SignalRange]:
    """A space's own bounds are often far too wide, or infinite. The last actions are held, to reach further."""
    if spec.is_image:
        return []
    signals, act = Signals(spec), random_policy(spec, np.random.default_rng(0))
    every, rows = every_signal(signals), []
    steps = int(np.clip(min(_SECONDS / max(spec.traits.seconds, 1e-6), _NUMBERS / len(every)), *_STEPS))
    with watched(spec.id, spec.recipe.hang_timeout), closing(make_batch(spec, 1, 0)) as envs:
        observations = envs.reset([0])
        for t in range(steps):
            if t <= 2 * steps / 3 or t % _LONGEST_HOLD == 0 or envs.masks is not None:
                actions = act(observations, envs.masks)
            step = envs.step(actions)
            named = [step.named[0].get(one.value, 0.0) for one in every if one.op == "info"]
            rows.append([*signals.of_observations(step.outcomes)[0], *signals.of_actions(actions)[0], *named])
            observations = step.observations
    return ranges_of(signals, np.array(rows))


def ranges_of(signals: Signals, rows: np.ndarray) -> list[SignalRange]:
    """rows: [step, signal]. A discrete signal has all its values."""
    seen = np.ma.masked_invalid(rows)
    ends = np.stack([own.filled(0) for own in (seen.min(0), seen.max(0), np.ma.median(seen, 0))], 1).tolist()
    found = []
    for signal, own in zip(every_signal(signals), ends, strict=True):
        *span, median = (float(f"{number * (abs(number) > 1e-4 * (own[1] - own[0])):.4g}") + 0.0 for number in own)
        values = signals.values.get(signal) or span
        found.append(SignalRange(signal.text(signals.names), values[0], values[-1], median))
    return found
