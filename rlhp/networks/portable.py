"""A switch for layers whose fast form reads bytes as other types, which ONNX's converter cannot follow."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

_PORTABLE = ContextVar("portable", default=False)


@contextlib.contextmanager
def portable() -> Iterator[None]:
    """Layers that are called or traced inside give the same results from plain arithmetic."""
    token = _PORTABLE.set(True)
    try:
        yield
    finally:
        _PORTABLE.reset(token)


def is_portable() -> bool:
    return _PORTABLE.get()
