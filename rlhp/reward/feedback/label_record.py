"""Which labels an ensemble was trained on, so that any difference from the database is noticed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rlhp.core.checkpoint import Checkpoint
from rlhp.core.labels import Label

_ARRAY = "labels"


@dataclass(frozen=True)
class LabelRecord:
    """digests: of each label's clips and of its answer, by id.

    oldest: labels before this id are in force perhaps, but past `max_prefs`.
    """

    revision: int
    digests: Mapping[int, tuple[int, int]]
    oldest: int = 0

    @classmethod
    def of(cls, revision: int, labels: Sequence[Label], limit: int | None) -> "LabelRecord":
        """From `Database.training_labels(limit)`."""
        digests = {label.id: label.digests for label in labels}
        return cls(revision, digests, labels[0].id if len(labels) == limit else 0)

    @classmethod
    def stored(cls, checkpoint: Checkpoint | None) -> "LabelRecord":
        if checkpoint is None or "progress" not in checkpoint.values:
            return cls(0, {})
        digests = {label: (clips, answer) for label, clips, answer in checkpoint.arrays[_ARRAY].tolist()}
        return cls(checkpoint.values["progress"]["revision"], digests)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            _ARRAY: np.array([(label, *digests) for label, digests in self.digests.items()], np.int64).reshape(-1, 3)
        }

    def changes_since(self, earlier: "LabelRecord") -> int:
        """How many labels were added, corrected or withdrawn."""
        if self is earlier:
            return 0
        ids = {label for label in (*self.digests, *earlier.digests) if label >= self.oldest}
        return sum(self.digests.get(label) != earlier.digests.get(label) for label in ids)

    def reused_ids(self, earlier: "LabelRecord") -> set[int]:
        """Those that now name another pair, as after an older database was put back."""
        now, then = self.digests, earlier.digests
        return {label for label in now.keys() & then.keys() if now[label][0] != then[label][0]}


def labels_known(checkpoint: Checkpoint) -> int:
    """How many labels an ensemble was fitted on, in its own run and in those that it came from."""
    return int(checkpoint.values["inherited_labels"] + len(LabelRecord.stored(checkpoint).digests))
