"""A MuJoCo scene as a labeller sees it: followed by the camera, the right way up, and quick to draw."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.core.errors import RunError, UsageError, describe
from rlhp.envs.mujoco import opengl
from rlhp.envs.mujoco.physics import Physics

SIDE = 320
FREE_CAMERA = -1
FOLLOWING = (1, 2)  # mjCAMLIGHT_TRACK and mjCAMLIGHT_TRACKCOM
_PLANE = 0  # mjGEOM_PLANE


def camera_names(model: Any) -> list[str]:
    return [model.camera(i).name for i in range(model.ncam)]


def camera_index(model: Any, camera: str) -> int:
    names = camera_names(model)
    if camera in names:
        return names.index(camera)
    if camera.removeprefix("-").isdecimal() and FREE_CAMERA <= int(camera) < len(names):
        return int(camera)
    known = ", ".join([*(name or str(i) for i, name in enumerate(names)), "-1 (the free one)"])
    raise UsageError(f"There is no --camera {camera!r}. This model has {known}. Or give two angles: 135,-20.")


def following_camera(model: Any) -> int | None:
    """The first that follows a whole body, and not a limb."""
    on_roots = np.isin(model.cam_mode, FOLLOWING) & (model.body_parentid[model.cam_bodyid] == 0)
    return int(on_roots.argmax()) if on_roots.any() else None


def fit_buffer(model: Any, size: Sequence[int]) -> None:
    """size: width and height."""
    buffer = model.vis.global_
    buffer.offwidth, buffer.offheight = max(buffer.offwidth, size[0]), max(buffer.offheight, size[1])


def make_quick(model: Any) -> None:
    """Shadows, reflections and multisampling make a frame twenty times as slow without a GPU."""
    model.vis.quality.offsamples = model.light_castshadow[:] = model.mat_reflectance[:] = 0


def extend_floors(model: Any) -> None:
    """A plane is drawn only so far, and past its edge a body that is followed would seem to stand still."""
    for geom in np.flatnonzero((model.geom_type == _PLANE) & (model.geom_size[:, :2] > 0).all(1)):
        if (material := model.geom_matid[geom]) >= 0 and not model.mat_texuniform[material]:
            model.mat_texuniform[material] = True  # so its pattern repeats by the metre, at the size that it had
            model.mat_texrepeat[material] /= model.geom_size[geom, :2]
        model.geom_size[geom, :2] = 0


class View(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """`camera` is the index of the one that the environment draws with."""

    def __init__(self, env: gym.Env[Any, Any], camera: int) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, camera=camera)
        super().__init__(env)
        self._camera = camera
        self._upside_down: bool | None = None

    def render(self) -> Any:
        physics = Physics.of(self.env)
        assert physics is not None
        model, data = physics
        make_quick(model)
        if self._camera == following_camera(model):
            extend_floors(model)
        if self._upside_down is None:
            self._upside_down = self._camera >= 0 and data.cam_xmat[self._camera].reshape(3, 3)[2, 1] < -0.1
        # Without this, all but the newest environment of a process draw black or wrong frames.
        if viewer := getattr(getattr(self.unwrapped, "mujoco_renderer", None), "viewer", None):
            viewer.make_context_current()
        try:
            frame: Any = self.env.render()
        except Exception as error:
            raise RunError(f"Drawing failed ({describe(error).splitlines()[0]}). {opengl.MEND}") from error
        return np.rot90(frame, 2) if self._upside_down else frame
