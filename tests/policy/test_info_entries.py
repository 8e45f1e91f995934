"""Wherever steps are paid or remembered, a term on an entry of `info` is the same as one on its observed twin."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest

from rlhp.core.episodes import RecordedEpisode
from rlhp.core.errors import UsageError
from rlhp.core.segments import Capture
from rlhp.core.transitions import side_by_side
from rlhp.envs.make import make_batch
from rlhp.policy.acting.actor import Actor
from rlhp.policy.acting.remote import PackedRollout
from rlhp.policy.acting.scouts import SCOUTS, Scouts
from rlhp.policy.evaluation.best_policy import BestPolicy
from rlhp.policy.evaluation.scoring import player
from rlhp.policy.evaluation.stages import StagePlan, StagePlayer
from rlhp.policy.learners.interface import Decision
from rlhp.policy.learners.replay import ReplayBuffer
from rlhp.policy.memory.recall import Recall
from rlhp.policy.memory.relabelling import with_memory, without_memory
from rlhp.policy.rewards.sources import EnsembleReward, RememberingReward
from rlhp.policy.starts.recorded_experience import as_transitions
from rlhp.reward.model.fit import Fit, Term
from rlhp.reward.model.term_reward import TermReward
from rlhp.runtime.component import finish
from rlhp.runtime.messages import Clearance, Weights
from rlhp.storage.experience import ExperienceFolder
from rlhp.storage.stages import StageFolder
from rlhp.terms.parsing import parse_stored
from rlhp.terms.slots import Slots
from tests.support.parts import settings_for
from tests.support.telling import TELLING

SETTINGS, _BARE = settings_for(TELLING, algo="ppo", n_envs=4, steps_per_update=35)
SPEC = replace(_BARE, info_keys=("far", "inner.twice"))
PLAIN, TWIN = "info.inner.twice", "2 * obs[0]"
REMEMBERING, ITS_TWIN = "since(info.far) + info.inner.twice", "since(obs[0] > 0.5) + 2 * obs[0]"


@dataclass
class Wandering:
    slots: Slots

    def act(self, observations, rng, masks=None):
        actions = np.float32(3 * np.sin(40 * observations[:, :1]))
        return Decision(actions, actions, np.zeros(len(actions)))


def reward_of(formula, slots=0):
    model = TermReward(SPEC, SETTINGS.reward, 10)
    model.take(Fit([Term(parse_stored(formula), 1, 1, 1)]))
    reward = (RememberingReward if slots else EnsembleReward)(model, False)
    reward.receive(Weights(1, model.arrays(), Clearance(0, 0, False)))
    reward.settle(Slots(slots))
    return reward


def actor_of(n_envs=4):
    acting = SETTINGS.acting.model_copy(update={"n_envs": n_envs})
    actor = Actor(SPEC, partial(make_batch, SPEC, n_envs, 0), acting, 10, np.random.default_rng(0))
    actor.start(Capture.REPLAY)
    return actor


def rollouts(*slots):
    actor = actor_of()
    return [finish(actor.collect(Wandering(own))) for own in slots]


def assert_same(one, other):
    assert np.ptp(other) > 0.01
    np.testing.assert_allclose(one, other, atol=1e-5)


def test_rollouts_hold_only_the_named_entries_and_are_paid_for_them_from_afar_and_in_a_replay_buffer():
    (rollout,) = rollouts(Slots())
    expected = reward_of(TWIN)(rollout.transitions)
    assert rollout.transitions.info.shape == (35, 4, 2)
    parts = PackedRollout.of(rollout, 0).opened().split(1)
    transitions = side_by_side([part.transitions for part in parts])
    assert_same(reward_of(PLAIN)(transitions), expected)
    (buffer := ReplayBuffer(SPEC, 1000)).add(transitions)
    assert_same(buffer.paid(reward_of(PLAIN), "reward"), expected)
    with pytest.raises(UsageError, match=r"reads info\.far.*must keep their `info`"):
        reward_of(PLAIN)(replace(transitions, info=None))


def test_a_memory_of_an_entry_catches_up_in_mid_episode_and_is_filled_into_saved_experience(tmp_path):
    reward, twin = reward_of(REMEMBERING, 2), reward_of(ITS_TWIN, 2)
    played, expected = ([r.transitions for r in rollouts(Slots(2), own.slots, own.slots)] for own in (reward, twin))
    folder = ExperienceFolder(tmp_path, 1000, len(SPEC.info_keys))
    for transitions in played:
        folder.add(without_memory(transitions, 2))
    folder.save(420)
    (saved,) = with_memory(list(folder.read(420, pytest.fail)), Recall(SPEC, reward.slots))
    for i in (1, 2):
        assert_same(played[i].observations, expected[i].observations)
        assert_same(reward(played[i]), twin(expected[i]))
        assert_same(reward(saved)[35 * i :][:35], twin(expected[i]))
    assert not list(ExperienceFolder(tmp_path, 1000, 3).read(420, pytest.fail))  # a resume has named one more


def test_recorded_episodes_are_paid_for_the_entries_that_they_have():
    seen = np.linspace(-1, 1, 9, dtype=np.float32)[:, None]
    episode = RecordedEpisode(seen, 0 * seen[1:], np.zeros(8), False, infos={"inner.twice": 2 * seen[1:, 0]})
    transitions = as_transitions([episode], SPEC, 2, 100)
    assert_same(reward_of(f"{PLAIN} + info.far")(transitions), reward_of(TWIN)(transitions))


def test_scouts_stages_and_the_choice_of_a_policy_are_judged_with_the_entries(tmp_path):
    policy = Wandering(Slots())
    scouts = Scouts(SPEC, actor_of(SCOUTS), 10, np.random.default_rng(0))
    finish(scouts.play(policy, reward_of(PLAIN), Capture.REPLAY))
    folder = StageFolder(tmp_path)
    stages = StagePlayer(SPEC, SETTINGS.acting, StagePlan(1, 3, 20, 50), folder, 0, 0, None)
    finish(stages.play(policy, 0, Capture.REPLAY))
    for segments in (scouts._episodes, folder.openings(0)):
        assert_same(*(reward_of(formula).plausible_returns(segments) for formula in (PLAIN, TWIN)))

    play = partial(BestPolicy(SPEC, None, 0.9, 0, 0, 0, False)._play, player(policy, SPEC, 0), make_batch(SPEC, 4, 0))
    assert_same(*(finish(play([0, 1, 2, 3], 60, reward_of(f, 2))).returns for f in (REMEMBERING, ITS_TWIN)))
