"""Steps a second on Pong: Stable-Baselines3's A2C, rlhp's with the same settings, and a whole preference run.

python -m benchmarks.against_sb3 OUT [--steps N] [--python SB3S_PYTHON]
"""

import argparse
import time
from pathlib import Path

from benchmarks.common import PONG, TRAIN, peer_python, run_once, run_peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--python", type=Path, help="one that has it; by default it is installed under OUT")
    options = parser.parse_args()
    packages = "stable-baselines3", "ale-py", "opencv-python-headless", "psutil"
    peer = run_peer(options.python or peer_python(options.out / "sb3", *packages), "sb3_pong.py", options.steps)
    print(f"Stable-Baselines3: {peer['steps_per_second']:,.0f} steps/s, {peer['megabytes']:,} MB", flush=True)

    # Over so few steps, these labels and rounds come several times as densely as in a whole run.
    labelling = ["--synthetic_prefs", "--algo", "a2c", "--n_prefs", 60, "--n_initial_prefs", 20, "--n_rounds", 2]
    commands: dict[str, list[object]] = {
        "true reward, --preset paper": ["train_policy_with_original_rewards", PONG, "--preset", "paper"],
        "preferences, --algo a2c": [TRAIN, PONG, *labelling],
    }
    shared = ["--million_timesteps", options.steps / 1e6, "--eval_episodes", 1, "--no_video", "--profile"]
    for name, words in commands.items():
        result = run_once(options.out / f"rlhp-{time.time_ns()}", *words, *shared)
        rate, profiles = result["steps_per_second"], result["profile"].values()
        megabytes = sum(profile["megabytes"] for profile in profiles)
        print(f"rlhp, {name}: {rate:,.0f} steps/s, {rate / peer['steps_per_second']:.2f} times that, {megabytes:,} MB")
        for profile in profiles:
            parts = ", ".join(
                f"{part} {seconds:.0f} s" for part, seconds in profile["seconds"].items() if seconds > 0.5
            )
            print(f"  {profile['process']}: {parts}", flush=True)


if __name__ == "__main__":
    main()
