"""What the labels say about those who gave them."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import median
from typing import Any

from rlhp.core.belief import beliefs
from rlhp.core.labels import Choice, Label, opposite
from rlhp.runtime.messages import LabellerModels

MODEL = "labeller_model"  # a key of the database's state: what the reward process makes of each labeller


@dataclass(frozen=True)
class Share:
    """`hits` out of `total`."""

    hits: int
    total: int

    @classmethod
    def of(cls, outcomes: Sequence[bool]) -> "Share":
        return cls(sum(outcomes), len(outcomes))


@dataclass(frozen=True)
class Labeller:
    """left: of the answers that took a side, those whose better clip was shown before the worse.

    Agreement: on pairs answered twice, implied ones included, skips aside.
    The last five are estimates, where it has made any. A noise of 1 is the typical labeller's.
    belief: in a model, by the people who checked it.
    """

    name: str
    labels: int
    median_seconds: float | None
    left: Share
    self_agreement: Share
    agreement_with_others: Share
    predicted: Share
    random_share: float | None
    noise: float | None
    tie_share: float | None
    careless: bool
    belief: dict[str, float] | None = None


def predicted(labels: Sequence[Label]) -> Share:
    """How often the ensemble foresaw an untied answer, before it had trained on it."""
    return Share.of(
        [
            (label.first_prediction > 0.5) == (label.choice == "left")
            for label in labels
            if label.first_prediction is not None and label.choice in ("left", "right")
        ]
    )


def estimates(news: LabellerModels) -> dict[str, dict[str, Any]]:
    """For `MODEL`. tie_share: of pairs that really are equal."""
    typical = median(model.noise for model in news.models.values())
    return {
        name: {
            "random_share": model.random_share,
            "noise": model.noise / typical,
            "tie_share": math.tanh(model.margin / 2),
            "careless": name in news.careless,
        }
        for name, model in news.models.items()
    }


def _as_given(label: Label) -> Label:
    """What another has made of an answer says nothing of the one who gave it."""
    own = replace(label, answer=label.own_answer)
    return own if (own.left, own.right) == (label.left, label.right) else replace(own, first_prediction=None)


def describe_labellers(labels: Sequence[Label], model: Mapping[str, Mapping[str, Any]] | None = None) -> list[Labeller]:
    """model: what the database's state holds under `MODEL`."""
    by_name: dict[str, list[Label]] = defaultdict(list)
    by_pair: dict[frozenset[str], list[tuple[str, Choice]]] = defaultdict(list)  # with the lower id on the left
    for label in map(_as_given, labels):
        by_name[label.labeller].append(label)
        for left, right, choice in label.pairs():
            if choice != "skip":
                by_pair[frozenset((left, right))].append((label.labeller, choice if left < right else opposite(choice)))

    agreements: dict[tuple[str, bool], list[bool]] = defaultdict(list)  # by (name, whether with oneself)
    for answers in by_pair.values():
        for (one, first), (other, second) in itertools.combinations(answers, 2):
            for name in {one, other}:
                agreements[name, one == other].append(first == second)

    believed = beliefs(labels)

    def describe(name: str, own: list[Label]) -> Labeller:
        seconds = [label.seconds for label in own if label.seconds is not None]
        left = Share.of([label.choice == "left" for label in own if label.choice in ("left", "right")])
        with_self, with_others = Share.of(agreements[name, True]), Share.of(agreements[name, False])
        estimates = (model or {}).get(name, {})
        return Labeller(
            name,
            len(own),
            median(seconds) if seconds else None,
            left,
            with_self,
            with_others,
            predicted(own),
            random_share=estimates.get("random_share"),
            noise=estimates.get("noise"),
            tie_share=estimates.get("tie_share"),
            careless=bool(estimates.get("careless")),
            belief=asdict(believed[name]) | {"weight": believed[name].weight} if name in believed else None,
        )

    return sorted((describe(name, own) for name, own in by_name.items()), key=lambda labeller: -labeller.labels)
