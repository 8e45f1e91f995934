"""What a model is told of an environment: its signals, their ranges, and its pace. Never its name or its reward."""

from collections.abc import Iterator, Sequence

import numpy as np

from rlhp.core.segments import Segment
from rlhp.core.spec import EnvSpec
from rlhp.envs.signal_ranges import SignalRange, every_signal, ranges_of
from rlhp.terms.evaluation import Evaluator
from rlhp.terms.formula import Formula
from rlhp.terms.signals import Signals, Steps

_MOST_LISTED, _MOST_BESIDE_MORE = 110, 85  # a small server's context holds 4,000 tokens
_OF_A_BODY = (
    "Units are metres, radians and seconds, and z is up. A body's x, y and z are where it is joined on, and its "
    "tip is its far end. Upright is 1 as the body is built, and -1 upside down. "
    "A contact is 1 while it touches anything. "
    "A body that travels starts facing along x, with y to its left, and its turn speed is to the left."
)
_MOMENTS = 7
_TRIAL_SHAPE, _AT_AN_END = (48, 64), 0.1


class Scene:
    """ranges: of `every_signal`. A run that names more of `info` than it did may have too few."""

    def __init__(self, spec: EnvSpec, ranges: Sequence[SignalRange]) -> None:
        self.spec, self.signals = spec, Signals(spec)
        by_name, names = {one.name: one for one in ranges}, self.signals.names
        self.ranges = {one: by_name[name] for one in every_signal(self.signals) if (name := one.text(names)) in by_name}

    @classmethod
    def seen_in(cls, spec: EnvSpec, segments: Sequence[Segment]) -> "Scene":
        signals = Signals(spec)
        values = Evaluator(signals.of_segments(segments), spec.fps).stacked(every_signal(signals))
        return cls(spec, ranges_of(signals, values.reshape(len(values), -1).T))

    def _line(self, signal: Formula) -> str:
        name, low, high, median = self.ranges[signal]
        more = (
            ", whole numbers" if signal in self.signals.values else f", median {median:.3g}" * (signal.op != "action")
        )
        return f"  {name}: {low:.3g} to {high:.3g}{more}"

    def lines(self, has_more: bool = False) -> Iterator[str]:
        """Actions, and then signals that have names, are the last to be left out. has_more: the prompt has clips."""
        scene, names = {*self.signals.scene}, self.signals.names
        by_need = sorted(self.ranges, key=lambda one: (one.op == "obs" or one in scene, one not in names))
        listed = {*by_need[: _MOST_BESIDE_MORE if has_more else _MOST_LISTED]}
        for title, ops in ("Observed:", ("obs", "info")), ("The agent's actions:", ("action",)):
            own = [self._line(signal) for signal in self.ranges if signal in listed and signal.op in ops]
            yield from [title, *own] if own else []
        yield from [_OF_A_BODY] if self.spec.scene else []
        yield from [f"The limbs' ends start at: {self.spec.tips}."] if self.spec.tips else []
        if more := len(self.ranges) - len(listed):
            yield f"{more:,} more are not listed."

    def varies(self, formula: Formula) -> bool:
        """On made-up steps that go well beyond the ranges, since a skilled agent does too."""
        rng, signals = np.random.default_rng(0), self.signals
        before, after = np.zeros((2, *_TRIAL_SHAPE, len(signals.observed)))
        actions, info = np.zeros((*_TRIAL_SHAPE, len(signals.acted))), {}
        for signal in sorted(formula.signals, key=repr):
            values = self._made_up(signal, rng)
            if signal.op == "obs":
                before[..., signal.value], after[..., signal.value] = np.roll(values, 1, 0), values
            elif signal.op == "action":
                actions[..., signal.value] = values
            elif signal.op == "info":
                info[signal.value] = values
        steps = Steps(before, actions, after, rng.random(_TRIAL_SHAPE) < _AT_AN_END, info)
        values = Evaluator(steps, self.spec.fps).stacked([formula])
        return bool(np.ptp(values) > max(1e-9 * np.abs(values).max(), 1e-30))

    def _made_up(self, signal: Formula, rng: np.random.Generator) -> np.ndarray:
        if signal in self.signals.values:
            return rng.choice(self.signals.values[signal], _TRIAL_SHAPE).astype(float)
        _, low, high, _ = self.ranges.get(signal, ("", 0, 1, 0))
        reach = (high - low or max(abs(high), 1)) * rng.choice([0, 1, 4], _TRIAL_SHAPE[1])
        values = rng.uniform(low - reach, high + reach, _TRIAL_SHAPE)
        return np.where(rng.random(_TRIAL_SHAPE) < _AT_AN_END, rng.choice([low, high], _TRIAL_SHAPE), values)

    def summaries(self, segments: Sequence[Segment], most: int, about: str = "") -> list[str]:
        """Of each segment, in the same signals: those that are named in `about`, and those that differ most."""
        every = [*self.ranges]
        courses = [
            Evaluator(self.signals.of_segments([one]), self.spec.fps).stacked(every)[:, : one.steps, 0]
            for one in segments
        ]
        spans = np.array([high - low or 1 for _, low, high, _ in self.ranges.values()])
        differences = sum(np.ptp([measure(one, 1) for one in courses], 0) for measure in (np.mean, np.std)) / spans
        differences += [one.name in about and 1e9 for one in self.ranges.values()]
        chosen = sorted(np.argsort(-differences, kind="stable")[:most])
        found = []
        for segment, course in zip(segments, courses, strict=True):
            moments = np.unique(np.linspace(0, segment.steps - 1, _MOMENTS).round().astype(int))
            lines = [f"  seconds: {' '.join(f'{(t + 1) / self.spec.fps:.3g}' for t in moments)}"]
            for signal, values in ((every[i], course[i]) for i in chosen):
                overall = f"mean {values.mean():.3g}, from {values.min():.3g} to {values.max():.3g}"
                lines.append(
                    f"  {self.ranges[signal].name}: {' '.join(f'{x:.3g}' for x in values[moments])} ({overall})"
                )
            found.append("\n".join(lines + ["  The episode ended there."] * segment.ended_early))
        return found
