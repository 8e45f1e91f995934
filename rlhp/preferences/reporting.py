"""What the preference component logs, and its events."""

from collections.abc import Sequence

from rlhp.preferences.query_queue import QueryQueue
from rlhp.runtime.logger import Logger
from rlhp.runtime.messages import Event, Message, Notice, Role


class Reporter:
    """Logs have the database's revision as their step."""

    def __init__(self, queue: QueryQueue) -> None:
        self._queue = queue
        self._logger = Logger(Role.PREFERENCES, "labels")
        self._revision = max(0, queue.counts.revision - 1)  # a kill may have taken the last point
        self._newest_label = max((label.id for label in queue.database.labels("newest", limit=1)), default=0)
        self._phase = queue.progress.phase
        self._named: set[str] = set()

    def careless(self, names: Sequence[str]) -> list[Message]:
        """Each is named once."""
        new = [name for name in names if name not in self._named]
        self._named.update(new)
        return [
            Notice(f"The answers of {name!r} look random beside the others', so they count for little.") for name in new
        ]

    def news(self, pool_size: int, inbox: Sequence[Message]) -> list[Message]:
        counts, progress = self._queue.counts, self._queue.progress
        events: list[Message] = []
        if counts.revision > self._revision:
            latest = self._queue.database.labels(
                "newest", limit=self._queue.database.counts().revision - self._revision
            )
            for label in reversed(latest):
                if label.id > self._newest_label:
                    self._newest_label = label.id
                    names = ("id", "choice", "labeller", "source", *(("best", "worst") if len(label.clips) > 2 else ()))
                    events.append(Event("label", {name: getattr(label, name) for name in names}))
            self._revision = counts.revision
            skipped = counts.labels + counts.marks - counts.trainable
            values = {"count": counts.labels, "skipped": skipped, "wanted": progress.n_prefs}
            for name, value in (values | {"pool_size": pool_size}).items():
                self._logger.log(name, value, counts.revision)
        if progress.phase != self._phase:
            self._phase = progress.phase
            events.append(Event("phase", {"phase": progress.phase}))
        return events + self._logger.drain(inbox)
