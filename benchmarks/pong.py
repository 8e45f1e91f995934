"""Pong from preferences, beside the true reward and A2C, with their learning curves in OUT/pong.svg.

python -m benchmarks.pong OUT [CASE ...]
"""

import argparse
from pathlib import Path

from matplotlib.ticker import EngFormatter

from benchmarks.common import PONG, TRAIN, run_once
from rlhp.runs.output.figures import COLOURS, panels, rendered
from rlhp.storage.metrics import Curves

# Each case's legend, and its command.
CASES = {
    "preferences-0": ("preferences, seed 0", f"{TRAIN} {PONG} --synthetic_prefs"),
    "preferences-1": ("preferences, seed 1", f"{TRAIN} {PONG} --synthetic_prefs --seed 1"),
    "true-reward": ("true reward", f"train_policy_with_original_rewards {PONG}"),
    "a2c": ("preferences, A2C", f"{TRAIN} {PONG} --synthetic_prefs --algo a2c"),
}
_SCORE = "policy/true_return_mean"


def draw(out: Path) -> None:
    figure, (axes,) = panels(["Pong: the score in training"])
    for (case, (legend, _)), colour in zip(CASES.items(), COLOURS, strict=False):
        if points := Curves(out / f"pong-{case}" / "metrics.jsonl", [_SCORE]).read()[_SCORE]:
            axes.plot(*zip(*points, strict=True), label=legend, color=colour, linewidth=1.2)
    axes.set(xlabel="steps", ylim=(-21.5, 21.5))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.legend(frameon=False, loc="lower right")
    (out / "pong.svg").write_bytes(rendered(figure, "svg"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    options = parser.parse_args()
    for case in options.cases:
        result = run_once(options.out / f"pong-{case}", *CASES[case][1].split())
        print(
            f"{case}: {result['true_return']:+.1f} over {result['evaluation']['episodes']} games, after "
            f"{result['steps']:,} steps, {result['labels']:,} labels and {result['seconds'] / 60:.1f} minutes",
            flush=True,
        )
    draw(options.out)


if __name__ == "__main__":
    main()
