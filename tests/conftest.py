import gc
import os
import subprocess

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

os.environ.update(SDL_VIDEODRIVER="offscreen", SDL_AUDIODRIVER="dummy", OPENBLAS_NUM_THREADS="1")
for name in ("DISPLAY", "BROWSER", "RLHP_TOKEN", "RLHP_DEBUG"):
    os.environ.pop(name, None)
gc.set_threshold(100_000, 20, 20)


def pytest_runtest_logfinish():
    """TensorFlow keeps much of each graph for ever. Searching all that for garbage would slow every later test."""
    gc.collect()
    gc.freeze()


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=3, help="how often the fault test kills its run")
    parser.addoption("--kill-seed", type=int, default=0, help="seeds the fault test's moments and victims")


def pytest_collection_modifyitems(config, items):
    """These folders' tests train, or drive a browser."""
    folders = [config.rootpath / "tests" / name for name in ("api", "end_to_end", "web/browser")]
    for item in items:
        if any(map(item.path.is_relative_to, folders)):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def start():
    """Starts commands, and ends whatever a failed test leaves running."""
    from tests.support.runs import Run  # it loads NumPy, which reads OPENBLAS_NUM_THREADS only then

    runs = []

    def start(*words, **options):
        runs.append(Run(*words, **options))
        return runs[-1]

    yield start
    for run in runs:
        run.kill()


@pytest.fixture
def display():
    """A real X server."""
    read_end, write_end = os.pipe()
    command = ["Xvfb", "-displayfd", str(write_end), "-screen", "0", "1280x900x24", "-nolisten", "tcp", "-noreset"]
    server = subprocess.Popen(command, pass_fds=[write_end], stderr=subprocess.DEVNULL)
    os.close(write_end)
    with os.fdopen(read_end) as pipe:
        yield f":{int(pipe.readline())}"
    server.terminate()
    server.wait(10)
