"""Reading and restoring all that decides a MuJoCo scene's picture."""

import sys
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlhp.runtime import machine

_POSE = ("qpos", "mocap_pos", "mocap_quat")
# Tasks place their goals and objects by changing the model.
_SCENERY = (
    *("body_pos", "body_quat", "geom_pos", "geom_quat", "geom_size", "geom_rgba"),
    *("site_pos", "site_size", "site_rgba", "mat_rgba"),
)
_TURN, _SPIN = [f"rotation[{i}]" for i in range(4)], [f"spin {axis}" for axis in "xyz"]
# By MuJoCo's number for a kind of joint: free, ball, slide and hinge.
_JOINT_PARTS = (
    (["x", "y", "z", *_TURN], ["x velocity", "y velocity", "z velocity", *_SPIN]),
    (_TURN, _SPIN),
    (["position"], ["velocity"]),
    (["angle"], ["angular velocity"]),
)


class Physics(NamedTuple):
    model: Any
    data: Any

    @classmethod
    def of(cls, env: gym.Env[Any, Any]) -> "Physics | None":
        """Ask again after a reset, at which some tasks compile a new model."""
        if (mujoco := sys.modules.get("mujoco")) is None:
            return None
        owner = getattr(env.unwrapped, "physics", env.unwrapped)  # dm_control's wraps MuJoCo's own as `ptr`
        model, data = (getattr(part := getattr(owner, name, None), "ptr", part) for name in ("model", "data"))
        return cls(model, data) if isinstance(model, mujoco.MjModel) and isinstance(data, mujoco.MjData) else None

    def joint_names(self) -> tuple[list[str], list[str]]:
        """Of each entry of `qpos`, and of `qvel`."""
        positions, velocities = [], []
        for joint in map(self.model.joint, range(self.model.njnt)):
            places, speeds = _JOINT_PARTS[joint.type.item()]
            positions += [f"{joint.name or f'joint {joint.id}'} {part}" for part in places]
            velocities += [f"{joint.name or f'joint {joint.id}'} {part}" for part in speeds]
        return positions, velocities

    def actuator_names(self) -> list[str]:
        """One with no name of its own goes by what it drives."""
        actuators, model = [self.model.actuator(i) for i in range(self.model.nu)], self.model
        names = [one.name or (one.trntype == 0 and model.joint(one.trnid[0]).name) or one.id for one in actuators]
        return [f"{name} motor" for name in names]

    def _arrays(self) -> list[np.ndarray]:
        poses, scenery = (getattr(self.data, n) for n in _POSE), (getattr(self.model, n) for n in _SCENERY)
        return [*poses, *scenery, self.data.site_xpos]

    def state(self) -> np.ndarray:
        return np.concatenate(self._arrays(), axis=None, dtype=np.float32)

    def restore(self, state: np.ndarray) -> None:
        import mujoco

        arrays = self._arrays()
        pieces = np.split(state, np.cumsum([array.size for array in arrays])[:-1])
        for array, piece in zip(arrays, pieces, strict=True):
            array[:] = piece.reshape(array.shape)
        mujoco.mj_fwdPosition(self.model, self.data)
        arrays[-1][:] = pieces[-1].reshape(arrays[-1].shape)  # some tasks mark a goal by writing its site's place


def silence_warnings() -> None:
    """Or MuJoCo prints them, and leaves MUJOCO_LOG.TXT behind."""
    import mujoco

    if not machine.is_verbose():
        mujoco.set_mju_user_warning(lambda text: None)
