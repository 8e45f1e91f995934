"""Loading large libraries quickly. This changes the whole interpreter, so a user's own process is left alone."""

import contextlib
import gc
import sys
from collections.abc import Iterator

_is_own = False


def own_process() -> None:
    """Says that rlhp started this one. TensorFlow's import makes a million objects, and none of them is garbage."""
    global _is_own
    _is_own = True
    gc.set_threshold(100_000, 20, 20)


def is_own_process() -> bool:
    return _is_own


@contextlib.contextmanager
def lean_import(*unused: str) -> Iterator[None]:
    """What is imported inside finds the `unused` modules missing, and is never searched for garbage again."""
    if not _is_own:
        yield
        return
    hidden = [name for name in unused if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
    gc.freeze()
