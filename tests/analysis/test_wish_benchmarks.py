import tomllib
from pathlib import Path

import numpy as np
import pytest

from benchmarks import gait, own_wishes, wishes
from benchmarks.scoring import Measured, Scored, table
from rlhp.config.run import EnvSettings
from rlhp.envs.describing import describe
from rlhp.envs.make import make_env
from rlhp.terms.evaluation import Evaluator
from rlhp.terms.parsing import parse
from rlhp.terms.signals import Signals


@pytest.mark.parametrize("body", wishes.BODIES)
def test_a_gait_pays_the_terms_of_its_file(body):
    name, _, wrapper = wishes.environment(body, seed=3)
    spec = describe(EnvSettings.from_flat({"env": name, "wrapper": [wrapper]}))
    env, signals, rng = make_env(spec), Signals(spec), np.random.default_rng(0)
    observation, fell, rows = env.reset(seed=0)[0], False, []
    while not fell:
        action = rng.uniform(-1, 1, env.action_space.shape).astype(np.float32)
        outcome, reward, fell, *_ = env.step(action)
        rows.append((observation, action, outcome, fell, reward))
        observation = outcome
    *steps, rewards = (np.array(column)[:, None] for column in zip(*rows, strict=True))

    terms = tomllib.loads((wishes.TERMS / f"{body.lower()}.toml").read_text())["term"]
    values = Evaluator(signals.steps(*steps), spec.fps).stacked([parse(t["formula"], signals.by_name) for t in terms])
    assert [term["name"] for term in terms] == list(gait.WEIGHT_RANGES)
    np.testing.assert_allclose(np.tensordot(gait.weights(3), values, 1), rewards, atol=1e-5)


@pytest.mark.parametrize("name", wishes.OWN)
def test_no_constant_action_grants_a_wish(name):
    random, best = (own_wishes.mean_return(wishes.OWN[name], at_random, episodes=4) for at_random in (True, False))
    env = wishes.OWN[name]()
    env.action_space.seed(0)
    for action in (env.action_space.sample() for _ in range(4)):
        total = 0
        for seed in range(4):
            env.reset(seed=seed)
            total += sum(env.step(action)[1] for _ in range(own_wishes.EPISODE_STEPS))
        assert total / 4 < (random + best) / 2 < best


def test_a_failed_run_counts_against_its_task():
    def results(*scores):
        return [score and Scored(Measured(Path(), 0, 10, 20), score) for score in scores]

    text = table({"A": results(0.8, 0.9, 1.0, 0.9, 0.4), "B": results(0.9, 0.9, 0.9, None, None)}, success=0.8)
    assert "| A | 0.80 0.90 1.00 0.90 0.40 | 0.80 | 0.40 | 4 of 5 at 0.8 | 10 | 20 |" in text
    assert "| B | 0.90 0.90 0.90 failed failed | 0.90 | 0.90 | 3 of 5 at 0.8 |" in text
    assert text.endswith("1 of 2 succeed on at least 4 seeds in 5.")
