"""One robot, as a Gymnasium environment."""

import copy
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np

from rlhp.core.signals import SCENE
from rlhp.core.spec import RobotFacts
from rlhp.envs.mujoco.bodies import walker
from rlhp.envs.robot.completion import ADDED
from rlhp.envs.robot.simulator import STATE, Simulator, compiled


class RobotEnv(gym.Env[np.ndarray, np.ndarray]):
    """Its reward is 0. A step that blows up changes nothing, and truncates the episode. `Framed` draws it."""

    def __init__(self, archive: bytes, options: Mapping[str, Any], render_mode: str | None) -> None:
        model, scene = compiled(archive, options.get("timestep"))
        self._simulator = simulator = Simulator(copy.copy(model), scene, options)  # a wrapper may change its model
        self.model, self.data, self.render_mode = simulator.model, simulator.datas[0], render_mode
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / simulator.seconds, 6)}
        self.observation_names = [scene.names[i] for i in scene.observed]
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, scene.observed.shape, np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (model.nu,), np.float32)
        self.controls = simulator.controls
        self._signals = np.zeros(len(scene.names))

    @property
    def facts(self) -> RobotFacts:
        model, text = self.model, mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_TEXT, ADDED)
        added = b"" if text < 0 else bytes(model.text_data)[model.text_adr[text] :][: model.text_size[text] - 1]
        return RobotFacts(walker(model) is not None, added.decode())

    def _observed(self) -> np.ndarray:
        return self._signals[self._simulator.scene.observed].astype(np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._signals = self._simulator.first(self.np_random)[1]
        return self._observed(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        simulator, before = self._simulator, self._simulator.state()
        _, (signals,), (is_sound,) = simulator.step(before[None], np.asarray(action)[None])
        if is_sound:
            self._signals = signals
        else:
            mujoco.mj_setState(self.model, self.data, before, STATE)
        info = {SCENE: dict(zip(simulator.scene.names, self._signals.tolist(), strict=True))}
        return self._observed(), 0.0, False, not is_sound, info
