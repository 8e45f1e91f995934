"""Teaches MovingDot with no flags, by key presses in the real window, judged from screenshots.

xvfb-run -s '-screen 0 1280x900x24' python -m benchmarks.window OUT
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.common import ROOT, TRAIN, finish
from benchmarks.goals import final_distances
from benchmarks.screen import Screen
from examples.teach_from_videos import GOALS

LOOKS, SECONDS_A_LOOK = 4, 0.1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out.absolute() / "window"
    out.mkdir(parents=True)
    run = subprocess.Popen([sys.executable, str(ROOT / "run.py"), TRAIN], cwd=out, stdout=subprocess.DEVNULL, text=True)
    screen, looks = Screen(os.environ["DISPLAY"], "^rlhp"), []
    while run.poll() is None:
        time.sleep(SECONDS_A_LOOK)
        if len(dots := screen.dots()) == 2:
            looks.append(GOALS["centre"](*np.array(dots).T))
        if len(looks) == LOOKS:
            left, right = np.mean(looks, 0)
            screen.press("l" if left < right else "r")
            looks = []
    (folder,) = (out / "runs").iterdir()
    result, distances = finish(run, folder), final_distances(folder, "centre")
    print(
        f"ends {distances.mean():.1f} px away (at most {distances.max():.1f}), "
        f"{result['labels']} labels, {result['seconds']:.0f} s"
    )


if __name__ == "__main__":
    main()
