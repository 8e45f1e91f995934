"""The slots in which a policy is shown what its reward remembers."""

from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from rlhp.core.errors import RunError
from rlhp.core.segments import Capture
from rlhp.envs.make import make_batch
from rlhp.networks.backends import NUMPY
from rlhp.policy.acting.actor import Actor
from rlhp.policy.learners.interface import make_learner
from rlhp.policy.memory.policy_memory import PolicyMemory
from rlhp.policy.memory.recall import Recall, padded
from rlhp.policy.memory.relabelling import with_memory, without_memory
from rlhp.policy.memory.remembering import Remembering, as_learned
from rlhp.policy.memory.shown import Shown
from rlhp.policy.rewards.sources import RewardSource
from rlhp.runtime.component import finish
from rlhp.terms.parsing import parse_stored
from rlhp.terms.slots import Slots
from tests.support.layouts import SEES
from tests.support.parts import settings_for
from tests.support.toys import GLIDE

SETTINGS, SPEC = settings_for(GLIDE, algo="ppo", n_envs=4, steps_per_update=35, env_kwargs={"cliff": True})
EVER, LATER, SWING, SMOOTH = map(
    parse_stored, ["ever(obs[0] > 0.3)", "ever(obs[0] > 0.4)", "swing(obs[0], 0.5)", "smooth(action[0], 0.2)"]
)


def policy_with(slots):
    spec = as_learned(SPEC, slots.size)
    return Remembering(make_learner(spec, SETTINGS.learner, np.random.default_rng(0), 0, NUMPY).policy, SPEC, slots)


def test_a_memory_keeps_its_slots_and_one_with_other_numbers_inherits_them():
    first = Slots(5).holding([EVER, SWING])
    assert first.shown == {EVER: (0,), SWING: (1, 2, 3)}
    second = first.holding([SMOOTH, SWING, LATER])
    assert (second.shown, second.renewed(first)) == ({LATER: (0,), SWING: (1, 2, 3), SMOOTH: (4,)}, [4])
    assert Slots.stored(second.arrays()) == second
    assert not second.holding([]).shown
    with pytest.raises(RunError, match="no room"):
        second.holding([EVER, LATER, SWING, SMOOTH])


def test_a_memory_that_comes_into_use_in_mid_episode_is_as_if_it_had_always_been_there():
    def rollouts(*each):
        actor = Actor(SPEC, partial(make_batch, SPEC, 4, 0), SETTINGS.acting, 10, np.random.default_rng(0))
        actor.start(Capture.REPLAY)
        return [finish(actor.collect(policy_with(slots))).transitions for slots in each]

    slots = Slots(6).holding([EVER, SWING, SMOOTH])
    always, late = rollouts(slots, slots, slots), rollouts(Slots(6), Slots(6), slots)
    assert not late[1].observations[..., 1:].any()
    assert (np.ptp(always[2].observations, (0, 1))[:6] > 0).all()
    relabelled = with_memory([without_memory(one, 6) for one in late], Recall(SPEC, slots))
    for ours, expected in zip([late[2], *relabelled], [always[2], *always], strict=True):
        np.testing.assert_allclose(ours.observations, expected.observations, atol=1e-6)
        np.testing.assert_allclose(ours.outcomes, expected.outcomes, atol=1e-6)


@pytest.mark.parametrize("is_skilled", [False, True])
def test_a_new_event_changes_nothing_until_it_happens_and_then_leaves_a_learner_undecided(is_skilled):
    policy, rng, seen = policy_with(Slots(2)), np.random.default_rng(0), np.linspace(-1, 1, 9, dtype=np.float32)
    network, before = policy.inner, padded(seen[:, None], 2)
    network.observe_inputs(before)
    network.weights["actor.dense1/bias"] = rng.normal(0, 0.3, 64).astype(np.float32)
    network.weights["actor.dense3/kernel"] = 100 * network.weights["actor.dense3/kernel"]
    network.refresh()
    set_ways = policy.act(before, None).samples
    assert abs(set_ways[4]) > 0.1

    policy.slots = Slots(2).holding([EVER, SMOOTH])
    PolicyMemory(policy, RewardSource(), 0, pytest.fail).introduce(Slots(2), rng, is_skilled)
    network.observe_inputs(np.vstack([before + np.array(slots) for slots in ([0, 1, 5], [0, 0, 7])]))
    np.testing.assert_allclose(policy.act(before + np.float32([0, 0, 7]), None).samples, set_ways, atol=1e-5)
    after = policy.act(before + np.float32([0, 1, 7]), None).samples
    assert after[4] == pytest.approx(set_ways[4] * is_skilled, abs=0.01)


@pytest.mark.parametrize("name", ["vector", "matrix", "integers", "discrete", "dict", "tuple"])
def test_memory_is_added_to_observations_of_any_space_and_taken_off_again(name):
    bare, memory = SEES[name], np.arange(6.0).reshape(3, 2)
    shown, batch = Shown(bare, 2), batch_space(bare, 3).sample()
    each = [shown.joined(bare.sample(), row) for row in memory]
    assert all(observation in shown.space for observation in each)
    assert shown.joined(batch, memory) in batch_space(shown.space, 3)
    for given in (each, shown.joined(batch, memory)):
        np.testing.assert_array_equal(shown.split(given)[1], memory)
    assert shown.split(batch) == (batch, None)
    assert isinstance(bare, spaces.Dict) or shown.split(each[0])[0] in bare
