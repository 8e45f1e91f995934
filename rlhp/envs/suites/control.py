"""DeepMind Control, through Shimmy."""

import contextlib
import math
import warnings
from typing import Any

from rlhp.core.spec import Recipe
from rlhp.envs.mujoco import view
from rlhp.envs.mujoco.physics import Physics
from rlhp.envs.suites.base import Env, Registration, Suite, install_extra
from rlhp.runtime.machine import muted_stderr

# Each model's first camera shows its task, except where it has one of these.
_FROM_THE_SIDE = ("side", "y", "walker/side")


class DeepMindControl(Suite):
    package = "shimmy.dm_control_compatibility"
    ids = "dm_control/.+"
    modules = ("dm_control", "shimmy")
    install = install_extra("dm_control") + ". On Python 3.13, only uv can install it."

    def load(self) -> None:
        """dm_control would turn on every deprecation warning. Without labmaze, Shimmy would print a remark."""
        with warnings.catch_warnings(), contextlib.redirect_stdout(None):
            super().load()

    def make(self, registration: Registration, kwargs: dict[str, Any]) -> Env:
        with muted_stderr():  # MuJoCo's remarks on the suite's models
            return super().make(registration, kwargs)

    def fps(self, env: Env) -> float:
        """Shimmy's own figure is the step's length in milliseconds."""
        return float(1 / env.get_wrapper_attr("dt"))

    def episode_steps(self, env: Env) -> int | None:
        inner: Any = env.unwrapped
        steps = getattr(inner, "_step_limit", None) or getattr(inner, "_time_limit", math.inf) / inner.dt
        return math.ceil(round(steps, 3)) if math.isfinite(steps) else None

    def camera_index(self, env: Env, camera: str) -> int:
        return view.camera_index(_model(env), camera)

    def shown(self, env: Env, recipe: Recipe) -> Env:
        names, side, options = view.camera_names(_model(env)), recipe.clip_size, env.get_wrapper_attr("render_kwargs")
        usual = next((name for name in _FROM_THE_SIDE if name in names), 0 if names else view.FREE_CAMERA)
        camera = self.camera_index(env, recipe.camera or str(options.get("camera_id", usual)))
        size = [side or options.get(name, view.SIDE) for name in ("width", "height")]
        view.fit_buffer(_model(env), size)
        env.set_wrapper_attr("render_kwargs", options | {"camera_id": camera, "width": size[0], "height": size[1]})
        return view.View(env, camera)


def _model(env: Env) -> Any:
    physics = Physics.of(env)
    assert physics is not None
    return physics.model
