"""Small Minari data sets."""

import warnings

import gymnasium as gym
import minari
import numpy as np
import pytest
from minari.data_collector import EpisodeBuffer

from tests.support.toys import GLIDE


def _episode(env, act, seed):
    seen, frames, rows, ends = [env.reset(seed=seed)[0]], [env.render()], [], [False]
    while not any(ends):
        observation, reward, *ends, _ = env.step(action := act(seen[-1]))
        seen.append(observation)
        frames.append(env.render())
        rows.append((action, reward, *ends))
    names = "actions", "rewards", "terminations", "truncations"
    columns = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
    infos = {"picture": np.array(frames), "place": np.array(seen)[:, 0]} if env.render_mode else None
    return EpisodeBuffer(seed=seed, observations=np.array(seen), infos=infos, **columns)


def collected(root, name, act, env=GLIDE, episodes=6, **arguments):
    """Its folder. act: from an observation to an action. With a `render_mode`, the infos have the frames."""
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setenv("MINARI_DATASETS_PATH", str(root))
        made = gym.make(env, **arguments)
        minari.create_dataset_from_buffers(name, [_episode(made, act, seed) for seed in range(episodes)], made)
    return root / name


def gliding(speed, deviation=1.0):
    rng = np.random.default_rng(0)
    return lambda seen: np.float32([np.clip(rng.normal(speed, deviation), -3, 3)])
