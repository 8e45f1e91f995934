"""Steps Ant's file, and Gymnasium's Ant-v5 in each of its vector environments. A step is 0.05 s in all three.

python -m benchmarks.robot_speed
"""

import time
from collections.abc import Callable
from statistics import median

import gymnasium as gym
import numpy as np

from benchmarks.quadruped import ANT
from rlhp.config.run import EnvSettings
from rlhp.envs.describing import describe
from rlhp.envs.make import make_batch
from rlhp.runtime import machine

ENVS, STEPS, ROUNDS = 32, 200, 5


def steps_a_second(step: Callable[[np.ndarray], object], seed: int) -> float:
    actions = np.random.default_rng(seed).uniform(-1, 1, (STEPS, ENVS, 8)).astype(np.float32)
    began = time.perf_counter()
    for batch in actions:
        step(batch)
    return STEPS * ENVS / (time.perf_counter() - began)


def main() -> None:
    ours = make_batch(describe(EnvSettings.model_validate({"env": str(ANT)})), ENVS, 0)
    ours.reset(range(ENVS))
    theirs = {mode: gym.make_vec("Ant-v5", ENVS, mode) for mode in ("sync", "async")}
    steps: dict[str, Callable[[np.ndarray], object]] = {"the file": ours.step}
    for mode, envs in theirs.items():
        envs.reset(seed=0)
        steps[f"Ant-v5, {mode}"] = envs.step
    rounds = [{name: steps_a_second(step, seed) for name, step in steps.items()} for seed in range(ROUNDS)]
    for name in steps:
        rates = [own[name] for own in rounds]
        print(f"{name}: {median(rates):,.0f} steps a second on {machine.cores()} cores, and {min(rates):,.0f} at worst")
    for envs in theirs.values():
        envs.close()


if __name__ == "__main__":
    main()
