"""An environment's signals: their names, and their values in steps as rlhp holds those."""

import keyword
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlhp.core.segments import OnDemand, Segment
from rlhp.core.signals import IN_SCENE, signal_name
from rlhp.core.spec import EnvSpec
from rlhp.terms.formula import Formula, acted, observed

OUT_OF_REACH = 1e40  # what an infinite reading counts as, so that it is beyond any usual one


class Steps(NamedTuple):
    """Steps of several episodes side by side. Arrays are [time, n], and the first three [time, n, signal].

    before, after: what was observed. ended: the step really ends its episode. info: by key; others count as 0.
    first: the step begins an episode. None if no step does.
    """

    before: Any
    actions: Any
    after: Any
    ended: Any
    info: Mapping[str, Any]
    first: np.ndarray | None = None


class Signals:
    """observed, acted: one for each entry of the environment's own spaces, in their order.

    values: of those that are discrete, all that each can take.
    """

    def __init__(self, spec: EnvSpec) -> None:
        self.spec, self.fps, actions = spec, spec.fps, spec.actions
        self.values: dict[Formula, range] = {}
        self._columns: list[tuple[slice, int | None]] = []  # of the vector, and the first value if they are one-hot
        column = place = 0
        for part in spec.observations.numbers:
            for count, first in (
                zip(*(a.tolist() for a in part.choices), strict=True) if part.choices else [(part.size, None)]
            ):
                self._columns.append((slice(column, column + count), first))
                if first is not None:
                    self.values[observed(place)] = range(first, first + count)
                column, place = column + count, place + (count if first is None else 1)
        self._are_numbers = not self.values
        self._order = np.concatenate([np.r_[part.columns] for part in actions.parts_as_declared])
        self._firsts = np.pad(actions.firsts, (0, actions.amounts))[self._order].astype(float)
        self.observed, self.acted = [observed(i) for i in range(place)], [acted(i) for i in range(len(self._order))]
        for signal, column in zip(self.acted, self._order.tolist(), strict=True):
            if column < len(actions.groups):
                first = int(actions.firsts[column])
                self.values[signal] = range(first, first + actions.groups[column])

    @cached_property
    def stated(self) -> list[str]:
        """What the environment calls the observed signals and then the actions, if it was made."""
        given = self.spec.names
        return [*given.observations, *(given.actions[column] for column in self._order)] if given else []

    @cached_property
    def names(self) -> dict[Formula, str]:
        """Of those that have one of their own, which can be typed."""
        if not self.stated:
            return {}
        counts = Counter(typed := [*map(signal_name, self.stated)])
        scene = {
            Formula("info", value=IN_SCENE + name): name + "_in_scene" * (name in counts) for name in self.spec.scene
        }
        return scene | {
            signal: name
            for signal, name, text in zip([*self.observed, *self.acted], typed, self.stated, strict=True)
            if counts[name] == 1 and name.isidentifier() and not keyword.iskeyword(name) and name != "ended"
            if not text.startswith(("observation[", "action["))
        }

    @cached_property
    def scene(self) -> list[Formula]:
        """Those of a MuJoCo scene that the run records, the most telling first."""
        recorded = {*self.spec.info_keys}
        return [Formula("info", value=key) for name in self.spec.scene if (key := IN_SCENE + name) in recorded]

    @cached_property
    def by_name(self) -> dict[str, Formula]:
        """Each under its place, and under any name."""
        places = {signal.text(): signal for signal in (*self.observed, *self.acted)}
        return {name: signal for signal, name in self.names.items()} | places

    def of_observations(self, observations: Any, xp: Any = np) -> Any:
        """[..., number], as they are stored, to float64 [..., signal]."""
        numbers = xp.clip(xp.astype(observations, np.float64), -OUT_OF_REACH, OUT_OF_REACH)
        if self._are_numbers:
            return numbers
        parts = [(numbers[..., columns], first) for columns, first in self._columns]
        values = [own if first is None else own @ (first + np.arange(own.shape[-1]))[:, None] for own, first in parts]
        return xp.concat(values, -1)

    def of_actions(self, actions: Any, xp: Any = np) -> Any:
        """[..., *shape], as they are stored, to float64 [..., signal]."""
        rows = xp.astype(actions if self.spec.actions.shape else actions[..., None], np.float64)
        return xp.take(rows, self._order, -1) + self._firsts if self.spec.actions.groups else rows

    def steps(
        self,
        observations: Any,
        actions: Any,
        outcomes: Any,
        terminated: Any,
        info: Mapping[str, Any] | None = None,
        first: np.ndarray | None = None,
        xp: Any = np,
    ) -> Steps:
        """From arrays as `Transitions` holds them."""
        before, after = self.of_observations(observations, xp), self.of_observations(outcomes, xp)
        return Steps(before, self.of_actions(actions, xp), after, terminated, info or {}, first)

    def of_segments(self, segments: Sequence[Segment], end_together: bool = False) -> Steps:
        """Shorter ones repeat their last step, or with `end_together` their first. With no past, an episode begins."""
        counts = np.array([segment.steps for segment in segments])
        time = np.arange(counts.max() if end_together else max(segment.length for segment in segments))[:, None]
        time = time + (counts - counts.max()) * end_together
        rows, starts = time.clip(0, counts - 1), np.cumsum(counts) - counts
        seen = np.concatenate([segment.observations for segment in segments])
        infos = [segment.info for segment in segments]

        def column(key: str) -> np.ndarray:
            each = (own[key] if key in own else np.zeros(n) for own, n in zip(infos, counts, strict=True))
            return np.asarray(np.concatenate([*each])[starts + rows])

        info, seen = OnDemand(set[str]().union(*infos), column), self.of_observations(seen)
        moments = starts + np.arange(len(segments)) + rows
        return Steps(
            seen.take(moments, 0),
            self.of_actions(np.concatenate([segment.actions for segment in segments]).take(starts + rows, 0)),
            seen.take(moments + 1, 0),
            (time == counts - 1) & [segment.ended_early for segment in segments],
            info,
            (time == 0) & [segment.past is None for segment in segments],
        )
