"""Being renamed to `window`."""

from rlhp.video.window import ClipWindow as Stage
from rlhp.video.window import check_display

__all__ = ["Stage", "check_display"]
