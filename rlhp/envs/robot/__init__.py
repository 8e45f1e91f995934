"""An environment from a robot's model file alone. Only this module can be imported without MuJoCo."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium as gym

from rlhp.core.errors import UsageError
from rlhp.envs.suites.base import Env, install_extra

_EPISODE_SECONDS = 10
_OPTIONS = "base", "control_seconds", "timestep", "max_episode_steps"


@dataclass(frozen=True)
class Robot:
    """A factory of environments. archive: a zip file of the completed model, with all that it needs."""

    archive: bytes = field(repr=False)

    @classmethod
    def from_file(cls, path: str, options: dict[str, Any]) -> "Robot":
        """options: --env_kwargs."""
        for name, value in options.items():
            if name not in _OPTIONS:
                raise UsageError(f"--env_kwargs: a robot's file takes {', '.join(_OPTIONS)}, and not {name}.")
            if name == "base" and value not in ("fixed", "free"):
                raise UsageError(f'--env_kwargs: base is "fixed" or "free", and not {value!r:.60}.')
            if name != "base" and not (type(value) in (int, float) and 1e-6 <= value <= 1e6):
                raise UsageError(f"--env_kwargs: {name} is a number above 0, and not {value!r:.60}.")
        try:
            import mujoco
        except ImportError:
            raise UsageError(f"{path} needs {install_extra('mujoco')}") from None
        if not hasattr(mujoco.mjtSensor, "mjSENS_CONTACT"):
            raise UsageError(
                f"{path} needs a later MuJoCo than {mujoco.__version__}. Use an install without `robotics`."
            )
        from rlhp.envs.robot.files import archived
        from rlhp.envs.robot.simulator import check_stable

        archive = archived(Path(path).expanduser(), options.get("base"))
        check_stable(path, archive, options)
        return cls(archive)

    def __call__(self, render_mode: str | None = None, **options: Any) -> Env:
        from rlhp.envs.robot.env import RobotEnv

        env = RobotEnv(self.archive, options, render_mode)
        usual = _EPISODE_SECONDS * env.metadata["render_fps"]
        return gym.wrappers.TimeLimit(env, max(1, round(options.get("max_episode_steps", usual))))
