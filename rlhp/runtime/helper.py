"""The one way to call a helper process.

A helper keeps one object, such as a batch of environments. A call sends it a function, and gets back what that
returns for the object. Calls are answered in order, and each ends in one of four ways:

- with the answer;
- with the function's error. One of rlhp's own keeps its type. Any other is a `RunError` that says where it was raised;
- with a `CrashError`, if the process dies;
- with a `DeadlineError`, if it is silent for too long. Slow work avoids that with `heartbeat.beat`.
"""

import contextlib
import math
import multiprocessing
import operator
import pickle
import signal
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, TypeVar, TypeVarTuple

from rlhp.core import errors
from rlhp.core.errors import RunError, located
from rlhp.runtime import hangs, heartbeat, spawning
from rlhp.runtime.signals import Heard

Kept = TypeVar("Kept")
Answer = TypeVar("Answer")
Args = TypeVarTuple("Args")

_DYING_SECONDS = 2


class CrashError(RunError):
    """was_killed: from outside, and not by a fault of its own."""

    def __init__(self, text: str, was_killed: bool = False) -> None:
        super().__init__(text)
        self.was_killed = was_killed


class DeadlineError(RunError):
    pass


@dataclass(frozen=True)
class _SignOfLife:
    progress: float


class Helper(Generic[Kept]):
    """Any thread may call it. Functions, arguments and answers travel by pickle."""

    def __init__(
        self, name: str, title: str, opener: Callable[[*Args], contextlib.AbstractContextManager[Kept]], *args: *Args
    ) -> None:
        """Returns at once, while the process enters `opener(*args)`. If that fails, so does every call.

        name: shows in `ps`. title: begins a sentence about it, as "The renderer" does.
        """
        self._pipe, far_pipe = multiprocessing.Pipe()
        far_interrupter, self._interrupter = multiprocessing.Pipe(duplex=False)
        with far_pipe, far_interrupter:
            self._process = spawning.Process(name, _serve, far_pipe, far_interrupter, partial(opener, *args))
        self._title = title
        self._fate: str | None = None  # where we ended it ourselves
        self._calling, self._interrupting = threading.Lock(), threading.Lock()
        self._submitted = ThreadPoolExecutor(1, name)
        self.progress = 0.0  # what the call under way last gave to `report_progress`

    def call(self, function: Callable[[Kept, *Args], Answer], *args: *Args, silence: float = math.inf) -> Answer:
        """Waits for `function(kept, *args)`. After `silence` seconds with no sign of life, it kills the helper."""
        with self._calling:
            self._send(function, args)
            try:
                while any(map(self._pipe.poll, slices(silence))):
                    if not isinstance(reply := self._receive(), _SignOfLife):
                        return reply
                    self.progress = reply.progress
            except KeyboardInterrupt:  # or the next call would get this one's answer
                self._kill("was interrupted")
                self._pipe.close()
                raise
            self._kill(f"hung: nothing was heard from it for {silence:g} seconds")
            raise DeadlineError(f"{self._title} {self._fate}.")

    def submit(
        self, function: Callable[[Kept, *Args], Answer], *args: *Args, silence: float = math.inf
    ) -> Future[Answer]:
        """As `call`, without waiting."""
        return self._submitted.submit(lambda: self.call(function, *args, silence=silence))

    def _send(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        if self._pipe.closed:
            raise self._crash()
        request = pickle.dumps((function, args))
        with contextlib.suppress(OSError):  # `_receive` finds the death
            self._pipe.send_bytes(request)

    def _receive(self) -> Any:
        try:
            reply = self._pipe.recv_bytes()
        except (EOFError, OSError):
            raise self._crash() from None
        return unwrap(pickle.loads(reply))

    def _crash(self) -> CrashError:
        self._process.join(_DYING_SECONDS)
        return CrashError(f"{self._title} {self._fate or self._process.fate}.", self._process.was_killed)

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def check_alive(self) -> None:
        if not self.is_alive():
            raise self._crash()

    def interrupt(self) -> None:
        """Asks the call under way to end early. Only a function that watches its `interruption()` does so."""
        with self._interrupting:
            self._interrupter.close()

    def close(self, to_answer: float = 0, to_exit: float = 0) -> None:
        """Cancels the calls that have not begun, and ends the process.

        to_answer: the seconds that a call under way has to end. After them, it fails.
        to_exit: the seconds that an idle helper has to close its object.
        """
        if self._hang_up(to_answer):
            self._process.join(to_exit)
        self._kill("was closed")

    def _hang_up(self, to_answer: float) -> bool:
        """Returns whether the helper is idle, and so about to exit by itself."""
        self._submitted.shutdown(wait=False, cancel_futures=True)
        self.interrupt()
        if is_idle := self._calling.acquire(timeout=to_answer):
            self._pipe.close()
            self._calling.release()
        return is_idle

    def _kill(self, fate: str) -> None:
        self._fate = self._fate or fate
        self._process.kill()
        self._process.join(_DYING_SECONDS)


def call_once(name: str, hang_timeout: float, work: Callable[[*Args], Answer], *args: *Args) -> Answer:
    """Returns `work(*args)`, from a helper of its own."""
    silence = 2 * max(hang_timeout, hangs.LEAST_SECONDS_TO_IMPORT)  # a watch for hangs says more, and so comes first
    with contextlib.closing(Helper(name, f"The process of the {name}", contextlib.nullcontext, work)) as helper:
        return helper.call(operator.call, *args, silence=silence)


def call_each(
    helpers: Sequence[Helper[Kept]], function: Callable[[Kept, Any], Answer], arguments: Sequence[Any]
) -> list[Answer]:
    """Calls all at once, each with its own argument, at no cost in threads. After an error, they can only be closed.

    There is no deadline. Their signs of life count as this process's, so whoever watches that notices a hang.
    """
    for helper, argument in zip(helpers, arguments, strict=True):
        helper._send(function, (argument,))
    waiting: dict[Any, Helper[Kept]] = {helper._pipe: helper for helper in helpers}
    answers = {}
    while waiting:
        for pipe in wait(waiting) if len(waiting) > 1 else list(waiting):
            if not isinstance(reply := waiting[pipe]._receive(), _SignOfLife):
                answers[waiting.pop(pipe)] = reply
            heartbeat.beat()
    return [answers[helper] for helper in helpers]


def close_each(helpers: Sequence[Helper[Any]], to_exit: float) -> None:
    """They close their objects side by side."""
    for helper in helpers:
        helper._hang_up(0)
    for helper in helpers:
        helper.close(to_exit=to_exit)


def finished(answer: Answer) -> Future[Answer]:
    """An answer that is at hand, in the form of one from a helper."""
    future: Future[Answer] = Future()
    future.set_result(answer)
    return future


def slices(seconds: float) -> Iterator[float]:
    """Of a wait. Taken one at a time, they do not count the hours for which a job was suspended."""
    while seconds > 0:
        yield min(seconds, 1)
        seconds -= 1


def outcome(work: Callable[[*Args], Answer], *args: *Args) -> Answer | Exception:
    """Its answer, or its error in a form that can travel. The user's own kinds of error may not pickle."""
    try:
        return work(*args)
    except (Exception, SystemExit) as error:
        kind: Any = next((kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__), RunError)
        sendable: Exception = kind(located(error))
        sendable.add_note("".join(traceback.format_exception(error)))
        return sendable


def unwrap(reply: Answer | Exception) -> Answer:
    """The answer in an `outcome`. Raises if that is an error."""
    if isinstance(reply, Exception):
        raise reply
    return reply


# In the helper's process

_heard = Heard()
_progress = 0.0


def interruption() -> Heard:
    """A helper is deaf to signals. This hears its caller's `interrupt` or `close` as SIGTERM."""
    return _heard


def report_progress(progress: float) -> None:
    """A heartbeat that also sets the caller's `Helper.progress`."""
    global _progress
    _progress = progress
    heartbeat.beat()


def _serve(
    pipe: Connection, interrupter: Connection, opener: Callable[[], contextlib.AbstractContextManager[Any]]
) -> None:
    sending = threading.Lock()  # any thread may give a heartbeat

    def send(reply: bytes) -> None:
        with sending:
            pipe.send_bytes(reply)

    def answer(request: bytes) -> bytes:
        function, args = pickle.loads(request)
        return pickle.dumps(function(kept, *args))

    def await_interruption() -> None:
        wait([interrupter])
        _heard.signal = signal.SIGTERM

    threading.Thread(target=await_interruption, name="interruption", daemon=True).start()
    heartbeat.send_to(lambda: send(pickle.dumps(_SignOfLife(_progress))))
    # The loop ends when the caller hangs up, and then nobody could be told of an error in closing.
    with contextlib.suppress(Exception), contextlib.ExitStack() as opened, contextlib.suppress(EOFError, OSError):
        kept = outcome(lambda: opened.enter_context(opener()))
        while request := pipe.recv_bytes():
            reply = kept if isinstance(kept, Exception) else outcome(answer, request)
            send(reply if isinstance(reply, bytes) else pickle.dumps(reply))
