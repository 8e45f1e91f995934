"""The memory of all processes with 3,000 Pong labels and a full pool. Linux only.

python -m benchmarks.pong_memory OUT
"""

import argparse
from pathlib import Path

from benchmarks.common import PONG, TRAIN
from benchmarks.growth import disk, watched

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    folder = parser.parse_args().out / "pong-memory"
    # Pairs at random, since chosen ones share many of their segments, and so take less room.
    sizes = "--n_prefs", 3000, "--query", "uniform", "--million_timesteps", 0.2, "--label_span", 0.8
    result, samples = watched(folder, TRAIN, PONG, "--synthetic_prefs", *sizes, "--log_dir", folder)
    tenths = " ".join(f"{samples[len(samples) * k // 10]:.0f}" for k in range(1, 10))
    print(f"{result['labels']:,} labels, {disk(folder, '*.db'):.0f} MB on disk")
    print(f"Memory at each tenth of the time: {tenths} MB; peak {max(samples):.0f} MB")
