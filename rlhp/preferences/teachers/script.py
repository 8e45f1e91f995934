"""A teacher that is a program: a synthetic one, or the user's own script or model."""

import contextlib
import time
import typing
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Any, Protocol

from rlhp.config.preferences import TeacherSettings
from rlhp.core.errors import ReplayError, RunError, UsageError, located
from rlhp.core.labels import Answer, Choice
from rlhp.core.segments import Recording
from rlhp.preferences.query_queue import QueryQueue
from rlhp.preferences.teachers.knockout import knockout
from rlhp.runtime.helper import DeadlineError, finished
from rlhp.runtime.messages import Message, Notice

_POLL_SECONDS = 0.05
_CLOSING_SECONDS = 4
_PAUSES_AFTER_ERRORS = (0, 0.5, 1, 2)  # seconds; a model's server may be busy


class Judge(Protocol):
    def ask(self, left: Recording, right: Recording, seconds: float) -> Future[Choice]:
        """Its error comes from this call or from the future. After `seconds`, it may give up with `DeadlineError`."""

    def close(self) -> None: ...


def as_choice(answer: Any) -> Choice:
    for choice in typing.get_args(Choice):
        if isinstance(answer, str) and answer.strip().lower() == choice:
            return typing.cast(Choice, choice)
    raise UsageError(f"It returned {answer!r:.60}. Return 'left', 'right', 'equal', 'neither' or 'skip'.")


WholeJudge = Callable[[Sequence[Recording]], Answer]  # of a whole query, at once


class InLine:
    """A judge in this process, for a function that is quick or a run that must repeat exactly."""

    def __init__(
        self, function: Callable[[Recording, Recording], Any], close: Callable[[], None] = lambda: None
    ) -> None:
        self._function = function
        self._close = close

    def ask(self, left: Recording, right: Recording, seconds: float) -> Future[Choice]:
        return finished(as_choice(self._function(left, right)))

    def close(self) -> None:
        self._close()


class _Comparisons:
    """Those that answer one query. It keeps its place, so that a failure repeats only the pair that failed."""

    def __init__(self, query_id: int, recordings: Sequence[Recording], judge: Judge, hang_timeout: float) -> None:
        self.query_id = query_id
        self._recordings = recordings
        self._judge, self._hang_timeout = judge, hang_timeout
        self._knockout = knockout(len(recordings))
        self._pair = next(self._knockout)
        self.answer: Answer | None = None
        self.asked: Future[Choice] | None = None

    def compare(self, seconds: float) -> bool:
        """Whether the judge has chosen in the present pair within that time. After the last pair there is `answer`."""
        left, right = (self._recordings[position] for position in self._pair)
        self.asked = self.asked or self._judge.ask(left, right, self._hang_timeout)
        if wait([self.asked], seconds).not_done:
            return False
        choice, self.asked = self.asked, None  # if the judge has failed, it is asked again
        try:
            self._pair = self._knockout.send(choice.result())
        except StopIteration as end:
            self.answer = end.value
        return True


class ScriptTeacher:
    """After a failure the judge is asked again, a few times, before the run stops with the cause."""

    def __init__(
        self,
        queue: QueryQueue,
        judge: Judge | WholeJudge,
        settings: TeacherSettings,
        hang_timeout: float,
        mark: Callable[[Sequence[Recording]], None] = lambda shown: None,
    ) -> None:
        """mark: is shown each query that is answered."""
        self._mark = mark
        self._queue = queue
        self._judge = judge
        self._name, self._source = str(settings.name), settings.source
        self._hang_timeout = hang_timeout
        self._comparisons: _Comparisons | None = None
        self._failures = 0

    def poll(self) -> list[Message]:
        answers: dict[int, Answer] = {}
        try:
            while query := self._queue.next_query(self._name, next(reversed(answers), None), for_script=True):
                if (answer := self._answer(query.id, self._queue.recordings(query.id))) is None:
                    break
                answers[query.id] = answer
        except DeadlineError:
            cause = f"The teacher {self._name} gave no answer in {self._hang_timeout:g} seconds (--hang_timeout)."
            raise RunError(cause) from None
        except (Exception, SystemExit) as error:
            return [self._failed(error)]
        finally:
            self._store(answers)
        return []

    def _answer(self, query_id: int, recordings: Sequence[Recording]) -> Answer | None:
        """To a whole query. None if it needs longer, and then it is called again with the same one."""
        if callable(self._judge):
            return self._judge(recordings)
        if self._comparisons is None or self._comparisons.query_id != query_id:
            self._comparisons = _Comparisons(query_id, recordings, self._judge, self._hang_timeout)
        while self._comparisons.answer is None and self._comparisons.compare(_POLL_SECONDS):
            self._failures = 0
        return self._comparisons.answer

    def _store(self, answers: dict[int, Answer]) -> None:
        if answers:
            with self._queue.database.transaction():
                for query, answer in answers.items():
                    self._mark(self._queue.recordings(query))
                    self._queue.answer(query, answer, self._name, self._source)

    def _failed(self, error: BaseException) -> Notice:
        if isinstance(error, ReplayError):  # not the teacher's fault
            raise error
        is_junk, self._failures = isinstance(error, UsageError), self._failures + 1
        if self._failures > len(_PAUSES_AFTER_ERRORS):
            cause = f"The teacher {self._name} failed {self._failures} times on one pair. {located(error)}"
            raise (UsageError if is_junk else RunError)(cause) from error
        time.sleep(0 if is_junk else _PAUSES_AFTER_ERRORS[self._failures - 1])
        return Notice(f"The teacher {self._name} failed, and is asked again. {located(error)}")

    def close(self) -> None:
        """An answer that is on its way gets a moment to come."""
        if callable(self._judge):
            return
        with contextlib.closing(self._judge), contextlib.suppress(RunError, UsageError):
            comparisons = self._comparisons
            if comparisons and comparisons.asked and comparisons.compare(_CLOSING_SECONDS) and comparisons.answer:
                self._store({comparisons.query_id: comparisons.answer})
