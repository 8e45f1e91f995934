"""What a suite may tell about its environments. These defaults serve any other environment."""

import importlib
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec as Registration

from rlhp.core.errors import UsageError
from rlhp.core.spec import Recipe
from rlhp.envs.mujoco import view
from rlhp.envs.mujoco.physics import Physics
from rlhp.runtime.machine import muted_stderr

Env = gym.Env[Any, Any]

USUAL_FPS = 30
# The classes whose `step` leaves rewards and real ends as they are.
_KEEP_THE_TASK = (
    *("Wrapper", "ObservationWrapper", "ActionWrapper", "TimeLimit", "OrderEnforcing", "PassiveEnvChecker"),
    *("FrameStackObservation", "TimeAwareObservation", "RecordEpisodeStatistics", "Monitor"),
)
VIEW_KWARGS = {"camera_name", "camera_id", "default_camera_config"}


class Ending(NamedTuple):
    """Of an episode's last step."""

    reward: float
    terminated: bool
    info: dict[str, Any]


def layers_of(env: Any) -> list[Any]:
    """From its outermost wrapper to the bare environment, which may be a vector one."""
    return [env, *layers_of(env.env)] if isinstance(env, gym.Wrapper | gym.vector.VectorWrapper) else [env]


def time_limit(env: Env) -> int | None:
    return env.get_wrapper_attr("_max_episode_steps") if env.has_wrapper_attr("_max_episode_steps") else None


class Redrawn(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Its picture is `draw(env)`."""

    def __init__(self, env: Env, draw: Callable[[Any], Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, draw=draw)
        super().__init__(env)
        self._draw = draw

    def render(self) -> Any:
        return self._draw(self.env)


def install_extra(extra: str) -> str:
    return (
        f"the {extra} extra. In rlhp's folder, run: pip install '.[{extra}]' "
        f"(with uv: uv sync --inexact --extra {extra})"
    )


class Suite:
    """package: whose classes its environments are, or derive from.

    ids: a pattern for those that need no module before them. modules: must be installed; the last registers them.
    install: what to do if they are not. mujoco_side: its MuJoCo scenes are drawn this large, if not at their own size.
    """

    package: ClassVar[str] = ""
    ids: ClassVar[str | None] = None
    modules: ClassVar[tuple[str, ...]] = ()
    install: ClassVar[str] = ""
    mujoco_side: ClassVar[int | None] = None

    def load(self) -> None:
        with muted_stderr():
            importlib.import_module(self.modules[-1])

    def make(self, registration: Registration, kwargs: dict[str, Any]) -> Env:
        return gym.make(registration, **{"disable_env_checker": True, **kwargs})

    def fps(self, env: Env) -> float:
        return float(env.metadata.get("render_fps") or USUAL_FPS)

    def episode_steps(self, env: Env) -> int | None:
        """The limit at which it ends episodes by itself."""
        return None

    def succeeded(self, env: Env, ending: Ending) -> bool | None:
        """By the task's own measure, for one whose `info` does not tell. None where the task has no such measure."""
        return None

    def judges(self, env: Env) -> bool:
        """Whether `succeeded` holds. A subclass may be another task, and a wrapper may end or pay it otherwise."""
        *wrappers, bare = layers_of(env)
        steps = [type(wrapper).step for wrapper in wrappers if not type(wrapper).step.__module__.startswith("rlhp.")]
        keeps_the_task = all(step.__qualname__.removesuffix(".step") in _KEEP_THE_TASK for step in steps)
        return keeps_the_task and bool(self.package) and type(bare).__module__.startswith(self.package)

    def observation_names(self, env: Env) -> list[str]:
        """Of each observed number, or none."""
        return []

    def action_names(self, env: Env) -> list[str]:
        """Of each continuous action, or none."""
        physics = Physics.of(env)
        return physics.actuator_names() if physics else []

    def free_camera(self, env: Env) -> dict[str, Any] | None:
        """Where MuJoCo's free camera shows the task better than the model's own do."""
        return None

    def lacks_a_view(self, env: Env, recipe: Recipe) -> bool:
        """Whether it is a MuJoCo scene of the user's own, with no word on how to draw it."""
        return False

    def shown(self, env: Env, recipe: Recipe) -> Env:
        """Set up to draw what a labeller needs to see."""
        physics, renderer = Physics.of(env), getattr(env.unwrapped, "mujoco_renderer", None)
        if physics is None or renderer is None:
            return env
        side = recipe.clip_size or (None if {"width", "height"} & recipe.kwargs.keys() else self.mujoco_side)
        if side:
            size = renderer.width, renderer.height
            renderer.width, renderer.height = (round(length * side / max(size)) for length in size)
        view.fit_buffer(physics.model, (renderer.width, renderer.height))
        if recipe.camera is not None:
            renderer.camera_id = self.camera_index(env, recipe.camera)
        elif renderer.camera_id == view.FREE_CAMERA and not VIEW_KWARGS & recipe.kwargs.keys():
            if free := self.free_camera(env):
                renderer.default_cam_config = free
            elif (following := view.following_camera(physics.model)) is not None:
                renderer.camera_id = following
        return view.View(env, renderer.camera_id)

    def camera_index(self, env: Env, camera: str) -> int:
        if (physics := Physics.of(env)) is None or not any(
            hasattr(env.unwrapped, name) for name in ("mujoco_renderer", "facts")
        ):
            raise UsageError("--camera chooses among a MuJoCo model's, and this environment has none. Leave it out.")
        return view.camera_index(physics.model, camera)
