"""A signal is a named number at each step: an observed one, an action, or an entry of `info`."""

import math
import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rlhp.core.spaces import Path, at


def signal_name(text: str) -> str:
    """As it is typed: `Sin(hour)` is `sin_hour`."""
    return re.sub(r"\W+", "_", text.lower()).strip("_")


@dataclass(frozen=True)
class Signal:
    """path, entry: the part of its source that holds it, and its place in that part."""

    source: Literal["obs", "action", "info"]
    path: Path
    entry: int = 0

    def read(self, obs: Any, action: Any, info: dict[str, Any]) -> float:
        """A flag counts as 0 or 1. An entry that `info` lacks is 0, and one that is not one number is NaN."""
        if self.source != "info":
            return float(np.ravel(at(obs if self.source == "obs" else action, self.path))[self.entry])
        try:
            value = np.asarray(at(info, self.path))
        except (LookupError, TypeError):
            return 0.0
        return float(value.item()) if value.size == 1 and value.dtype.kind in "buif" else math.nan
