"""How long a labeller who takes 2 seconds a pair waits for pairs, without fetching any ahead.

python -m benchmarks.waiting OUT [ENV ...] [--SETTING=VALUE ...]
"""

import argparse
import json
import time
from pathlib import Path

from benchmarks.common import TRAIN, link_of, start
from examples.teach_from_videos import Client

SECONDS_A_PAIR = 2


def measure(env: str, folder: Path, answers: int, flags: list[str]) -> str:
    """A wait counts from an answer until both next clips have arrived, unless a round ended there."""
    began = time.monotonic()
    run = start(TRAIN, env, "--ui", "web", "--log_dir", folder, *flags)
    client = Client(link_of(run))
    first = 0.0
    within: list[float] = []
    between: list[float] = []
    answered_at, round_over = began, False
    for count, query in enumerate(client.queries("timing script"), 1):
        sizes = [len(client.send("GET", query[side])[1]) for side in ("left", "right")]
        waited = time.monotonic() - answered_at
        if count == 1:
            first = waited
        else:
            (between if round_over else within).append(waited)
        time.sleep(SECONDS_A_PAIR)
        answered_at = time.monotonic()
        client.answer(query["id"], "left" if sizes[0] > sizes[1] else "right", "timing script")
        status = json.loads(client.send("GET", "/api/status")[1])
        round_over = status["next_round"] is not None
        if count == answers:
            break
    run.terminate()
    run.communicate()
    share = sum(within) / (sum(within) + SECONDS_A_PAIR * len(within))
    return (
        f"{env}: first pair after {first:.1f} s; within rounds {share:.1%} of the time waiting (longest "
        f"{max(within):.2f} s); {len(between)} breaks between rounds, {sum(between):.0f} s in all; "
        f"step {status['steps']:,}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("envs", nargs="*", default=["MovingDotNoFrameskip-v0", "Pendulum-v1", "PongNoFrameskip-v4"])
    parser.add_argument("--answers", type=int, default=40)
    options, flags = parser.parse_known_args()
    for env in options.envs:
        print(measure(env, options.out / f"waiting-{env}", options.answers, flags), flush=True)


if __name__ == "__main__":
    main()
