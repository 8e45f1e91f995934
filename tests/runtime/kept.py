"""What the helpers of `test_helper.py` keep. They import this, which is quicker than importing pytest."""

import contextlib
import os
import signal
import threading
import time

from rlhp.core.errors import ReplayError, UsageError
from rlhp.runtime import heartbeat
from rlhp.runtime.helper import interruption, report_progress


class Counter:
    def __init__(self, count):
        self.count = count

    def add(self, more):
        self.count += more
        return self.count

    def fail(self, kind):
        class UnpicklableError(UsageError):
            pass

        kinds = {"replay": ReplayError, "own": UnpicklableError, "key": KeyError, "exit": SystemExit}
        raise kinds[kind]("no good")

    def lock(self):
        return threading.Lock()

    def signal(self, number):
        os.kill(os.getpid(), number)

    def hang(self):
        report_progress(0.5)
        signal.pause()

    def work_slowly(self, seconds):
        for _ in range(round(seconds / 0.1)):
            time.sleep(0.1)
            heartbeat.beat()

    def work_until_interrupted(self):
        while not interruption().signal:
            report_progress(0.5)
            time.sleep(0.01)
        return "saved"


@contextlib.contextmanager
def opened(count, tally):
    """tally: a file that gets the count when the helper closes."""
    if count < 0:
        raise UsageError("It cannot count from below 0.")
    yield (counter := Counter(count))
    tally.write_text(str(counter.count))
