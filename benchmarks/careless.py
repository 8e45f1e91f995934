"""Three scripts take turns to label Pendulum over HTTP. Two answer as `--teacher crowd`, and one at random.

python -m benchmarks.careless OUT [--seeds S ...]
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.common import TRAIN, finish, link_of, start, summary
from examples.teach_from_videos import Client
from rlhp.config.preferences import CrowdSettings
from rlhp.core.segments import Recording
from rlhp.preferences import labellers
from rlhp.preferences.teachers.crowd import crowd
from rlhp.preferences.teachers.synthetic import Context
from rlhp.storage.run_folder import RunFolder

NAMES = "first careful script", "random script", "second careful script"
RANDOM_RETURN, TRUE_RETURN = -1252, -151


def label(client: Client, folder: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    with RunFolder(folder).open_database() as database:
        context = Context(CrowdSettings.model_validate({"crowd_skill_gap": 5.5}), rng, lambda: np.zeros(0), database)
        turn = 0
        while query := next(client.queries(name := NAMES[turn % len(NAMES)]), None):
            rewards = database.true_rewards()
            shown = [Recording(database.segment(s), rewards[s], None) for s in database.query(query["id"]).clips]
            choice = rng.choice(["left", "right"]) if name == "random script" else crowd(shown, context)
            client.answer(query["id"], str(choice), name)
            turn += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    options = parser.parse_args()
    for seed in options.seeds:
        folder = options.out / f"careless-{seed}"
        if not folder.exists():
            run = start(TRAIN, "Pendulum-v1", "--ui", "web", "--no_video", "--seed", seed, "--log_dir", folder)
            label(Client(link_of(run)), folder, seed)
            finish(run, folder)
        with RunFolder(folder).open_database() as database:
            estimates = database.state(labellers.MODEL)
        score = (summary(folder)["true_return"] - RANDOM_RETURN) / (TRUE_RETURN - RANDOM_RETURN)
        flagged = [name for name in NAMES if estimates[name]["careless"]]
        shares = ", ".join(f"{estimates[name]['random_share']:.2f}" for name in NAMES)
        print(f"seed {seed}: score {score:.2f}, flagged {flagged}, random shares {shares}", flush=True)


if __name__ == "__main__":
    main()
