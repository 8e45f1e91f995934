"""Each guard against a bad early reward, switched off in turn, with the crowd teacher.

python -m benchmarks.guards OUT [--envs ENV …] [--seeds SEED …]
"""

import argparse
import contextlib
from pathlib import Path
from typing import Any
from unittest.mock import patch

import rlhp
from benchmarks.common import summary

_ENVS = "Pendulum-v1", "CartPole-v1", "Reacher-v5", "LunarLander-v3", "HalfCheetah-v5"
_SETTINGS: dict[str, dict[str, Any]] = {"varied start": {"varied_start": False}, "entropy bonus": {"ent_coef": 0.0}}
_QUICK: dict[str, Any] = {"lockstep": True, "video": False, "stage_episodes": 0}
_CODE = {  # what is replaced, and by which answer
    "low learning rate": ("rlhp.policy.training.restraint", 1.0),
    "noise floor": ("rlhp.policy.networks.actor_critic.ActorCritic.keep_noise", None),
}


def true_return(folder: Path, env: str, seed: int, without: str) -> float:
    """A folder that already holds a run is not run again."""
    if not (folder / "summary.json").exists():
        target, answer = _CODE.get(without, (None, None))
        settings = _QUICK | _SETTINGS.get(without, {})
        with patch(target, return_value=answer) if target else contextlib.nullcontext():
            rlhp.train(env, teacher="crowd", seed=seed, log_dir=folder, **settings)
    return float(summary(folder)["true_return"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--envs", nargs="+", default=_ENVS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(40, 45))
    options = parser.parse_args()
    for env in options.envs:
        for without in ("nothing", *_SETTINGS, *_CODE):
            returns = (
                true_return(options.out / env / without / str(seed), env, seed, without) for seed in options.seeds
            )
            print(f"{env}, without {without}:", *(f"{value:.1f}" for value in returns), flush=True)


if __name__ == "__main__":
    main()
