import pytest

from rlhp.config.modes import Mode
from rlhp.config.settings import FLAT, Settings


def test_a_flat_name_leads_to_its_owners_section_and_back():
    settings = Settings.from_flat({"algo": "ppo", "ppo_clip": 0.3, "n_preds": 5, "env": "A-v0"})
    assert (settings.learner.clip, settings.reward.network.members, settings.env.id) == (0.3, 5, "A-v0")
    assert settings.flat().keys() == FLAT.keys()
    assert Settings.from_flat(settings.flat()) == settings
    assert settings.learner.flat().items() >= {"ppo_epochs": 10, "ppo_minibatches": 10, "ppo_clip": 0.3}.items()


def test_a_kind_is_given_only_its_own_settings_and_the_others_are_checked_and_kept():
    settings = Settings.from_flat({"algo": "sac", "ppo_clip": 0.3, "mistake_rate": 0.4})
    assert not hasattr(settings.learner, "clip") and not hasattr(settings.learner, "gae_lambda")
    assert settings.unused["ppo_clip"] == 0.3 and "sac_tau" not in settings.unused
    assert settings.with_flat(teacher="mistake").teacher.mistake_rate == 0.4
    with pytest.raises(ValueError, match="ppo_clip"):
        settings.with_flat(ppo_clip=-1)


def test_a_mode_turns_off_the_switches_that_it_has_no_use_for_and_keeps_what_was_asked():
    asked = Settings.from_flat({"teacher": "mistake", "mistake_rate": 0.4, "task_reward_weight": 2, "n_actors": 3})
    pretraining = asked.for_mode(Mode.PRETRAIN).with_flat(seed=1)
    assert (pretraining.teacher.name, pretraining.learner.task_reward_weight) == (None, 0)
    assert not pretraining.acting.has_actors and asked.for_mode(Mode.ORIGINAL_REWARDS).acting.has_actors
    assert pretraining.flat() == asked.flat() | {"seed": 1}
    assert pretraining.instructions == asked.instructions
