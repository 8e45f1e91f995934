"""Teaches Hopper to flip backwards, which its own reward knows nothing of. The judge is a script.

python examples/backflip.py RUN [--seed S] [--short]

Then, in examples/: rlhp watch RUN --no_plot --video backflip.gif
"""

import argparse
from typing import Any

import gymnasium as gym
import numpy as np

import rlhp

HEIGHT, SPIN = 0, 7  # of the torso, in an observation; a backward turn has a negative spin
REPEAT = 4  # its own steps are so short that random ones only tremble
TURNS_PER_SPIN = REPEAT * 0.008 / (2 * np.pi)  # in one step


def make_flipper(**options: Any) -> gym.Env[Any, Any]:
    """Hopper, free to fall, with its angle as a sine and a cosine so that each turn looks like the first."""
    env = gym.make("Hopper-v5", terminate_when_unhealthy=False, camera_name="track", width=320, height=320, **options)
    return gym.wrappers.TransformObservation(
        env.unwrapped,
        lambda seen: np.concatenate([seen[:1], [np.sin(seen[1])], seen[2:], [np.cos(seen[1])]]),
        gym.spaces.Box(-np.inf, np.inf, (12,), np.float64),
    )


if __name__ != "__main__":  # rlhp imports this file again, by the name in the id
    gym.register("Flipper-v0", make_flipper, max_episode_steps=1000)


def turns(observations: np.ndarray) -> float:
    return float(-observations[:, SPIN].sum() * TURNS_PER_SPIN)


def judge(left: Any, right: Any) -> str:
    """Likes turning backwards, and being up in the air more than lying down."""
    a, b = (turns(side.observations) + side.observations[:, HEIGHT].mean() / 2 for side in (left, right))
    return "left" if a > b else "right"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--short", action="store_true", help="only show that it runs")
    options = parser.parse_args()

    settings: dict[str, Any] = {
        "n_prefs": 200,
        "million_timesteps": 0.06,
        "train_episode_steps": 125,
        "eval_episodes": 5,
    }
    settings = {"test_mode": True} if options.short else settings
    settings |= {"algo": "sac", "action_repeat": REPEAT, "lockstep": True}  # in lockstep, a seed repeats
    run = rlhp.train("backflip:Flipper-v0", teacher=judge, seed=options.seed, log_dir=options.run, **settings)

    env, agent = run.make_env(), run.agent()
    for seed in range(5):
        agent.reset()
        seen = [env.reset(seed=seed)[0]]
        for _ in range(1000 // REPEAT):
            seen.append(env.step(agent(seen[-1]))[0])
        episode = np.array(seen)
        print(
            f"{turns(episode):.1f} backward turns in 8 s, the torso {episode[:, HEIGHT].mean():.2f} m high on average"
        )


if __name__ == "__main__":
    main()
