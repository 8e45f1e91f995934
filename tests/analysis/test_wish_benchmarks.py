import tomllib

import numpy as np
import pytest

from benchmarks import gait, own_wishes, vague_wishes
from rlhp.config.run import EnvSettings
from rlhp.envs.describing import describe
from rlhp.envs.make import make_env
from rlhp.terms.evaluation import Evaluator
from rlhp.terms.parsing import parse
from rlhp.terms.signals import Signals
from tests.support.runs import ROOT

WISHES = own_wishes.WISHES | vague_wishes.WISHES


@pytest.mark.parametrize("body", ["Hopper", "Walker2d"])
def test_a_gait_pays_the_terms_of_its_file(body):
    name, wrapper = f"{body}-v5", 'benchmarks.gait:Gait={"seed": 3}'
    spec = describe(EnvSettings.from_flat({"env": name, "wrapper": [wrapper]}))
    env, signals, rng = make_env(spec), Signals(spec), np.random.default_rng(0)
    observation, fell, rows = env.reset(seed=0)[0], False, []
    while not fell:
        action = rng.uniform(-1, 1, env.action_space.shape).astype(np.float32)
        outcome, reward, fell, *_ = env.step(action)
        rows.append((observation, action, outcome, fell, reward))
        observation = outcome
    *steps, rewards = (np.array(column)[:, None] for column in zip(*rows, strict=True))

    terms = tomllib.loads((ROOT / "benchmarks" / "terms" / f"{body.lower()}.toml").read_text())["term"]
    values = Evaluator(signals.steps(*steps), spec.fps).stacked([parse(t["formula"], signals.by_name) for t in terms])
    assert [term["name"] for term in terms] == list(gait.WEIGHT_RANGES)
    np.testing.assert_allclose(np.tensordot(gait.weights(3), values, 1), rewards, atol=1e-5)


@pytest.mark.parametrize("name", WISHES)
def test_no_constant_action_grants_a_wish(name):
    random, best = (own_wishes.mean_return(WISHES[name], at_random, episodes=4) for at_random in (True, False))
    env = WISHES[name]()
    env.action_space.seed(0)
    for action in (env.action_space.sample() for _ in range(4)):
        total = 0
        for seed in range(4):
            env.reset(seed=seed)
            total += sum(env.step(action)[1] for _ in range(own_wishes.EPISODE_STEPS))
        assert total / 4 < (random + best) / 2 < best
