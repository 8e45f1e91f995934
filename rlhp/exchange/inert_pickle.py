"""Reads a pickle as plain data. Nothing is imported or called, so a file can run no code.

The standard `Unpickler`, even with `find_class` closed, lets a few bytes allocate gigabytes or crash Python.
"""

import pickletools
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

_MOST_OPERATIONS = 2_000_000
_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "NONE"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINBYTES", "SHORT_BINBYTES"),
}
_EMPTY: dict[str, Callable[[], Any]] = {
    "EMPTY_LIST": list,
    "EMPTY_DICT": dict,
    "EMPTY_TUPLE": tuple,
    "NEWFALSE": bool,
    "NEWTRUE": lambda: True,
}
_COUNTS = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2}


@dataclass(eq=False, repr=False)
class Instance:
    """Stands for an object: its class's name, the arguments that would have made it, and its state."""

    name: str
    arguments: Any = None
    state: Any = None


def load(data: bytes, admitted: Collection[str]) -> Any:
    """`admitted` are the `module.name`s that it may mention. Raises ValueError for anything else."""
    try:
        return _interpret(data, admitted)
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError("it is damaged") from error


def _interpret(data: bytes, admitted: Collection[str]) -> Any:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}

    def taken(name: str) -> list[Any]:
        start = len(stack) - _COUNTS[name] if name in _COUNTS else marks.pop()
        items, stack[start:] = stack[start:], []
        return items

    for count, (operation, argument, _) in enumerate(pickletools.genops(data)):
        name, value = operation.name, argument
        if count > _MOST_OPERATIONS:
            raise ValueError(f"it has more than {_MOST_OPERATIONS:,} parts")
        if name in _LITERALS:
            stack.append(value)
        elif name in _EMPTY:
            stack.append(_EMPTY[name]())
        elif name == "MARK":
            marks.append(len(stack))
        elif name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
            memo[len(memo) if value is None else value] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[int(str(value))])
        elif name.startswith("TUPLE"):
            stack.append(tuple(taken(name)))
        elif name.startswith("APPEND"):
            items = taken(name)
            stack[-1].extend(items)
        elif name.startswith("SETITEM"):
            items = taken(name)
            if not all(isinstance(key, int | str) for key in items[::2]):
                raise ValueError("it has a key that is neither a number nor text")
            stack[-1].update(zip(items[::2], items[1::2], strict=True))
        elif name in ("GLOBAL", "STACK_GLOBAL"):
            named = ".".join(taken("TUPLE2") if value is None else str(value).split(" "))
            if named not in admitted:
                raise ValueError(f"it names {named[:60]!r}, which is no part of that format")
            stack.append(Instance(named))
        elif name in ("REDUCE", "NEWOBJ"):
            kind, arguments = taken("TUPLE2")
            stack.append(Instance(kind.name, arguments))
        elif name == "BUILD":
            state = stack.pop()
            stack[-1].state = state
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ValueError(f"it uses pickle's {name}, which is no part of that format")
    return stack[-1]
