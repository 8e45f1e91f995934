"""Parts of a run, made in the test's own process."""

import numpy as np

from rlhp.config.modes import Mode
from rlhp.config.run import EnvSettings
from rlhp.core.segments import Capture, Recording, Segment
from rlhp.core.transitions import Transitions
from rlhp.envs.acting import random_policy
from rlhp.envs.describing import describe
from rlhp.envs.make import make_batch
from rlhp.envs.recorder import play
from rlhp.runs.setup.new import new_run
from rlhp.runs.setup.settings import resolve
from rlhp.storage.settings_file import Given


def given(**values):
    return {name: Given(value, f"--{name}") for name, value in values.items()}


def settings_for(env, **values):
    """(settings, spec)"""
    return resolve(given(env=env, **values))


def spec_of(env, kwargs=None, **values):
    """With no trial."""
    return describe(EnvSettings(env=env, env_kwargs=kwargs or {}, **values))


def job_in(folder, mode=Mode.PREFERENCES, **values):
    return new_run(mode, given(log_dir=folder, **values), [], lambda text: None)


def record(spec, count, length, seed=0, capture=Capture.REPLAY, n_envs=4):
    """Real segments of random play."""
    act, seeds = random_policy(spec, np.random.default_rng(seed)), range(100 * seed, 100 * seed + n_envs)
    return play(make_batch(spec, n_envs, 0, capture), spec, act, seeds, length, count)


def made_up(value, reward=0.0):
    """A one-step recording that `value` tells apart from others."""
    return Recording(Segment(np.float32([[value], [value]]), np.array([0]), 1), np.float32([reward]), None)


def counting(first, end):
    """A rollout of one environment with Pendulum's spaces, whose first observed number counts the steps."""
    seen = np.arange(first, end + 1, dtype=np.float32)[:, None, None] * np.float32([1, 0, 0])
    actions, flags = np.zeros((end - first, 1, 1), np.float32), np.zeros((end - first, 1), bool)
    return Transitions(seen[:-1], actions, actions, actions[..., 0], seen[1:], flags, flags, seen[-1], actions[..., :0])


def add_query(database, number, clip=b"clip", size=2):
    return database.add_query(*(database.add_segment(made_up(size * number + i), clip) for i in range(size)))


# Enough for Line, as arguments of rlhp.train.
QUICK_LINE = {"million_timesteps": 0.016, "steps_per_update": 50, "ppo_epochs": 4, "segment_length": 10}
QUICK_LINE |= {"n_prefs": 40, "n_rounds": 3, "initial_share": 0.4, "lockstep": True, "video": False}
