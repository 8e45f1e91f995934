"""Being renamed to `defects`."""

from rlhp.video.defects import defect_of

__all__ = ["defect_of"]
