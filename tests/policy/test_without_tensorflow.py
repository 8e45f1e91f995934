"""A policy on vectors is used with NumPy alone, whichever learner trained it."""

import shutil
import subprocess
import sys

from rlhp.config.learners import LEARNERS
from tests.support.stored import STORED

USE = """
import sys, rlhp
from rlhp.cli import main

def command(*words):
    try:
        main(words)
    except SystemExit as end:
        assert end.code == 0

for run in sys.argv[1:]:
    print("action", rlhp.load(run).policy([1, 0, 0]).shape)
    command("evaluate", run, "--episodes", "1")
command("watch", run, "--video", f"{run}/episode.mp4")
sys.exit("tensorflow" in sys.modules)
"""


def test_policy_evaluate_and_watch_load_no_tensorflow(tmp_path):
    stored = {"a2c": "format_1_pendulum", "sac": "format_2_sac", "ppo": "format_1_pendulum"}
    assert stored.keys() == LEARNERS.keys()
    runs = [shutil.copytree(STORED / name, tmp_path / algo) for algo, name in stored.items()]
    config = tmp_path / "a2c" / "config.toml"  # its network is PPO's
    config.write_text(config.read_text().replace('algo = "ppo"', 'algo = "a2c"'))
    done = subprocess.run([sys.executable, "-c", USE, *runs], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("action (1,)") == done.stdout.count("true return") == 3 and "Wrote" in done.stdout
