"""How clips show an environment. Unlike the rest of its recipe, this may change while a run goes on."""

import re
from typing import NamedTuple

MOST_CHARTED = 8
_NUMBER = r"\s*(-?\d{1,3}(?:\.\d+)?)\s*"


class View(NamedTuple):
    """As --camera and --chart have them."""

    camera: str | None = None
    chart: tuple[str, ...] | None = None


class Angles(NamedTuple):
    """Of a camera's line of sight, in degrees: round from the x axis, and up from level."""

    azimuth: float
    elevation: float


def angles_in(camera: str | None) -> Angles | None:
    found = re.fullmatch(f"{_NUMBER},{_NUMBER}", camera or "")
    return Angles(float(found[1]), float(found[2])) if found else None
