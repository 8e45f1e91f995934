"""The environments that come with Gymnasium."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.core.spec import Recipe
from rlhp.envs.mujoco import view
from rlhp.envs.mujoco.physics import Physics, silence_warnings
from rlhp.envs.suites.base import VIEW_KWARGS, Ending, Env, Redrawn, Registration, Suite, install_extra

# By class. Tasks that only have a return are not here.
_SUCCESS: dict[str, Callable[[Any, Ending], bool]] = {
    **dict.fromkeys(
        ("AcrobotEnv", "MountainCarEnv", "Continuous_MountainCarEnv", "TaxiEnv", "CliffWalkingEnv"),
        lambda env, ending: ending.terminated,
    ),
    **dict.fromkeys(
        ("CartPoleEnv", "InvertedPendulumEnv", "InvertedDoublePendulumEnv"), lambda env, ending: not ending.terminated
    ),
    "FrozenLakeEnv": lambda env, ending: env.desc.flat[env.s] == b"G",  # its rewards can be set
    "BlackjackEnv": lambda env, ending: ending.reward > 0,
    "LunarLander": lambda env, ending: not (env.game_over or env.lander.awake),
    "BipedalWalker": lambda env, ending: ending.terminated and not env.game_over and env.hull.position[0] > 0,
    "CarRacing": lambda env, ending: ending.info.get("lap_finished", False),
}
_LEGS = [
    f"{part} {leg}"
    for leg in (1, 2)
    for part in ("angle of hip", "speed of hip", "angle of knee", "speed of knee", "contact of foot")
]
# By class: the observed numbers' names, and the continuous actions'.
_NAMES = {
    "PendulumEnv": ("cos(angle), sin(angle), angular velocity", "torque"),
    "CartPoleEnv": ("cart position, cart velocity, pole angle, pole angular velocity", "push"),
    "MountainCarEnv": ("position, velocity", "push"),
    "Continuous_MountainCarEnv": ("position, velocity", "push"),
    "AcrobotEnv": (
        "cos(angle 1), sin(angle 1), cos(angle 2), sin(angle 2), speed of joint 1, speed of joint 2",
        "torque",
    ),
    "BlackjackEnv": ("player's sum, dealer's card, usable ace", "hit"),
    "LunarLander": (
        "x, y, x velocity, y velocity, angle, angular velocity, contact of leg 1, contact of leg 2",
        "main engine, side engines",
    ),
    "BipedalWalker": (
        ", ".join(
            ["hull angle, hull angular velocity, x velocity, y velocity", *_LEGS, *(f"lidar {i}" for i in range(10))]
        ),
        "hip 1, knee 1, hip 2, knee 2",
    ),
    "CarRacing": ("", "steering, gas, brake"),
    "ReacherEnv": (
        "cos(shoulder), cos(elbow), sin(shoulder), sin(elbow), target x, target y, shoulder velocity, elbow velocity, "
        "x from the target, y from the target",
        "shoulder torque, elbow torque",
    ),
}
# Their own cameras leave them tiny.
_FREE_CAMERAS = {
    "ReacherEnv": {"distance": 0.85, "elevation": -90.0, "lookat": np.zeros(3)},
    "PusherEnv": {"distance": 2.0, "elevation": -55.0, "azimuth": -90.0, "lookat": np.array([0.35, -0.25, -0.2])},
    "InvertedPendulumEnv": {"distance": 2.8, "elevation": -10.0, "lookat": np.array([0, 0, 0.2])},
    "InvertedDoublePendulumEnv": {"distance": 3.6, "elevation": -10.0, "lookat": np.array([0, 0, 0.4])},
}


class GymnasiumOwn(Suite):
    package = "gymnasium.envs"

    def succeeded(self, env: Env, ending: Ending) -> bool | None:
        test = _SUCCESS.get(type(env.unwrapped).__name__)
        return bool(test(env.unwrapped, ending)) if test else None

    def observation_names(self, env: Env) -> list[str]:
        names = _NAMES.get(type(env.unwrapped).__name__)
        return names[0].split(", ") if names else []

    def action_names(self, env: Env) -> list[str]:
        names = _NAMES.get(type(env.unwrapped).__name__)
        return names[1].split(", ") if names else super().action_names(env)


class GymnasiumMuJoCo(GymnasiumOwn):
    package = "gymnasium.envs.mujoco"
    modules = ("mujoco",)
    install = install_extra("mujoco")
    mujoco_side = view.SIDE

    def make(self, registration: Registration, kwargs: dict[str, Any]) -> Env:
        silence_warnings()
        return super().make(registration, kwargs)

    def observation_names(self, env: Env) -> list[str]:
        """Most state how many numbers they take from each of MuJoCo's arrays."""
        parts, physics = dict(getattr(env.unwrapped, "observation_structure", {})), Physics.of(env)
        if not (parts and physics):
            return super().observation_names(env)
        skipped, (positions, velocities) = parts.pop("skipped_qpos", 0), physics.joint_names()
        named = {"qpos": positions[skipped:], "qvel": velocities}
        return [n for part, size in parts.items() for n in named.get(part) or (f"{part}[{i}]" for i in range(size))]

    def lacks_a_view(self, env: Env, recipe: Recipe) -> bool:
        bare: Any = env.unwrapped
        physics, renderer = Physics.of(env), getattr(bare, "mujoco_renderer", None)
        is_plain = type(bare).render.__module__.startswith(self.package) and not type(bare).__module__.startswith(
            self.package
        )
        if (
            not (is_plain and physics and renderer)
            or recipe.camera
            or {*VIEW_KWARGS, "width", "height"} & recipe.kwargs.keys()
        ):
            return False
        is_free = renderer.camera_id == view.FREE_CAMERA and view.following_camera(physics.model) is None
        return is_free and not renderer.default_cam_config

    def free_camera(self, env: Env) -> dict[str, Any] | None:
        return _FREE_CAMERAS.get(type(env.unwrapped).__name__)


class Box2D(GymnasiumOwn):
    package = "gymnasium.envs.box2d"
    modules = ("Box2D",)
    install = install_extra("box2d")

    def make(self, registration: Registration, kwargs: dict[str, Any]) -> Env:
        """`hide_score` is CarRacing's preset's, and not a default, so that runs that saw the score still do."""
        env = super().make(registration, {name: value for name, value in kwargs.items() if name != "hide_score"})
        if kwargs.get("hide_score"):
            return gym.wrappers.TransformObservation(env, _without_score, env.observation_space)
        return env

    def shown(self, env: Env, recipe: Recipe) -> Env:
        return Redrawn(env, _cropped) if type(env.unwrapped).__name__ == "CarRacing" else env


def _without_score(frame: np.ndarray) -> np.ndarray:
    """CarRacing's is at the left end of the dashboard."""
    frame = frame.copy()
    frame[round(0.875 * len(frame)) :, : round(0.125 * frame.shape[1])] = 0
    return frame


def _cropped(env: Any) -> Any:
    """A labeller would judge by the score so far, and not by the driving. The grass at both sides is cut off too."""
    frame = env.render()
    margin = frame.shape[1] // 8
    return frame[:, margin:-margin]
