"""The one way to call a helper process."""

import contextlib
import signal

import pytest

from rlhp.core.errors import ReplayError, RunError, UsageError
from rlhp.envs.make import make_batch
from rlhp.runtime import hangs, heartbeat
from rlhp.runtime.helper import CrashError, DeadlineError, Helper, call_each, call_once, close_each
from tests.runtime.kept import Counter, opened
from tests.support.awkward import named
from tests.support.parts import settings_for
from tests.support.runs import wait_for


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(count=0):
            helper = Helper("counter", "The counter", opened, count, tmp_path / str(count))
            return stack.enter_context(contextlib.closing(helper))

        yield start


def test_calls_are_answered_in_order_and_an_idle_helper_closes_its_object(start, tmp_path):
    helper = start(10)
    futures = [helper.submit(Counter.add, more) for more in (1, 2, 3)]
    assert [future.result() for future in futures] == [11, 13, 16]
    assert helper.call(Counter.signal, signal.SIGINT) is helper.call(Counter.signal, signal.SIGTERM) is None
    helper.close(to_exit=60)
    assert (tmp_path / "10").read_text() == "16" and not helper.is_alive()


def test_an_error_keeps_its_type_if_it_is_ours_and_the_helper_goes_on(start):
    helper = start()
    for name, kind, text in [
        ("replay", ReplayError, "no good"),
        ("own", UsageError, "no good"),
        ("key", RunError, "KeyError: 'no good' (raised in fail, "),
        ("exit", RunError, "SystemExit: no good (raised in fail, "),
    ]:
        error = helper.submit(Counter.fail, name).exception()
        assert type(error) is kind and str(error).startswith(text) and "Traceback" in error.__notes__[0]
    with pytest.raises(RunError, match="cannot pickle"):
        helper.call(Counter.lock)
    assert helper.call(Counter.add, 1) == 1


def test_a_failure_to_open_is_the_error_of_every_call(start):
    helper = start(-1)
    for _ in range(2):
        with pytest.raises(UsageError, match="cannot count from below 0"):
            helper.call(Counter.add, 1)


@pytest.mark.parametrize(("number", "was_killed"), [(signal.SIGKILL, True), (signal.SIGUSR1, False)])
def test_a_crash_fails_the_call_and_those_behind_it_with_its_cause(start, number, was_killed):
    helper = start()
    for future in [helper.submit(Counter.signal, number), helper.submit(Counter.add, 1)]:
        with pytest.raises(CrashError, match=f"The counter was killed by {number.name}") as raised:
            future.result()
        assert raised.value.was_killed == was_killed
    with pytest.raises(CrashError):
        helper.check_alive()


def test_the_deadline_is_for_silence_and_ends_the_helper(start):
    helper = start()
    helper.call(Counter.add, 0)  # it has started
    helper.call(Counter.work_slowly, 3, silence=2)
    hanging, behind = helper.submit(Counter.hang, silence=0.2), helper.submit(Counter.add, 1)
    with pytest.raises(DeadlineError, match=r"The counter hung: nothing was heard from it for 0\.2 seconds"):
        hanging.result()
    assert "The counter hung" in str(behind.exception()) and not helper.is_alive()


def test_a_close_fails_the_call_under_way_and_cancels_those_behind_it(start):
    helper = start()
    hanging, behind = helper.submit(Counter.hang), helper.submit(Counter.add, 1)
    wait_for(lambda: helper.progress == 0.5, "the call to begin")
    helper.close()
    assert str(hanging.exception()) == "The counter was closed." and behind.cancelled() and not helper.is_alive()
    with pytest.raises(CrashError, match="was closed"):
        helper.call(Counter.add, 1)


def test_a_close_that_can_wait_interrupts_the_call_and_keeps_its_answer(start):
    helper = start()
    working = helper.submit(Counter.work_until_interrupted)
    wait_for(lambda: helper.progress == 0.5, "the call to begin")
    helper.close(to_answer=60)
    assert working.result() == "saved"


def test_several_are_called_at_once_and_their_signs_of_life_are_passed_on(start, tmp_path, monkeypatch):
    helpers, beats = [start(1), start(2)], []
    assert call_each(helpers, Counter.add, [10, 20]) == [11, 22]
    monkeypatch.setattr(heartbeat, "beat", lambda: beats.append(1))
    call_each(helpers, Counter.work_slowly, [0.1, 0])
    assert len(beats) == 3  # two answers, and a sign of life
    close_each(helpers, 60)
    assert [(tmp_path / name).read_text() for name in "12"] == ["11", "22"]


def test_one_piece_of_work_gets_a_helper_of_its_own():
    assert call_once("sum", 60, divmod, 7, 2) == (3, 1)


def test_a_worker_that_gives_signs_of_life_is_not_taken_for_an_environment_that_hangs():
    """Its resets together take longer than the limit."""
    _, spec = settings_for(named("Slow"), env_kwargs={"seconds": 0.1})
    with contextlib.closing(make_batch(spec, 30, 0, workers=1)) as envs:
        envs._workers[0].call(bool)  # it has started
        with hangs.watched(spec.id, 2):
            assert len(envs.reset(range(30))) == 30


def test_after_an_interrupted_call_no_later_one_gets_its_answer(start, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    helper = start()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("rlhp.runtime.helper.slices", interrupt)
        helper.call(Counter.add, 1)
    with pytest.raises(CrashError, match="was interrupted"):
        helper.call(Counter.add, 2)
