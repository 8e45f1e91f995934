"""Runs the original implementation's Enduro command, and presses keys for the clip in which more moves.

It closes the window after the initial labels and two more rounds, and leaves a screenshot in OUT.

xvfb-run -s '-screen 0 1600x900x24' python -m benchmarks.enduro OUT
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from PIL import ImageGrab

from benchmarks.common import TRAIN, finish, start
from benchmarks.screen import Screen
from rlhp.storage.database import Database

LABELS, SECONDS_A_LOOK = 200, 0.25


def labels_in(folder: Path) -> int:
    with Database(folder / "preferences.db") as database:
        return database.counts().labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    folder = parser.parse_args().out / "enduro"
    run = start(TRAIN, "EnduroNoFrameskip-v4", "--n_envs", 16, "--render_episodes", "--log_dir", folder)
    labelling, episodes = (Screen(os.environ["DISPLAY"], title) for title in ("^rlhp", "Latest episode"))
    while run.poll() is None and not (labelling.window and episodes.window):
        time.sleep(SECONDS_A_LOOK)
    labelling.xdotool("windowmove", labelling.window, "0", "0", "windowmove", episodes.window, "780", "0")
    while run.poll() is None and labels_in(folder) < LABELS:
        before = labelling.grey()
        time.sleep(SECONDS_A_LOOK)
        if before is None or (after := labelling.grey()) is None or after.shape != before.shape:
            continue
        left, right = (half.mean() for half in np.array_split(before != after, 2, 1))
        if min(left, right) > 0:
            labelling.press("l" if left > right else "r")
    time.sleep(2)
    ImageGrab.grab(xdisplay=os.environ["DISPLAY"]).save(folder.with_suffix(".png"))
    labelling.close()
    result = finish(run, folder)
    print(f"{result['labels']} labels and {result['steps']:,} steps in {result['seconds']:.0f} s")


if __name__ == "__main__":
    main()
