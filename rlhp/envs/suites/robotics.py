"""Meta-World and Fetch."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.envs.mujoco import view
from rlhp.envs.suites.base import Env, Registration, Suite

_INSTALL = (
    "the robotics extra, whose older MuJoCo needs a virtual environment of its own. In a new one, in rlhp's folder, "
    "run: pip install '.[robotics]'"
)


class MetaWorld(Suite):
    package = "metaworld"
    ids = "Meta-World/.+"
    modules = ("metaworld",)
    install = _INSTALL
    mujoco_side = view.SIDE

    def load(self) -> None:
        """Gives each task an id of its own."""
        super().load()
        import metaworld

        for task in metaworld.ALL_V3_ENVIRONMENTS:
            if (name := f"Meta-World/{task}") not in gym.registry:
                gym.register(name, f"{__name__}:meta_world_task", max_episode_steps=500, kwargs={"task": task})

    def fps(self, env: Env) -> float:
        """Half of real time, in which the arm crosses the table too fast to judge."""
        return super().fps(env) / 2

    def episode_steps(self, env: Env) -> int | None:
        return int(env.get_wrapper_attr("max_path_length"))

    def observation_names(self, env: Env) -> list[str]:
        pose = ("x", "y", "z", "rotation[0]", "rotation[1]", "rotation[2]", "rotation[3]")
        now = ["hand x", "hand y", "hand z", "gripper", *(f"object {i} {part}" for i in (1, 2) for part in pose)]
        return [*now, *(f"{name} (t−1)" for name in now), "goal x", "goal y", "goal z"]

    def action_names(self, env: Env) -> list[str]:
        return ["move x", "move y", "move z", "grip"]

    def free_camera(self, env: Env) -> dict[str, Any] | None:
        """From beside the arm, which hides the table from behind."""
        return {"lookat": np.array([0, 0.68, 0.1]), "distance": 1.3, "azimuth": 150.0, "elevation": -28.0}


class _Seeded(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Meta-World ignores the seed that `reset` is given."""

    def __init__(self, env: Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self.get_wrapper_attr("seed")(seed)
        return self.env.reset(options=options)


def meta_world_task(task: str, **kwargs: Any) -> Env:
    """With the goal observed, as in MT1, and placed anew in each episode."""
    import metaworld

    env = metaworld.ALL_V3_ENVIRONMENTS[task](**kwargs)
    env._partially_observable, env._freeze_rand_vec = False, False
    env._set_task_called = env.seeded_rand_vec = True
    del env.sawyer_observation_space  # it was cached with the goal hidden
    return _Seeded(env)


class Fetch(Suite):
    package = "gymnasium_robotics.envs.fetch"
    ids = r"Fetch(Reach|Push|Slide|PickAndPlace)(Dense)?(-v\d+)?"
    modules = ("gymnasium_robotics",)
    install = _INSTALL

    def make(self, registration: Registration, kwargs: dict[str, Any]) -> Env:
        self.load()  # quietly: its package greets every process
        return super().make(registration, kwargs)

    def free_camera(self, env: Env) -> dict[str, Any] | None:
        """Nearer than its own, from which the goal is a speck."""
        distance = 1.9 if "Slide" in type(env.unwrapped).__name__ else 1.25
        return {"lookat": np.array([1.3, 0.75, 0.55]), "distance": distance, "azimuth": 145.0, "elevation": -22.0}
