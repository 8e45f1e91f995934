"""An environment that no module registers, and data sets of it."""

import warnings

import gymnasium as gym
import minari
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from minari.data_collector import EpisodeBuffer


class Slider(gym.Env):
    """A knob that starts near `options["start"]`. With `sees`, it observes its picture."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    action_space = gym.spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, sees=False, repeats=True, render_mode=None):
        self.render_mode, self._sees, self._repeats = render_mode, sees, repeats
        self.observation_space = gym.spaces.Box(0, 255, (32, 40, 3), np.uint8) if sees else gym.spaces.Box(-9, 9, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rng = self.np_random if self._repeats else np.random.default_rng()
        self._x = (options["start"].item() if options else 0) + rng.uniform(-0.5, 0.5)
        return self._observation(), {}

    def step(self, action):
        self._x = float(np.clip(self._x + 0.3 * action[0], -9, 9))
        return self._observation(), self._x, False, False, {}

    def _observation(self):
        return self.render() if self._sees else np.float32([self._x])

    def render(self):
        frame = np.zeros((32, 40, 3), np.uint8)
        frame[12:20, int(19 + 2 * self._x) : int(21 + 2 * self._x), 0] = 255
        return frame


class Mirrored(gym.ActionWrapper):
    def action(self, action):
        return -action


class Geared(gym.ActionWrapper, gym.utils.RecordConstructorArgs):
    def __init__(self, env, ratio=1.0):
        gym.utils.RecordConstructorArgs.__init__(self, ratio=ratio)
        super().__init__(env)
        self._ratio = ratio

    def action(self, action):
        return self._ratio * action


class Secretive(gym.ActionWrapper):
    """It does not record its argument."""

    def __init__(self, env, ratio=1.0):
        super().__init__(env)
        self._ratio = ratio

    action = Geared.action


def halved(env):
    return gym.wrappers.TransformAction(env, lambda action: 0.5 * action, env.action_space)


def slider(steps=20, **kwargs):
    return gym.make(EnvSpec("Slider-v0", f"{__name__}:Slider", max_episode_steps=steps), **kwargs)


def _played(env, seed, options):
    seen, steps = [env.reset(seed=seed, options=options)[0]], []
    while not (steps and any(steps[-1][2:])):
        observation, *outcome, _ = env.step(action := env.action_space.sample())
        seen.append(observation)
        steps.append((action, *outcome))
    actions, rewards, terminations, truncations = map(np.array, zip(*steps, strict=True))
    return EpisodeBuffer(None, seed, options, np.array(seen), actions, rewards, terminations, truncations)


def recorded(root, name, env, options=lambda episode: None, episodes=3, **storage):
    """Its folder. The play is random."""
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setenv("MINARI_DATASETS_PATH", str(root))
        env.action_space.seed(0)
        buffers = [_played(env, 2**63 + episode, options(episode)) for episode in range(episodes)]
        minari.create_dataset_from_buffers(name, buffers, env, **storage)
    return root / name
