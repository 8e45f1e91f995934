"""The back ends agree, and those that train compile and take the steps that they should."""

from types import ModuleType
from typing import NamedTuple

import numpy as np
import pytest

from rlhp.networks.backends import NUMPY, jax, read, tensorflow
from rlhp.networks.optimisers import Adam

X = np.random.default_rng(0).normal(0, 3, (2, 7, 6, 3)).astype(np.float32)
OPERATIONS = {
    "leaky_relu": lambda xp, x: xp.leaky_relu(x, 0.1),
    "sigmoid": lambda xp, x: xp.sigmoid(50 * x),
    "softplus": lambda xp, x: xp.softplus(x),
    "log_softmax": lambda xp, x: xp.log_softmax(x),
    "rsqrt": lambda xp, x: xp.rsqrt(xp.abs(x)),
    "rint": lambda xp, x: xp.rint(xp.floor(x) / 2),
    "squared_norm": lambda xp, x: xp.squared_norm([x, x[0]]),
    "sum": lambda xp, x: xp.sum(x, (0, 2), keepdims=True) + xp.sum(x),
    "split_at": lambda xp, x: xp.concat(xp.split(x, [2, 3, 7], 1)[::-1], 1),
    "split_evenly": lambda xp, x: xp.stack(xp.split(x, 3, -2)),
    "convolution": lambda xp, x: xp.convolution(x, X[:, :2, :3], X[0, 0, 0], 2),
    "average_pool": lambda xp, x: xp.average_pool(x, (3, 2)),
    "crop": lambda xp, x: xp.crop(x, 1, 2, 4, 3),
    "bitcast": lambda xp, x: xp.bitcast(xp.bitcast(x, np.uint8)[::-1], np.float32),
    "segment_sum": lambda xp, x: xp.segment_sum(x[0], np.array([0, 3, 3, 1, 0, 0, 3]), 5),
}


DYNAMIC = {"flatnonzero", "unique_inverse", "segment_sum"}
on_those_that_train = pytest.mark.parametrize("xp", [tensorflow, jax], ids=["tensorflow", "jax"])


@on_those_that_train
def test_every_operation_of_numpy_is_there(xp):
    names = {name for name, value in vars(NUMPY).items() if not isinstance(value, ModuleType)}
    lacking = names - vars(xp).keys() - {"sliding_window_view"}  # which is only imported
    assert lacking == (set() if xp.HAS_DYNAMIC_SHAPES else DYNAMIC)


@on_those_that_train
def test_each_operation_means_what_it_does_in_numpy(xp):
    for name in OPERATIONS.keys() & vars(xp).keys() | {"split_at", "split_evenly"}:
        ours, theirs = OPERATIONS[name](NUMPY, X), np.asarray(OPERATIONS[name](xp, xp.asarray(X)))
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, strict=True, err_msg=name)


@on_those_that_train
def test_a_compiled_loop_sets_variables_and_keeps_float64(xp):
    held = xp.variables({"sum": np.float32(0)})

    def add(far, centre):
        def step(i, count):
            held["sum"] += xp.astype(far[i] - centre, np.float32)
            return count + 1

        return xp.loop(3, step, np.float32(0))

    assert float(xp.compile(add)(1e12 + np.arange(3.0), np.array(1e12))) == 3 and read(held) == {"sum": 3}


@on_those_that_train
def test_a_known_value_stands_in_and_passes_the_gradient_on(xp):
    def loss(weights):
        return xp.sum(value := xp.known(3 * weights["w"], xp.asarray(np.float32([5]))) ** 2), value

    gradients, value = xp.gradients(loss, {"w": xp.asarray(np.float32([1]))}, ["w"])
    assert (np.asarray(value), np.asarray(gradients["w"])) == (25, 30)


def test_a_function_is_traced_again_only_for_a_new_size_of_an_axis_that_does_not_vary():
    class Pair(NamedTuple):
        rows: np.ndarray
        shift: np.ndarray

    xp = tensorflow
    traced, total = [], xp.variables({"sum": np.float32(0)})

    def add(pair, gain):
        traced.append(pair.rows.shape.as_list())
        total["sum"] += gain * xp.sum(pair.rows + pair.shift)

    compiled = xp.compile(add, varying=(Pair(1, 0), 0))
    for rows, columns in ((1, 2), (5, 2), (1, 3)):
        compiled(Pair(np.ones((rows, columns), np.float32), np.ones(columns, np.float32)), 0.5)
    assert traced == [[None, 2], [None, 3]] and read(total) == {"sum": 15}


def descended(xp, start, gradient_of, steps=1, muon=(), **options):
    """The weights after so many steps, in which only `w` is trained; and the last gradient's norm."""
    weights = xp.variables({"w": np.float32(start), "frozen": np.float32(1)})
    adam = Adam(xp, weights, ["w"], muon)
    for _ in range(steps):
        slope = gradient_of(read(weights)["w"])
        _, norm = adam.minimise(lambda own, slope=slope: (xp.sum(own["w"] * slope) * own["frozen"], None), **options)
    return read(weights) | read(adam.state), float(norm)


@on_those_that_train
def test_adam_follows_its_formula(xp):
    w, first, second = np.array([1.0, -2.0]), 0, 0
    found, _ = descended(xp, w, lambda w: 2 * w, steps=5, rate=0.2, shares={"w": 0.5})
    for t in range(1, 6):
        first, second = 0.9 * first + 0.1 * 2 * w, 0.999 * second + 0.001 * (2 * w) ** 2
        w = w - 0.1 * first / (1 - 0.9**t) / np.sqrt(second / (1 - 0.999**t))
    np.testing.assert_allclose(found["w"], w, atol=1e-4)
    assert (found["frozen"], found["steps"]) == (1, 5)


@pytest.mark.parametrize(("max_norm", "used"), [(1.0, [0.6, 0.8]), (9.0, [3, 4])])
@on_those_that_train
def test_only_a_long_gradient_is_cut(xp, max_norm, used):
    found, norm = descended(xp, [0, 0], lambda w: np.float32([3, 4]), rate=0.1, max_norm=max_norm)
    assert norm == pytest.approx(5) and 10 * found["first/w"] == pytest.approx(used, rel=1e-5)


@pytest.mark.parametrize("shape", [(40, 6), (5, 9)])
@on_those_that_train
def test_muon_takes_a_step_of_about_one_size_in_every_direction(xp, shape):
    left, sizes, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    gradient = (left * np.geomspace(1, 0.01, len(sizes)) @ right).astype(np.float32)
    found, _ = descended(xp, np.zeros(shape), lambda w: gradient, muon=["w"], rate=1.0)
    steps = np.diag(left.T @ -found["w"] @ right.T)
    assert 0 < steps.max() < 2 * steps.min()
