"""How far a model's labels can be believed: as far as people agree with them, on the queries that both answered."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rlhp.core.labels import TARGETS, Label

_EXPECTED, _EXPECTATION_IN_CHECKS = 0.8, 3
_FULL = 0.75  # people who judge hard pairs agree with one another no more often


@dataclass(frozen=True)
class Belief:
    """checked: answers that a person gave too. agreed: of those. A tie against a side counts as half."""

    agreed: float = 0.0
    checked: int = 0

    @property
    def weight(self) -> float:
        """What one of its labels counts for, from 0 where it agrees as often as a coin would."""
        share = (self.agreed + _EXPECTED * _EXPECTATION_IN_CHECKS) / (self.checked + _EXPECTATION_IN_CHECKS)
        return round(min(max((share - 0.5) / (_FULL - 0.5), 0.0), 1.0), 2)


def _by_people(labels: Sequence[Label]) -> dict[int, list[Label]]:
    found = defaultdict(list)
    for label in labels:
        if label.query and label.source in ("human", "imported") and label.answer in TARGETS:
            found[label.query].append(label)
    return found


def beliefs(labels: Sequence[Label]) -> dict[str, Belief]:
    """By the name of each model among the labellers."""
    people, found = _by_people(labels), dict[str, Belief]()
    for label in labels:
        if label.source == "model" and label.query:
            so_far = found.setdefault(label.labeller, Belief())
            if label.own_answer in TARGETS and (checks := people.get(label.query)):
                gap = sum(abs(TARGETS[str(label.own_answer)] - TARGETS[one.choice]) for one in checks) / len(checks)
                found[label.labeller] = Belief(so_far.agreed + 1 - gap, so_far.checked + 1)
    return found


def weights(labels: Sequence[Label]) -> dict[int, float]:
    """Of models' labels, by id. One that a person has answered too counts for nothing, and one corrected in full."""
    people, believed = _by_people(labels), beliefs(labels)
    return {
        label.id: 0.0 if label.query in people else believed[label.labeller].weight
        for label in labels
        if label.source == "model" and label.query and label.corrected_by is None
    }
