"""Environments that are costly, hang, or are no single Gymnasium environment."""

import signal
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

from tests.support.toys import Glide, Line


def named(kind):
    return f"{__name__}:{kind}"


class Costly(Glide):
    """Each step computes for `works` seconds, and sleeps for `waits`. It truncates by itself, at step 40."""

    def __init__(self, works=0.0, waits=0.0, render_mode=None):
        super().__init__(render_mode=render_mode)
        self._works, self._waits = works, waits

    def reset(self, **options):
        self._age = 0
        return super().reset(**options)

    def step(self, action):
        end, self._age = time.thread_time() + self._works, self._age + 1
        while time.thread_time() < end:
            pass
        if self._waits:
            time.sleep(self._waits)
        return *super().step(action)[:3], self._age == 40, {}


class Hanging(Line):
    """One of its calls never returns, once the file `trigger` exists. is_deaf: no signal breaks it off."""

    def __init__(self, call, trigger=".", is_deaf=False, render_mode=None):
        super().__init__(render_mode)
        self._call, self._since, self._is_deaf = call, Path(trigger), is_deaf
        self._may_hang("make")

    def _may_hang(self, call):
        if call == self._call and self._since.exists():
            if self._is_deaf:
                signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            threading.Event().wait()

    def reset(self, **options):
        self._may_hang("reset")
        return super().reset(**options)

    def step(self, action):
        self._may_hang("step")
        return super().step(action)

    def render(self):
        self._may_hang("render")
        return super().render()

    def close(self):
        self._may_hang("close")


class TwoAims(Line):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, np.array([reward, -1.0]), *rest


class Team:
    """With what PettingZoo's environments have."""

    possible_agents = ("red", "blue")

    def step(self, actions):
        raise AssertionError("it is refused before any step")


def batch_of_gymnasium():
    return gym.vector.SyncVectorEnv([Line])


def batch_of_stable_baselines():
    from stable_baselines3.common.vec_env import DummyVecEnv

    return DummyVecEnv([Line])


for kind in (Hanging, TwoAims, Team):
    gym.register(f"{kind.__name__}-v0", entry_point=kind, max_episode_steps=50)
