"""The labels of mrahtz/learning-from-human-preferences: `train.pkl.gz` and `val.pkl.gz`.

Each is a pickled `PrefDB`. Its `prefs` are (left key, right key, (p_left, p_right)), and its `segments.store` maps
a key to a deflated pickle of a list of 84×84×4 stacks, each from before its step.
"""

import zlib
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.core.errors import UsageError
from rlhp.core.labels import Choice
from rlhp.core.segments import Recording, Segment
from rlhp.core.spec import EnvSpec
from rlhp.core.text import read_bounded
from rlhp.envs import frames
from rlhp.exchange import inert_pickle
from rlhp.storage.database import Database

MOST_MIB = 512  # of a file, packed or unpacked
_MOST_SEGMENT_MIB = 8
_MOST_STEPS_IN_ALL = 1_000_000
_NAMES = ("train.pkl.gz", "val.pkl.gz")
_OUTER = ("pref_db.PrefDB", "pref_db.CompressedDict")
_INNER = ("numpy.ndarray", "numpy.dtype", "numpy.core.multiarray._reconstruct", "numpy._core.multiarray._reconstruct")
_STACK_SHAPE = (frames.SIDE, frames.SIDE, frames.STACK)
_CHOICES: dict[tuple[float, float], Choice] = {(1, 0): "left", (0, 1): "right", (0.5, 0.5): "equal"}


def files_at(path: Path) -> list[Path]:
    """Empty if `path` is neither such a file nor a folder of them."""
    if path.name.endswith(".pkl.gz"):
        return [path]
    return [] if (path / "run.json").exists() else [path / name for name in _NAMES if (path / name).exists()]


def copy_labels(path: Path, spec: EnvSpec, database: Database) -> None:
    if not spec.stack:
        raise UsageError(f"{path} holds stacks of 84×84 frames, which do not fit {spec.id}. Name its environment.")
    packed = read_bounded(path, "file of labels", MOST_MIB)
    try:
        if packed.startswith(b"\x1f\x8b") and int.from_bytes(packed[-4:], "little") > MOST_MIB << 20:
            raise ValueError(f"it is cut short, or unpacks to more than the limit of {MOST_MIB} MiB")
        stored = inert_pickle.load(_inflated(packed, MOST_MIB), _OUTER).state
        _store(stored["prefs"], stored["segments"].state["store"], spec, database)
    except (ValueError, zlib.error) as error:
        raise UsageError(f"Cannot read {path} as the original implementation's labels: {str(error)[:120]}.") from None
    except (LookupError, TypeError, AttributeError):
        raise UsageError(
            f"Cannot read {path} as the original implementation's labels: it is no whole PrefDB."
        ) from None


def _store(prefs: Any, store: Any, spec: EnvSpec, database: Database) -> None:
    names: dict[int, str] = {}
    steps = 0
    for left, right, (p_left, p_right) in prefs:
        if not all(isinstance(number, int | float) for number in (left, right, p_left, p_right)):
            raise ValueError("a label is not made of numbers")
        if (p_left, p_right) not in _CHOICES:
            raise ValueError(f"({p_left}, {p_right}) is not left, right or equal")
        for key in {left, right} - names.keys():
            segment = _segment(store[key], spec)
            if (steps := steps + segment.steps) > _MOST_STEPS_IN_ALL:
                raise ValueError(f"it holds more than the limit of {_MOST_STEPS_IN_ALL:,} steps")
            names[key] = database.add_segment(Recording(segment, np.zeros(0, np.float32), None))
        query = database.add_query(names[left], names[right])
        database.add_label(query.id, _CHOICES[p_left, p_right], "imported", "imported", 0)


def _inflated(data: bytes, most_mib: int) -> bytes:
    """Of gzip or zlib."""
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    inflated = inflater.decompress(data, most_mib << 20)
    if not inflater.eof:
        raise ValueError(f"it is cut short, or unpacks to more than the limit of {most_mib} MiB")
    return inflated


def _segment(deflated: bytes, spec: EnvSpec) -> Segment:
    """The last step's outcome was not kept, so the segment is a step shorter. Only MovingDot's has its actions."""
    arrays = inert_pickle.load(_inflated(deflated, _MOST_SEGMENT_MIB), _INNER)
    if not 2 <= len(arrays) <= (_MOST_SEGMENT_MIB << 20) // np.prod(_STACK_SHAPE):
        raise ValueError(f"a segment has {len(arrays)} steps")
    stacks = np.stack([_stack(*array.state[1:]) for array in arrays])
    pictures = np.concatenate([stacks[0].transpose(2, 0, 1), stacks[1:, :, :, -1]])
    actions = np.zeros(len(stacks) - 1, np.int64)
    if spec.family == "moving_dot":
        actions += stacks[:-1, 0, 0, -1]
        if actions.max() >= spec.n_actions or pictures.mean() > 5:
            raise ValueError(f"its frames are not {spec.id}'s. Name their environment")
        pictures[:, 0, 0] = 0
    else:
        spec.observations.hide_score(pictures)
    return Segment(pictures, actions, len(actions))


def _stack(shape: Any, dtype: inert_pickle.Instance, is_fortran: bool, data: bytes) -> np.ndarray:
    if shape != _STACK_SHAPE or dtype.arguments[0] != "u1":
        raise ValueError("its observations are not 84×84×4 bytes")
    return np.frombuffer(data, np.uint8).reshape(shape, order="F" if is_fortran else "C")
