"""A camera that keeps the whole body in view, from any side."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.core.errors import RunError, describe
from rlhp.core.view import Angles, angles_in
from rlhp.envs.mujoco import opengl, view
from rlhp.envs.mujoco.bodies import (
    FREE,
    HINGE,
    SLIDE,
    are_ground,
    at_rest,
    corners,
    extreme_poses,
    limits,
    pose,
    robot_root,
    start_of,
    walker,
)
from rlhp.envs.mujoco.physics import Physics

_USUAL = Angles(120, -20)
_LEAST_LIGHT = 0.25
_FARTHEST_OWN = 1.8  # times the distance that is needed. From farther, the model's camera leaves the body tiny
_LONG_RAIL = 6  # times the body's size. It is followed along one
_NEAR_SCENERY = 1.5  # times the body's reach


def _axes(angles: Angles) -> np.ndarray:
    """Rows: right, up and ahead."""
    turn, tilt = np.radians(angles)
    ahead = np.array([np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn), np.sin(tilt)])
    right = np.array([np.sin(turn), -np.cos(turn), 0])
    return np.array([right, np.cross(right, ahead), ahead])


def _angles_of(ahead: np.ndarray) -> Angles:
    turn = math.atan2(ahead[1], ahead[0]) if np.hypot(*ahead[:2]) > 1e-3 else math.pi / 2
    return Angles(round(math.degrees(turn)) % 360, round(math.degrees(math.asin(np.clip(ahead[2], -1, 1)))))


class Framing:
    """All that the body can reach. own: the model's first camera that shows it, if any does. angles: a good side."""

    def __init__(self, model: Any, start: np.ndarray) -> None:
        data, are_shapes = at_rest(model, start), ~are_ground(model)
        is_robots = model.body_rootid == robot_root(model)
        moving = are_shapes & (is_robots & (model.body_weldid > 0))[model.geom_bodyid]
        size = np.ptp(corners(model, data, np.flatnonzero(moving)).reshape(-1, 3), axis=0).max() if moving.any() else 0
        rails = (
            (model.jnt_type == SLIDE)
            & (np.ptp(limits(model), axis=1) > _LONG_RAIL * size)
            & is_robots[model.jnt_bodyid]
        )
        self._model, self._followed = model, int(model.jnt_bodyid[rails][0]) if rails.any() else walker(model)
        reached = [np.zeros((0, 3))]
        for qpos in extreme_poses(model, start)[::-1]:  # so that it ends at the start
            pose(model, data, qpos)
            reached.append(corners(model, data, np.flatnonzero(moving)).reshape(-1, 3) - self._carried(data))
        points = np.concatenate(reached) if moving.any() else model.stat.center + model.stat.extent * np.eye(3)
        self._centre = np.zeros(3) if self._followed is not None else (points.min(0) + points.max(0)) / 2
        self._radius = float(np.linalg.norm(points - self._centre, axis=1).max())
        if self._followed is None:  # what it stands on, and things within reach
            scenery = corners(model, data, np.flatnonzero(are_shapes & ~moving))
            is_near = (np.linalg.norm(scenery - self._centre, axis=2) < _NEAR_SCENERY * self._radius).all(1)
            self._points = np.concatenate([points, scenery[is_near].reshape(-1, 3)])
        is_whole = np.isin(model.cam_bodyid, [0, self._followed or 0, model.body_rootid[self._followed or 0]])
        cameras = np.flatnonzero(is_whole).tolist()
        self.own = next((one for one in cameras if self._shows(data, one, points + self._carried(data))), None)
        self.angles = self._good_side(data, cameras if self.own is None else [self.own])

    def _carried(self, data: Any) -> np.ndarray:
        """Where a body that travels has got to."""
        return np.zeros(3) if self._followed is None else data.subtree_com[self._followed]

    def _shows(self, data: Any, camera: int, points: np.ndarray) -> bool:
        model, half = self._model, math.radians(self._model.cam_fovy[camera]) / 2
        away = np.linalg.norm(data.cam_xpos[camera] - self._centre - self._carried(data)) * math.sin(half)
        if self._followed is not None and (model.cam_mode[camera] not in view.FOLLOWING or away < self._radius):
            return False
        seen = (points - data.cam_xpos[camera]) @ data.cam_xmat[camera].reshape(3, 3)
        return bool(
            (np.abs(seen[:, :2]).max(1) < -seen[:, 2] * math.tan(half)).all() and away < _FARTHEST_OWN * self._radius
        )

    def _good_side(self, data: Any, cameras: list[int]) -> Angles:
        """Square on to a body that moves in one plane. Else from the side of the model's camera, and from above."""
        model, hinges = self._model, data.xaxis[self._model.jnt_type == HINGE]
        aheads = [-data.cam_xmat[camera].reshape(3, 3)[:, 2] for camera in cameras]
        if self.own is not None:
            return _angles_of(aheads[0])
        if len(hinges) and FREE not in model.jnt_type and np.abs(hinges @ hinges[0]).min() > 0.99:
            turn, tilt = _angles_of(hinges[0] * np.sign(hinges[0] @ (aheads[0] if aheads else [0.5, 1, -2]) or 1))
            return Angles(turn, min(-abs(tilt), -8))
        turn, tilt = _angles_of(aheads[0]) if aheads else _USUAL
        return Angles(turn, min(tilt, _USUAL.elevation))

    def aim(self, camera: Any, data: Any, angles: Angles) -> None:
        """Sets MuJoCo's free camera."""
        half, (camera.azimuth, camera.elevation) = math.radians(self._model.vis.global_.fovy) / 2, angles
        if self._followed is not None:  # it may turn any way
            camera.lookat[:], camera.distance = self._carried(data), self._radius / math.sin(half)
            return
        seen = self._points @ (axes := _axes(angles)).T
        seen -= (middle := (seen.min(0) + seen.max(0)) / 2)
        camera.lookat[:] = middle @ axes
        camera.distance = 1.04 * (np.abs(seen[:, :2]).max(1) / math.tan(half) - seen[:, 2]).max()


