"""Segments and replays as the database holds them."""

import hashlib

import numpy as np

from rlhp.core.segments import Footage, Origin, Replay, Segment
from rlhp.storage.files import pack, unpack

_INFO = "info."


def pack_segment(segment: Segment) -> bytes:
    """Without its past, which is stored in stretches."""
    arrays = {"observations": segment.observations, "actions": segment.actions, "length": segment.length}
    arrays |= {_INFO + key: values for key, values in segment.info.items()}
    return pack(arrays | ({"origin": np.array(segment.origin, np.uint64)} if segment.origin else {}), compress=True)


def unpack_segment(data: bytes, past: Segment | None = None) -> Segment:
    arrays = unpack(data)
    info = {name.removeprefix(_INFO): values for name, values in arrays.items() if name.startswith(_INFO)}
    origin = Origin(*arrays["origin"].tolist()) if "origin" in arrays else None
    return Segment(arrays["observations"], arrays["actions"], int(arrays["length"]), past, info, origin)


def stretch_id(stretch: Segment) -> str:
    """Named by content. A segment's own id leaves out its `info`."""
    digest = hashlib.sha256(stretch.id.encode())
    for key, values in sorted(stretch.info.items()):
        digest.update(key.encode() + values.tobytes())
    return digest.hexdigest()[:24]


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
