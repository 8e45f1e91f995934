"""A person at the labelling window."""

import contextlib
import getpass
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from pyglet.window import key

from rlhp.config.preferences import PersonSettings
from rlhp.config.run import WindowSettings
from rlhp.core.errors import RunError, StorageError
from rlhp.core.labels import MAX_QUERY_SIZE, Answer, BestWorst, Choice, Query
from rlhp.core.spec import EnvSpec
from rlhp.preferences.query_queue import NOTHING_TO_FINISH_ON, QueryQueue
from rlhp.runtime.messages import Message, Notice
from rlhp.storage.sqlite_file import ConflictError, NotFoundError
from rlhp.video.charts import side_by_side
from rlhp.video.window import ClipWindow

_CHOICES: dict[int, Choice] = {
    **dict.fromkeys((key.L, key.LEFT), "left"),
    **dict.fromkeys((key.R, key.RIGHT), "right"),
    **dict.fromkeys((key.E, key.UP), "equal"),
    key.N: "neither",
    **dict.fromkeys((key.ENTER, key.NUM_ENTER, key.DOWN), "skip"),
}
_POSITIONS: dict[int, int] = {first + i: i for first in (key._1, key.NUM_1) for i in range(MAX_QUERY_SIZE)}
_DOUBLE_CLICK_SECONDS = 0.3
_OTHER_KEYS = "E or ↑  equal      N  neither"
_SKIP_KEYS = "Enter or ↓  can't tell"
_LOST = "Nothing like it yet, so the search widens. To say it in words, resume with --ui web."
_RUN_KEYS = "U  undo      F  finish on the labels given"


class WindowTeacher:
    def __init__(self, queue: QueryQueue, spec: EnvSpec, person: PersonSettings, window: WindowSettings) -> None:
        self._queue = queue
        self._labeller = _user_name()
        self._pause_frames = person.n_pause_frames
        self._window = ClipWindow(
            f"rlhp: {spec.id}", spec.fps, window.zoom, self._on_key, self._on_close, self._on_click
        )
        self._window.write(heading=queue.database.wish() or person.instructions)
        self._decoder = ThreadPoolExecutor(1, "decoder")
        self._decoded: dict[int, Future[list[np.ndarray]]] = {}
        self._shown: Query | None = None
        self._shown_at = 0.0
        self._is_drawn = False  # keys that waited while the query was made ready come before its first picture
        self._clicked = 0, 0.0  # the latest click's position and time
        self._size = 0  # of the latest query shown
        self._best: int | None = None  # picked, while the worst is still to come
        self._given: list[int] = []
        self._trouble = ""

    def poll(self) -> list[Message]:
        queue = self._queue
        current = queue.next_query(self._labeller)
        following = queue.next_query(self._labeller, after=current.id) if current else None
        self._decoded = {
            query.id: self._decoded.get(query.id) or self._decoder.submit(self._decode, query)
            for query in (current, following)
            if query
        }
        ready = current if current and self._decoded[current.id].done() else None
        if ready and isinstance(error := self._decoded[ready.id].exception(), RunError):
            queue.discard(ready)
            return [Notice(f"{error} Its query is left out.")]
        if ready != self._shown:
            self._show(ready)
        progress = queue.progress
        footer = f"{queue.counts.new} of {progress.n_prefs} labels"
        if progress.total_steps:
            footer += f"      training {100 * min(progress.steps, progress.total_steps) // progress.total_steps}% done"
        self._window.write(
            notice=self._notice(), keys=self._keys(), footer=self._trouble or (_LOST if queue.is_lost else footer)
        )
        self._window.tick()
        self._is_drawn = self._shown is not None
        return []

    def _decode(self, query: Query) -> list[np.ndarray]:
        """From the database, so that what is shown is exactly what is stored."""
        return side_by_side([self._queue.database.clip(name) or b"" for name in query.clips])

    def _show(self, query: Query | None) -> None:
        self._shown, self._shown_at, self._best = query, time.monotonic(), None
        self._is_drawn = False
        self._size = len(query.clips) if query else self._size
        self._window.play(self._decoded[query.id].result() if query else [], self._captions(), self._pause_frames)

    def _captions(self) -> list[str]:
        if self._size == 2:
            return ["Left", "Right"]
        return [f"{i + 1} · best" if i == self._best else str(i + 1) for i in range(self._size)]

    def _keys(self) -> str:
        if self._size > 2:
            task = "Pick the BEST clip" if self._best is None else "Now pick the WORST clip"
            return f"{task}: press 1 to {self._size}, or click it      {_OTHER_KEYS}\n{_SKIP_KEYS}      {_RUN_KEYS}"
        if self._size == 2:
            return (
                f"L or ←  left is better      R or →  right is better      {_OTHER_KEYS}\n{_SKIP_KEYS}      {_RUN_KEYS}"
            )
        return _RUN_KEYS

    def _notice(self) -> str:
        if not self._queue.wants_labels:
            return "That was the last label. Thank you!\nThe window closes when the run has finished."
        if self._queue.between_rounds:
            seconds = self._queue.progress.next_round_seconds
            when = "soon" if seconds is None else f"in about {max(1, round(seconds))} s"
            return f"The agent is practising. The next round comes {when}.\nPress Space to keep labelling now."
        return self._queue.progress.warning or "Preparing the next clips…"

    def _answer(self, answer: Answer) -> None:
        if self._shown and self._is_drawn and (self._size == 2 or answer not in ("left", "right")):
            seconds = time.monotonic() - self._shown_at
            self._given.append(self._queue.answer(self._shown.id, answer, self._labeller, "human", seconds)[0])
            self._show(None)  # or a second key in the same instant would answer a query that was never seen

    def _pick(self, position: int) -> None:
        """The best, and then the worst. Picking the best again drops it."""
        if not self._is_drawn or self._size == 2 or position >= self._size:
            return
        if self._best is None or self._best == position:
            self._best = position if self._best is None else None
            self._window.caption(self._captions(), self._best)
        else:
            self._answer(BestWorst(self._best, position))

    def _on_click(self, position: int) -> None:
        """A double click would drop the pick, or pick in the next query unseen."""
        last, self._clicked = self._clicked, (position, time.monotonic())
        if position != last[0] or self._clicked[1] - last[1] > _DOUBLE_CLICK_SECONDS:
            with self._saving():
                self._pick(position)

    def _on_key(self, symbol: int) -> None:
        with self._saving():
            if symbol in _CHOICES:
                self._answer(_CHOICES[symbol])
            elif symbol in _POSITIONS:
                self._pick(_POSITIONS[symbol])
            elif symbol in (key.U, key.BACKSPACE, key.ESCAPE) and self._best is not None:
                self._pick(self._best)
            elif symbol in (key.U, key.BACKSPACE) and self._given:
                self._queue.withdraw(self._given[-1], self._labeller)
                self._given.pop()
                self._show(None)
            elif symbol == key.SPACE and self._queue.between_rounds:
                self._queue.request("keep_labelling")
            elif symbol == key.F and self._queue.can_finish:
                self._queue.request("finish")
            elif symbol == key.F:
                self._trouble = f"{NOTHING_TO_FINISH_ON} To stop, close the window."

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        self._trouble = ""
        try:
            yield
        except StorageError as error:
            self._trouble = f"NOT SAVED: {error.__cause__}. Free some disk space, and try again."
        except (ConflictError, NotFoundError) as error:
            self._trouble = str(error)

    def _on_close(self) -> None:
        self._queue.request("stop")

    def close(self) -> None:
        self._decoder.shutdown(cancel_futures=True)
        self._window.close()


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "window"
