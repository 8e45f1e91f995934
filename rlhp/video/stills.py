"""Single pictures of a MuJoCo scene, in any pose and from any side, from a helper process of their own."""

import contextlib
import io
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from PIL import Image

from rlhp.core.spec import EnvSpec
from rlhp.core.view import Angles
from rlhp.envs import makers
from rlhp.envs.mujoco import bodies, opengl
from rlhp.envs.mujoco.framing import Painter
from rlhp.envs.mujoco.physics import Physics
from rlhp.envs.mujoco.scene import Scene
from rlhp.runtime.helper import Helper
from rlhp.terms.poses import Joint

Answer = TypeVar("Answer")
_SIDE = 400


class _Studio:
    def __init__(self, physics: Physics) -> None:
        self._physics, self._painter = physics, Painter(physics, _SIDE)
        self._joints, self._start = Scene(physics.model).joints, bodies.start_of(physics.model)

    def facts(self) -> tuple[list[Joint], Angles]:
        """Of the robot itself, and not of what lies beside it or of the joints that it travels by."""
        model, limits = self._physics.model, bodies.limits(self._physics.model)
        walker, is_own = bodies.walker(model), model.body_rootid[model.jnt_bodyid] == bodies.robot_root(model)
        starts, joints = self._start[model.jnt_qposadr].tolist(), []
        for name, i in self._joints.items():
            low, high = limits[i].tolist()
            if is_own[i] and model.jnt_bodyid[i] != walker and high > low:
                joints.append(Joint(name, low, high, starts[i], bool(model.jnt_type[i] == bodies.HINGE)))
        return joints, self._painter.framing.angles

    def jpeg(self, camera: str | None, pose: Mapping[str, float]) -> bytes:
        model, data = self._physics
        data.qpos = self._start
        for name in pose.keys() & self._joints.keys():
            data.qpos[model.jnt_qposadr[self._joints[name]]] = pose[name]
        Image.fromarray(self._painter.draw(camera)).save(file := io.BytesIO(), "JPEG", quality=88)
        return file.getvalue()


@contextlib.contextmanager
def _opened(spec: EnvSpec) -> Iterator[_Studio]:
    opengl.choose()
    with contextlib.closing(makers.build(replace(spec.recipe, wrappers=()), None)) as env:
        env.reset(seed=0)
        physics = Physics.of(env)
        assert physics is not None
        yield _Studio(physics)


class Stills:
    """Safe to call from any thread. Its process begins with the first call."""

    def __init__(self, spec: EnvSpec) -> None:
        self._spec, self._lock = spec, threading.Lock()
        self._helper: Helper[_Studio] | None = None

    def _call(self, method: Callable[..., Answer], *arguments: Any) -> Answer:
        with self._lock:
            if not (self._helper and self._helper.is_alive()):
                self._helper = Helper("stills", "The process that draws poses", _opened, self._spec)
            helper = self._helper
        return helper.call(method, *arguments, silence=self._spec.recipe.hang_timeout)

    def facts(self) -> tuple[list[Joint], Angles]:
        """The joints that a pose can move, and the side that the scene is seen from by default."""
        return self._call(_Studio.facts)

    def jpeg(self, camera: str | None, pose: Mapping[str, float]) -> bytes:
        return self._call(_Studio.jpeg, camera, pose)

    def close(self) -> None:
        if self._helper:
            self._helper.close()
