"""The statistics that inputs are standardised by: in any units, and with wild, rare, late or no changes."""

import copy

import numpy as np
import pytest
from gymnasium import spaces

from rlhp.core.spaces import Observations
from rlhp.networks.moments import LIMIT, InputMoments

BATCHES, ROWS = 30, 400


def fitted(readings, dtype=np.float32):
    """readings: [batch, row, number]."""
    moments = InputMoments(Observations(spaces.Box(-np.inf, np.inf, readings.shape[2:], dtype)))
    for batch in readings.astype(dtype):
        moments.observe(batch)
    return moments


def read(moments, *values):
    return moments.prepare(np.array(values)[:, None])[:, 0]


def noise(numbers=1):
    return np.random.default_rng(0).normal(size=(BATCHES, ROWS, numbers))


def test_plain_readings_give_their_mean_and_deviation():
    readings = noise(3) * [1, 2, 3] + np.arange(BATCHES)[:, None, None] / 10
    moments, whole = fitted(readings), readings.reshape(-1, 3)
    np.testing.assert_allclose([moments.mean, moments.std], [whole.mean(0), whole.std(0)], rtol=1e-6)


@pytest.mark.parametrize("scale", [1e-30, 1e-9, 1e-5, 1e9, 1e30])
def test_units_change_nothing(scale):
    readings = noise(2) + np.array([0, 50])
    readings[3, 7] = 1e4
    ours, theirs = fitted(readings), fitted(readings * scale)
    np.testing.assert_allclose(theirs.prepare(readings[3] * scale), ours.prepare(readings[3]), atol=1e-4)


@pytest.mark.parametrize("wild", [9999, -1e30, np.inf, np.finfo(np.float32).max])
@pytest.mark.parametrize(
    "where",
    [np.s_[0, 0], np.s_[0, :16], np.s_[9, 5], np.s_[:, ::25], np.s_[20]],
    ids=["very_first", "first_step", "once", "again_and_again", "a_whole_batch"],
)
def test_wild_readings_lie_at_the_limit_and_move_nothing(wild, where):
    readings = noise()
    readings[where] = wild
    np.testing.assert_allclose(read(fitted(readings), -1, 1, wild), [-1, 1, np.sign(wild) * LIMIT], atol=0.05)


def test_a_glitch_in_a_smooth_number_lies_just_beyond_the_other_readings():
    readings = np.sin(np.arange(BATCHES * ROWS) / 10).reshape(BATCHES, ROWS, 1)
    readings[0, 5] = 9999
    highest, wild = read(fitted(readings), 1, 9999)
    assert highest == pytest.approx(2**0.5, rel=0.02) and highest < wild < 2 * highest


def test_a_number_that_is_mostly_infinite_keeps_its_finite_readings_apart():
    readings = noise() + 500
    readings[:3], readings[:, 40:] = np.inf, np.inf
    *usual, beyond = read(fitted(readings), 499, 501, np.inf)
    assert usual == pytest.approx([-1, 1], abs=0.1) and beyond > 3


@pytest.mark.parametrize("glitch", [None, 0, 2, 20])
@pytest.mark.parametrize("size", [1e-9, 1, 1e9])
def test_a_rare_flag_stands_out(size, glitch):
    readings = np.zeros((BATCHES, ROWS, 1))
    readings[5::3, 17] = size
    if glitch is not None:
        readings[glitch, 3] = 9999 * size
    off, on = read(fitted(readings), 0, size)
    assert abs(off) < 0.1 and on > 5


def test_rare_forces_keep_their_sizes_though_the_first_was_a_light_touch():
    readings = np.zeros((BATCHES, ROWS, 1))
    readings[1, 9], readings[2:, ::20] = 0.01, np.abs(noise()[2:, ::20]) * 500
    light, hard = read(fitted(readings), 200, 600)
    assert 1 < light < hard - 2 < LIMIT - 2


@pytest.mark.parametrize("value", [0, 1e-9, 9.81, 1e9])
def test_a_number_that_is_constant_but_for_rounding_reads_nothing(value):
    readings = np.full((BATCHES, ROWS, 1), value, np.float32)
    readings[:, ::3] += np.spacing(np.float32(value)) * bool(value)
    np.testing.assert_allclose(read(fitted(readings), *readings[0, :2, 0], np.inf), [0, 0, LIMIT], atol=1e-6)


@pytest.mark.parametrize("jitter", [0, 1e-12])
def test_a_number_that_first_moves_late_gets_its_scale(jitter):
    readings = noise() * np.where(np.arange(BATCHES) < 20, jitter, 1)[:, None, None]
    assert 1 < read(fitted(readings), 1)[0] < 3


def test_a_copy_keeps_its_statistics_and_a_loaded_one_goes_on_alike():
    readings = noise(2)
    readings[10:, :, 1] *= 1000
    moments, loaded = fitted(readings[:10]), fitted(readings[:0])
    snapshot, before = copy.copy(moments), copy.deepcopy(moments.arrays())
    loaded.load(copy.deepcopy(before))
    for batch in readings[10:]:
        moments.observe(batch)
        loaded.observe(batch)
    np.testing.assert_equal(snapshot.arrays(), before)
    np.testing.assert_equal(loaded.arrays(), moments.arrays())
