"""Notices clips that nobody could judge."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rlhp.core.alike import alike
from rlhp.envs.pictures import look_the_same

Defect = Literal["blank", "frozen"]


@dataclass(frozen=True)
class Clip:
    """frozen: one picture throughout, though the observations change. blank: and that picture has one colour."""

    mp4: bytes
    blank: bool = False
    frozen: bool = False


class DefectDetector:
    """Looks at one clip's frames as they pass."""

    def __init__(self) -> None:
        self._first: np.ndarray | None = None
        self._count = 0
        self._is_plain = self._is_still = True

    def see(self, frame: np.ndarray) -> None:
        self._count += 1
        if self._first is None:
            self._first = frame
        self._is_still = self._is_still and look_the_same(frame, self._first)
        self._is_plain = self._is_plain and look_the_same(frame, self._first[0, 0])

    @property
    def blank(self) -> bool:
        return self._is_plain

    def frozen(self, outcomes: np.ndarray) -> bool:
        """outcomes: [step, ...], the observations that the frames stand for."""
        return self._is_still and self._count > 1 and not alike(outcomes, outcomes[0])


def defect_of(*clips: Clip) -> Defect | None:
    """Of a query. One still clip may show an agent that does nothing visible, and different ones can be compared."""
    if any(clip.blank for clip in clips):
        return "blank"
    return "frozen" if any(clip.frozen for clip in clips) and len({clip.mp4 for clip in clips}) == 1 else None
