"""What the variables of the back ends that train have in common."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, Self


class Held(MutableMapping[str, Any]):
    """held: a back end's own variables, by name. A subclass reads and sets their values."""

    def __init__(self, held: Mapping[str, Any]) -> None:
        self.held = dict(held)

    def __delitem__(self, name: str) -> None:
        del self.held[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.held)

    def __len__(self) -> int:
        return len(self.held)

    def __or__(self, other: Self) -> Self:
        return type(self)(self.held | other.held)
