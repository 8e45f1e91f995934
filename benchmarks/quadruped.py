"""Three behaviours for Gymnasium's ant.xml: a sentence, a script that labels and errs, and a test of an episode.

A model wrote the terms in benchmarks/answers, from what `rlhp suggest` printed for each sentence.
"""

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

import rlhp
from rlhp.envs.robot import Robot

ANT = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets" / "ant.xml"
EPISODES = 20
_SETTLING_STEPS = 20  # it starts in the air
_NOISE, _SLIPS = 0.08, 0.05  # of the script, whose marks go from about 0 to 1; and its share of random answers

Signals = dict[str, np.ndarray]


class Behaviour(NamedTuple):
    """mark: how the script likes each step. passes: whether an episode does it."""

    words: str
    mark: Callable[[Signals], np.ndarray]
    passes: Callable[[Signals], Any]


def _is_up(s: Signals) -> np.ndarray:
    return np.asarray((s["torso_upright"] > 0.7) & (s["torso_contact"] == 0))


def _speed(s: Signals) -> np.ndarray:
    return np.asarray(np.hypot(s["torso_x_speed"], s["torso_y_speed"]))


def _away(s: Signals) -> np.ndarray:
    return np.asarray(np.hypot(s["torso_x"], s["torso_y"]))


BEHAVIOURS = {
    "turn": Behaviour(
        "Turn on the spot, to the left, and keep turning.",
        lambda s: _is_up(s) * (0.3 + 0.7 * (s["torso_turn_speed"] / 2).clip(-1, 1)) - 0.2 * _away(s).clip(max=2),
        lambda s: _is_up(s).mean() > 0.9 and s["torso_turn_speed"].mean() > 1 and _away(s).max() < 1,
    ),
    "lift": Behaviour(
        "Stand still on three legs, and hold the front left leg well up off the ground.",
        lambda s: (
            _is_up(s) * (0.3 + 0.7 * ((s["ankle_1_link_tip_z"] - 0.08) / 0.3).clip(0, 1)) - 0.4 * np.tanh(_speed(s))
        ),
        lambda s: (_is_up(s) & (s["ankle_1_link_tip_z"] > 0.25)).mean() > 0.9 and _speed(s).mean() < 0.2,
    ),
    "back": Behaviour(
        "Walk backwards, with the body low but off the ground.",
        lambda s: (
            _is_up(s) * (0.3 + 0.7 * (-s["torso_forward_speed"]).clip(-1, 1)) - 2 * (s["torso_z"] - 0.4).clip(0, 0.3)
        ),
        lambda s: _is_up(s).mean() > 0.9 and s["torso_forward_speed"].mean() < -0.5 and s["torso_z"].mean() < 0.46,
    ),
}


@functools.cache
def _names() -> list[str]:
    return list(Robot.from_file(str(ANT), {})().get_wrapper_attr("observation_names"))


def _signals(observations: Any) -> Signals:
    return dict(zip(_names(), np.transpose(observations), strict=True))


def _judge(name: str, left: Any, right: Any) -> str:
    rng = np.random.default_rng(zlib.crc32(left.observations.tobytes() + right.observations.tobytes()))
    marks = [BEHAVIOURS[name].mark(_signals(one.observations)).mean() for one in (left, right)]
    gap = rng.normal(0, 1) if rng.random() < _SLIPS else marks[0] - marks[1] + rng.normal(0, _NOISE)
    return "equal" if abs(gap) < _NOISE / 4 else "left" if gap > 0 else "right"


turn, lift, back = (functools.partial(_judge, name) for name in BEHAVIOURS)


def episodes(folder: Path) -> list[Signals]:
    run, found = rlhp.load(folder), []
    env, agent = run.make_env(), run.agent()
    for seed in range(EPISODES):
        (observation, info), seen, is_over = env.reset(seed=10**6 + seed), [], False
        agent.reset()
        while not is_over:
            observation, _, _, is_over, info = env.step(agent(observation, info=info))
            seen.append(observation)
        found.append(_signals(seen[_SETTLING_STEPS:]))
    return found


def score(name: str, folder: Path) -> float:
    """The share of episodes that pass."""
    return float(np.mean([bool(BEHAVIOURS[name].passes(one)) for one in episodes(folder)]))
