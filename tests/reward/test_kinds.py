"""Each kind of reward network learns with no other flag."""

import pytest

from rlhp.config.reward import REWARD_NETWORKS
from rlhp.reward.training.round import TrainingRound, adjusted_l2
from tests.support.parts import job_in, settings_for
from tests.support.toys import LINE

pytestmark = pytest.mark.slow

VECTORS, PICTURES = {"env": "Pendulum-v1"}, {"env": LINE, "observe": "render"}
CASES = {f"{name} on vectors": (name, VECTORS) for name, kind in REWARD_NETWORKS.items() if kind.vectors}
CASES |= {f"{name} on pictures": (name, PICTURES) for name, kind in REWARD_NETWORKS.items() if kind.pictures}


@pytest.mark.parametrize(("kind", "where"), CASES.values(), ids=CASES)
def test_it_learns(rig, kind, where):
    run = rig(segments=80, reward_network=kind, n_preds=1, **where)  # each member learns by itself
    run.label(40)
    run.tell()
    assert run.correlations().min() > 0.85 and not run.warnings
    assert (
        run.logged("loss")[-1] < 0.6
    )  # a network that its penalty has silenced stays at log 2, and may still correlate


def test_a_kind_has_the_same_rates_wherever_it_is_named(tmp_path, rig):
    def rates(settings):
        return settings.reward.learning_rate, settings.reward.l2

    def of(env, **values):
        return rates(settings_for(env, **values)[0])

    assert of("Pendulum-v1", reward_network="mlp") == of("MovingDotNoFrameskip-v0", reward_network="mlp")
    assert of("Pendulum-v1", preset="paper", reward_network="mlp") == (1e-3, 1e-4)

    earlier = rig(segments=8, reward_network="mlp", n_initial_epochs=1)
    earlier.label(4)
    earlier.tell()
    earlier.component.save()
    loads = {"load_reward_predictor_ckpt_dir": earlier.job.folder.path, "n_prefs": 0}
    with job_in(tmp_path / "later", env=LINE, **loads) as job:
        assert rates(job.settings) == of(LINE, reward_network="mlp") != of(LINE)


def test_an_overfitted_network_gets_a_stronger_penalty_whatever_it_started_from(rig, monkeypatch):
    monkeypatch.setattr(TrainingRound, "_loss", lambda self, held_out: 0.4 if held_out else 0.2)
    run = rig(reward_network="mlp", n_preds=1, adaptive_l2=True, reward_l2=8, segments=80)
    run.label(40)
    run.tell()
    assert run.logged("l2") == [8 * 1.5**3]  # it is adjusted three times
    assert adjusted_l2(0, 0.2, 0.4) > 0
