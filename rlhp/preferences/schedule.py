"""When labels fall due, and how far the policy may run ahead of them. All in counts, never in seconds."""

import math
from bisect import bisect_right
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from rlhp.config.preferences import LabelSettings, ScheduleSettings
from rlhp.core.labels import Counts
from rlhp.runtime.messages import Clearance
from rlhp.storage.database import Database


@dataclass(frozen=True)
class Plan:
    """Round 0 asks for `first_labels` at `first_step`. The rest come in equal rounds at growing intervals.

    Label counts are cumulative, and leave out labels loaded from another run. With `decay`, the label rate
    is ∝ decay / (steps + decay), as in the paper, and `spacing` is not used. The policy spends its first
    `exploration` steps with no reward, and no label is asked for before then. `began` is the step at which the
    instructions last changed, from which the run is paced as a new one.
    """

    n_prefs: int
    total_steps: int
    first_step: int
    first_labels: int
    rounds: int
    span: float
    spacing: float
    lead: float
    decay: float | None = None
    exploration: int = 0
    began: int = 0

    @classmethod
    def initial(
        cls,
        labels: LabelSettings,
        schedule: ScheduleSettings,
        total_steps: int,
        loaded: int = 0,
        exploration: int = 0,
        only_initial: bool = False,
    ) -> "Plan":
        """loaded: labels from other runs, which count towards the initial ones. only_initial: no round follows."""
        first = max(0, labels.initial - loaded)
        n_prefs = first if only_initial else labels.n_prefs
        first = min(first, n_prefs)
        rounds = min(schedule.n_rounds, n_prefs - first)
        shape = schedule.label_span, schedule.round_spacing, schedule.policy_lead
        decay = schedule.label_decay_million_timesteps
        return cls(n_prefs, total_steps, exploration, first, rounds, *shape, decay and decay * 1e6, exploration)

    @classmethod
    def stored(cls, database: Database) -> "Plan":
        return cls(**database.state("plan"))

    def store(self, database: Database) -> None:
        database.set_state("plan", asdict(self))

    @property
    def is_initial(self) -> bool:
        """Whether round 0 has the run's initial labels, and is not the first of an extension."""
        return self.first_step <= self.exploration

    @property
    def round_size(self) -> float:
        return (self.n_prefs - self.first_labels) / self.rounds if self.rounds else max(1, self.first_labels)

    def labels_after(self, round_number: int) -> int:
        if round_number >= self.rounds:
            return self.n_prefs
        return self.first_labels + round(round_number * self.round_size)

    def step_of(self, round_number: float) -> int:
        """Also between rounds, and past the last."""
        progress, steps = round_number / max(1, self.rounds), self.total_steps - self.first_step
        if self.decay is None:
            return self.first_step + math.floor(self.span * progress**self.spacing * steps)
        decay = self.decay + self.first_step
        growth = min(progress * math.log1p(self.span * steps / decay), 50)  # far past the run's end, short of overflow
        return self.first_step + min(math.floor(decay * math.expm1(growth)), steps)

    @cached_property
    def steps(self) -> tuple[int, ...]:
        """Those at which the rounds after the first fall due."""
        return tuple(map(self.step_of, range(1, self.rounds + 1)))

    def round_of(self, labels: int) -> int:
        """The round that the next label belongs to, given so many so far."""
        return next((k for k in range(self.rounds) if labels < self.labels_after(k)), self.rounds)

    def due(self, steps: int) -> int:
        """The labels that should have been asked for by this step."""
        return self.labels_after(bisect_right(self.steps, steps)) if steps >= self.first_step else 0

    def clearance(self, counts: Counts, has_ensemble: bool = False) -> Clearance:
        """Grows with every label, so that the policy keeps moving while a person works through a round."""
        if counts.new >= self.n_prefs:
            return Clearance(self.total_steps, self.total_steps, final=True)
        if counts.new < self.first_labels or not (counts.trainable or has_ensemble):
            return Clearance(0 if self.is_initial else self.first_step, self.total_steps, final=False)
        position = 1 + (counts.new - self.first_labels) / self.round_size + self.lead
        next_round = self.step_of(self.round_of(counts.new))
        # Some steps are kept for after the last label, or it would teach nothing.
        limit = (self.step_of(self.rounds) + self.total_steps) // 2
        return Clearance(max(1, next_round, min(self.step_of(position), limit)), self.total_steps, final=False)

    def steps_for(self, labels: int) -> int:
        """The steps that so many more labels need to take effect: their share of the run, from half to all."""
        return math.ceil(self.total_steps * min(1, max(0.5, labels / max(1, self.n_prefs))))

    def share_done(self, steps: int) -> float:
        return (steps - self.began) / max(1, self.total_steps - self.began)

    def in_one_round(self, n_prefs: int) -> "Plan":
        """With the labels given so far as `n_prefs`, this asks for nothing more."""
        return replace(self, n_prefs=n_prefs, first_labels=n_prefs, rounds=0)

    def replanned(self, n_prefs: int, total_steps: int, labels: int, steps: int, max_rounds: int) -> "Plan":
        """Spreads the labels still wanted over the steps that remain, beginning now."""
        wanted = max(0, n_prefs - labels)
        size = max(self.round_size if self.rounds else 1, wanted / (max_rounds + 1))
        unfinished = self.first_labels if self.is_initial else 0
        first = min(n_prefs, max(unfinished, labels + math.ceil(size)))
        rounds = math.ceil((n_prefs - first) / size)
        return replace(
            self,
            n_prefs=n_prefs,
            total_steps=total_steps,
            first_step=max(steps, self.exploration),
            first_labels=first,
            rounds=rounds,
        )
