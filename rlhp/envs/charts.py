"""Which signals a chart can show, which it does show, and their values."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rlhp.core.segments import Segment
from rlhp.core.signals import Signal, signal_name
from rlhp.core.spec import EnvSpec
from rlhp.envs.wrappers import REPEATED_METRICS
from rlhp.terms.formula import Formula
from rlhp.terms.signals import Signals

_USUAL_ROWS, _USUAL_ACTIONS = 5, 2
_MOST_DISTINCT, _SURVEYED, _ALIKE = 12, 200, 0.95
_CLOCK = re.compile(r"(^|_)(sin|cos)(_|$)")  # an angle or a time of day, as a network likes it and a person does not


class Readings:
    """names: of the columns: the observed signals, the actions, and then the entries of `info`."""

    def __init__(self, spec: EnvSpec) -> None:
        self._signals = signals = Signals(spec)
        recorded = {Formula("info", value=key).text(signals.names): Signal.of_info(key) for key in spec.info_keys}
        self._entries = recorded | spec.recipe.charted
        plain = [*signals.observed, *signals.acted]
        self.names = [*(one.text(signals.names) for one in plain), *self._entries]
        ways = map(signal_name, signals.stated), (one.text() for one in plain), self.names  # to name a column
        self.columns = {name: i for names in ways for i, name in enumerate(names)}

    def are_in_segments(self, names: Iterable[str]) -> bool:
        return not self._signals.spec.recipe.charted.keys() & {*names}

    def in_info(self, info: dict[str, Any]) -> list[float]:
        repeated = info.get(REPEATED_METRICS, {})
        return [
            repeated[name] if name in repeated else one.read(None, None, info) for name, one in self._entries.items()
        ]

    def rows(
        self, outcomes: np.ndarray, actions: np.ndarray, entries: Sequence[Sequence[float]] | np.ndarray
    ) -> np.ndarray:
        """[step, column]. entries: each step's, from `in_info`."""
        parts = self._signals.of_observations(outcomes), self._signals.of_actions(actions)
        return np.concatenate([*parts, np.reshape(entries, (len(actions), len(self._entries)))], 1)

    def of_segment(self, segment: Segment) -> np.ndarray:
        """An entry that it does not hold is NaN."""
        lacking = np.full(segment.steps, np.nan)
        entries = [segment.info.get(".".join(map(str, one.path)), lacking) for one in self._entries.values()]
        return self.rows(segment.observations[1:], segment.actions, np.transpose(entries))


def distinct(spec: EnvSpec, observations: np.ndarray) -> list[int]:
    """For `Traits`, from steps of random play. Of a window of readings, the last row is taken to be the newest."""
    values, shape = Signals(spec).of_observations(observations), spec.observations.space.shape or ()
    places = np.arange(values.shape[1])
    places = places[-shape[-1] :] if len(shape) > 1 and np.prod(shape) == len(places) else places[:_SURVEYED]
    ranks, found = values[:, places].argsort(0, kind="stable").argsort(0).astype(float), list[int]()
    for i in np.flatnonzero(np.ptp(values[:, places], axis=0)).tolist():
        if len(found) < _MOST_DISTINCT and all(
            abs(np.corrcoef(ranks[:, i], ranks[:, j])[0, 1]) < _ALIKE for j in found
        ):
            found.append(i)
    return [int(places[i]) for i in found]


def shown(spec: EnvSpec, wanted: Iterable[Formula] = ()) -> tuple[str, ...]:
    """Those of --chart. Or else the metrics, the signals that are `wanted`, others that are distinct, and actions."""
    if spec.recipe.chart:
        return spec.recipe.chart
    signals = Signals(spec)
    places = [place for place in spec.traits.distinct if place < len(signals.observed)] or range(len(signals.observed))
    seen = sorted((signals.observed[i].text(signals.names) for i in places), key=lambda name: bool(_CLOCK.search(name)))
    acted = [one.text(signals.names) for one in signals.acted[:_USUAL_ACTIONS]]
    first = [*spec.recipe.metrics, *(one.text(signals.names) for one in wanted if one.op != "ended"), *seen]
    return (*[name for name in dict.fromkeys(first) if name not in acted][: _USUAL_ROWS - len(acted)], *acted)
