"""Teachers. Each takes queries from the `QueryQueue`, and answers when it can.

A new synthetic one is a function like those in `synthetic.py`, and one line in `config/preferences.py`.
"""

from typing import Protocol

from rlhp.runtime.messages import Message


class Teacher(Protocol):
    def poll(self) -> list[Message]:
        """Does what it can now, and returns soon. It may return warnings."""

    def close(self) -> None: ...


class PageTeacher:
    """People or programs that answer over HTTP. The web server's threads carry their queries and answers."""

    def poll(self) -> list[Message]:
        return []

    def close(self) -> None:
        pass