class Painter:
    """Draws square pictures of one model, in a context of its own."""

    def __init__(self, physics: Physics, side: int) -> None:
        import mujoco

        self.model, self._data = model, _ = physics
        self.framing = Framing(model, start_of(model))
        view.make_quick(model)
        view.extend_floors(model)
        model.vis.headlight.ambient = model.vis.headlight.ambient.clip(_LEAST_LIGHT)
        view.fit_buffer(model, (side, side))
        try:
            self._renderer = mujoco.Renderer(model, side, side)
        except Exception as error:
            raise RunError(f"Drawing failed ({describe(error).splitlines()[0]}). {opengl.MEND}") from error
        self._free, self._options = mujoco.MjvCamera(), mujoco.MjvOption()
        self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False
        self._copy = mujoco.MjData(model)
        self.draw(None)  # a context's first picture differs from all later ones

    def draw(self, camera: str | None) -> np.ndarray:
        """camera: as --camera has it. The data are left as they are, since the next step may rest on them."""
        import mujoco

        angles, data = angles_in(camera), self._copy
        data.qpos, data.mocap_pos, data.mocap_quat = self._data.qpos, self._data.mocap_pos, self._data.mocap_quat
        mujoco.mj_fwdPosition(self.model, data)
        own = None if angles else self.framing.own if camera is None else view.camera_index(self.model, camera)
        if own in (None, view.FREE_CAMERA):
            self.framing.aim(self._free, data, angles or self.framing.angles)
        self._renderer.update_scene(data, self._free if own in (None, view.FREE_CAMERA) else own, self._options)
        return np.asarray(self._renderer.render())

    def close(self) -> None:
        self._renderer.close()


class Framed(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Its picture is a `Painter`'s, whatever the environment would draw."""

    def __init__(self, env: gym.Env[Any, Any], camera: str | None, side: int) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, camera=camera, side=side)
        super().__init__(env)
        self._camera, self._side = camera, side
        self._painter: Painter | None = None

    def render(self) -> Any:
        physics = Physics.of(self.env)
        assert physics is not None
        if self._painter and self._painter.model is not physics.model:
            self._painter.close()
            self._painter = None
        self._painter = self._painter or Painter(physics, self._side)
        return self._painter.draw(self._camera)

    def close(self) -> None:
        if self._painter:
            self._painter.close()
        super().close()
