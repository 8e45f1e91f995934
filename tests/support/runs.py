"""Real commands, run as a user runs them."""

import contextlib
import io
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from rlhp.cli.parser import parse
from rlhp.core.errors import UsageError
from rlhp.runtime import machine
from rlhp.storage import checkpoints
from rlhp.storage.database import Database

ROOT = Path(__file__).parents[2]
TRAIN = "train_policy_with_preferences"
DEADLINE = 240


def wait_for(condition, what, seconds=DEADLINE):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.03)
    return value


class Run:
    """`run.py` in a session of its own, by which all its descendants can be found."""

    def __init__(self, *words, env=None, cwd=ROOT, script="run.py", python=None, **options):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        # Importing TensorFlow in the tests has set this one, and a command must choose for itself.
        inherited = {name: value for name, value in os.environ.items() if name != "TF_ENABLE_ONEDNN_OPTS"}
        self.process = subprocess.Popen(
            [python or sys.executable, str(ROOT / script), *map(str, words)],
            **{"stdin": subprocess.DEVNULL, "stdout": self._log, "stderr": subprocess.STDOUT, **options},
            env={**inherited, "PYTHONPATH": str(ROOT), **(env or {})},
            cwd=cwd,
            start_new_session=True,
        )

    @property
    def output(self):
        return Path(self._log.name).read_text(errors="replace")

    def until(self, condition, what):
        def check():
            alive = self.process.poll() is None
            value = condition()
            assert value or alive, f"it ended before {what}:\n{self.output}"
            return value

        return wait_for(check, what)

    def says(self, pattern):
        return self.until(lambda: re.search(pattern, self.output), pattern)

    @property
    def link(self):
        return self.says(r"http://\S+token=\S+\n")[0].strip()

    def ends(self, status=0, seconds=DEADLINE):
        """Checks the exit status, and that no process is left. Returns the output."""
        assert self.process.wait(seconds) == status, self.output
        wait_for(lambda: not self.family(), "every process to go", 20)
        return self.output

    def family(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(OSError, psutil.Error):
                if os.getsid(process.pid) == self.process.pid and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def children(self):
        """The components' processes by role."""
        named = {"".join(p.cmdline()[-1:]): p for p in psutil.Process(self.process.pid).children()}
        return {role: named[f"rlhp-{role}"] for role in ("policy", "preferences", "reward") if f"rlhp-{role}" in named}

    def kill(self):
        for process in self.family():
            with contextlib.suppress(psutil.Error):
                process.send_signal(signal.SIGKILL)
        self.process.wait()


def rlhp(*words, status=0, **options):
    run = Run(*words, **options)
    try:
        return run.ends(status)
    finally:
        run.kill()


def here(*words, status=0):
    """As `rlhp`, in this process, which has TensorFlow loaded already. For tests that are not about processes."""
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output), machine.libraries_prepared():
        try:
            command, arguments = parse(list(map(str, words)))
            ended = command(arguments)
        except UsageError as error:
            ended = 2
            print(error)
    assert ended == status, output.getvalue()
    return output.getvalue()


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def metrics(folder):
    """(step, value) by name."""
    curves = {}
    path = folder / "metrics.jsonl"
    for line in path.read_text().split("\n")[:-1] if path.exists() else []:
        row = json.loads(line)
        curves.setdefault(row["name"], []).append((row["step"], row["value"]))
    return curves


def labels(folder):
    if not (folder / "run.json").exists():
        return []
    with Database(folder / "preferences.db") as database:
        return database.labels()


def final_state(run):
    folders = (run / kind / "last" for kind in ("policy_checkpoints", "reward_predictor_checkpoints"))
    return [{name: array.tobytes() for name, array in checkpoints.read(folder).arrays.items()} for folder in folders]


def assert_no_doubled_step(folder):
    for name, points in metrics(folder).items():
        steps = [step for step, _ in points]
        assert steps == sorted(set(steps)), name
