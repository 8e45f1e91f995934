"""The exported Python file pays what rlhp pays, for any formula and every kind of space."""

import ast
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from rlhp.config.settings import Settings
from rlhp.core.errors import UsageError
from rlhp.core.signals import named_in
from rlhp.core.spaces import Encoding
from rlhp.core.spec import Names
from rlhp.exchange import python_file
from rlhp.reward.model.fit import Fit, Term
from rlhp.runs.stored.reward_function import new_ensemble
from rlhp.terms.formula import call
from rlhp.terms.parsing import parse_stored
from tests.support.formulas import formulas, is_steady, term_reward
from tests.support.layouts import ACTS, SEES, spec_of

pytestmark = pytest.mark.filterwarnings("error")

GAMMA = 0.9
INFOS = [*({"a": {"b": value}} for value in (2, np.float32([-0.5]), np.nan, "1", [1, [2]], True)), {"a": 1}, None]


def exported(model):
    namespace = {}
    exec(python_file.of_reward(model, GAMMA), namespace)
    return namespace["Reward"]()


def assert_agrees(model, seen, done):
    """Over an episode that really ends, and over the same one after a reset. seen, done: lists, with one more seen."""
    spec, steps = model.spec, len(done)
    infos, ends = [INFOS[t % len(INFOS)] for t in range(steps)], np.arange(steps) == steps - 1
    observations, actions = spec.observations.encode(seen)[:, None], spec.actions.encode(done)[:, None]
    named = {"a.b": np.array([[named_in(info or {}, ["a.b"])["a.b"]] for info in infos])}
    arrays = observations[:-1], actions, observations[1:], ends[:, None]
    memory, _ = model.memory.along(model.signals.steps(*arrays, named))
    expected = model.rewards(*arrays, memory, named)[:, 0] + ends * GAMMA * model.absorbing_reward / (1 - GAMMA)

    reward = exported(model)
    for _ in range(2):
        paid = [reward(*step) for step in zip(seen, done, seen[1:], infos, ends, strict=False)]
        np.testing.assert_allclose(paid, expected, rtol=1e-6, atol=1e-5)
        reward.reset()
    return expected


@settings(max_examples=150)
@given(formulas(numbers=(0, 1, -1, 2, 0.5, -2.25, 1e299)).filter(is_steady))
def test_any_formula_pays_the_same(formula):
    rng = np.random.default_rng(0)
    seen = rng.choice(np.float32([-1.5, -1, 0, 0, 0.25, 1, 2, np.inf]), (9, 4))
    model = term_reward(spec_of("unbounded", "box"), [formula], bounds=(-30.3, 20.123456789))
    assert_agrees(model, list(seen), list(rng.choice(np.float32([-3, 0, 1, 10.5]), (8, 2))))


@pytest.mark.parametrize(
    ("sees", "acts"),
    [
        ("matrix", "matrix"),
        ("integers", "integers"),
        ("scalar", "unbounded"),
        ("discrete", "discrete"),
        ("multi_discrete", "multi_binary"),
        ("multi_binary", "multi_discrete"),
        ("dict", "mixed"),
        ("tuple", "box"),
    ],
)
@pytest.mark.parametrize("encoding", [Encoding(), Encoding(words=True, wide=True)], ids=["narrow", "wide"])
def test_every_signal_of_every_kind_of_space_is_read(sees, acts, encoding):
    spec = spec_of(sees, acts)
    spec = replace(spec, observations=spec.observations.encoded_as(encoding))
    SEES[sees].seed(0)
    ACTS[acts].seed(0)
    seen, done = [SEES[sees].sample() for _ in range(9)], [ACTS[acts].sample() for _ in range(8)]
    signals = term_reward(spec, []).signals
    terms = [call("sin", signal * 3) for signal in (*signals.observed, *signals.acted)]
    assert assert_agrees(term_reward(spec, terms), seen, done).std() > 0.1


def test_it_is_short_and_names_and_text_stay_text():
    spec, name = spec_of("unbounded", "box"), 'it\'s "near"\nprint(1)\r\\ {x} é'
    names = Names(("Green x", "größe", "number", "x"), ("before", "now"))
    model = term_reward(replace(spec, names=names, recipe=replace(spec.recipe, id=name)), [])
    texts = ["ever(obs[0] > 0.9) * obs[1]", "obs[2] - prev(obs[2]) + action[0] * action[1] + info.a.b"]
    model.take(Fit([Term(parse_stored(text), 1 / 3, 0, 1, -2, 2, name=name) for text in texts]))
    text = python_file.of_reward(model, GAMMA).decode()

    assert "0.3333333 * cut(memory.ever(0, number(now.green_x > 0.9)) * now.signal, -2.0, 2.0)," in text
    assert text.count(repr(name)[1:-1]) == 3 and text.count("\n") < 110
    nodes = list(ast.walk(ast.parse(text)))
    assert "print" not in {node.id for node in nodes if isinstance(node, ast.Name)}
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports == ["from types import SimpleNamespace", "import numpy as np"]
    rng = np.random.default_rng(0)
    assert_agrees(model, list(rng.normal(size=(9, 4)).astype(np.float32)), list(np.ones((8, 2), np.float32)))


def test_a_network_is_refused():
    network = new_ensemble(spec_of("vector", "box"), Settings().with_flat(reward_network="mlp"))
    with pytest.raises(UsageError, match=r"a network, mlp, and only a sum of terms.*\.onnx"):
        python_file.of_reward(network, GAMMA)
