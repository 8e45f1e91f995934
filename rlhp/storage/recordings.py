"""Segments and replays as the database holds them."""

from rlhp.core.segments import Footage, Replay, Segment
from rlhp.storage.files import pack, unpack


def pack_segment(segment: Segment) -> bytes:
    arrays = {"observations": segment.observations, "actions": segment.actions, "length": segment.length}
    return pack(arrays, compress=True)


def unpack_segment(data: bytes) -> Segment:
    arrays = unpack(data)
    return Segment(arrays["observations"], arrays["actions"], int(arrays["length"]))


def pack_replay(footage: Footage | None) -> bytes | None:
    """Captured frames are not stored: the clip made from them is."""
    if not isinstance(footage, Replay):
        return None
    options = {} if footage.options is None else {"options": footage.options}
    return pack({"seed": footage.seed, "actions": footage.actions, "start": footage.start, **options}, compress=True)


def unpack_replay(data: bytes | None) -> Replay | None:
    if data is None:
        return None
    arrays = unpack(data)
    options = str(arrays["options"]) if "options" in arrays else None
    return Replay(int(arrays["seed"]), arrays["actions"], int(arrays["start"]), options=options)
