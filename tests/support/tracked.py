"""Runs the manual's lines for W&B and MLflow, offline, under each way of starting a run.

It writes, for each, the points that rlhp and the learner gave, and those that the tracker stored.
"""

import contextlib
import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import mlflow
import wandb
from wandb.proto.wandb_internal_pb2 import Record

import rlhp
from tests.support.toys import LINE

MANUAL = Path(rlhp.__file__).parents[1] / "docs" / "python.md"
QUICK = {"synthetic_prefs": True, "test_mode": True, "segment_length": 10}
LEAN = {**QUICK, "lockstep": True, "video": False, "eval_episodes": 1, "million_timesteps": 0.0008}
STEPS = 600


def train(callback, learner_logs):
    rlhp.train(LINE, callback=callback, **LEAN)


def start(callback, learner_logs):
    rlhp.start(LINE, callback=callback, **LEAN).wait()


def wrapper(callback, learner_logs):
    with rlhp.PreferenceReward(gym.make(LINE), STEPS, callback=callback, **QUICK) as env:
        env.reset(seed=0)
        for step in range(STEPS):
            if env.step(step % 2)[3]:
                env.reset()
            if step % 10 == 0:
                learner_logs(step)


def wandb_points(folder):
    """A file of records, in blocks of 32 KiB. Each piece has a header of 7 bytes, whose last says how it joins on."""
    for path in folder.glob("wandb/offline-*/*.wandb"):
        data, at, joined = path.read_bytes(), 7, b""
        while at + 7 <= len(data):
            size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
            joined, at = joined + data[at + 7 : at + 7 + size], at + 7 + size
            at += -at % 32768 if -at % 32768 < 7 else 0
            if kind in (1, 4):
                items, joined = Record.FromString(joined).history.item, b""
                row = {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}
                step = row.pop("rlhp_step", row.get("_step"))
                yield from ((name, step, value) for name, value in row.items() if not name.startswith("_"))


def mlflow_points(run_id):
    client = mlflow.MlflowClient()
    for name in client.get_run(run_id).data.metrics:
        yield from ((name, point.step, point.value) for point in client.get_metric_history(run_id, name))


def follow(block, way):
    given, opened = [], []

    def learner_logs(step):
        given.append(("learner", step, 1.0))
        if "mlflow." in block:
            mlflow.log_metric("learner", 1.0, step=step)
        if "wandb." in block:
            wandb.log({"learner": 1.0}, step=step)

    def run(*arguments, callback, **settings):
        def noted(event):
            given.extend((name, event["step"], value) for name, value in event.get("values", {}).items())
            callback(event)

        opened.append(mlflow.active_run())
        way(noted, learner_logs)

    if "wandb." in block and way is wrapper:
        wandb.init(project="learner")
    exec(block, {"wandb": wandb, "mlflow": mlflow, "rlhp": SimpleNamespace(train=run)})
    wandb.teardown()
    stored = wandb_points(Path.cwd()) if "wandb." in block else mlflow_points(opened[0].info.run_id)
    return {"given": sorted(set(given)), "stored": sorted(set(stored))}


if __name__ == "__main__":
    section = MANUAL.read_text(encoding="utf-8").partition("### W&B and MLflow")[2].partition("\n## ")[0]
    mlflow.set_tracking_uri(f"sqlite:///{Path('mlflow.db').absolute()}")
    results = {}
    for number, block in enumerate(re.findall(r"```python\n(.*?)```", section, re.DOTALL)):
        for way in (train, start, wrapper):
            (folder := Path(f"{way.__name__}_{number}")).mkdir()
            with contextlib.chdir(folder):
                results[folder.name] = follow(block, way)
    Path(sys.argv[1]).write_text(
        json.dumps({"results": results, "mlflow_runs": len(mlflow.MlflowClient().search_runs(["0"]))})
    )
