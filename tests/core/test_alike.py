"""Observations are compared, and standardised, alike in any units."""

import numpy as np
import pytest

from rlhp.core.alike import alike
from rlhp.core.spaces import Observations
from rlhp.networks.moments import InputMoments
from tests.support.units import Dock, units

DRAWS = [(seed, dtype) for seed in range(20) for dtype in ("float32", "float64")]


def played(seed=0, **sensors):
    env, rng = Dock(**sensors), np.random.default_rng(seed)
    layout = Observations(env.observation_space)
    seen = [env.reset(seed=seed)[0]] + [env.step(rng.normal(size=2) - env.place)[0] for _ in range(300)]
    return layout, layout.encode(seen)


def standardised(**sensors):
    layout, seen = played(**sensors)
    moments = InputMoments(layout)
    for batch in np.array_split(seen, 3):
        moments.observe(batch)
    return moments.prepare(seen)


def test_networks_see_the_same_inputs_whatever_each_numbers_scale_and_shift():
    plain = standardised()
    for draw in DRAWS:
        np.testing.assert_allclose(standardised(**units(*draw)), plain, atol=0.05, err_msg=str(draw))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_small_slip_in_any_number_shows_and_rounding_does_not(dtype):
    for seed in range(10):
        sensors = units(seed, dtype)
        _, seen = played(**sensors, fault="inf", period=50)
        assert alike(seen, np.where(np.isinf(seen), seen, np.nextafter(seen, np.inf)))
        for slip in np.diag(sensors["scales"])[:3]:
            assert not alike(seen, seen + 0.3 * slip)
