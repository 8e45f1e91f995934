import json

import numpy as np
import pytest
from scipy.stats import spearmanr

import rlhp
from rlhp.analysis import reports
from rlhp.analysis.audit import findings, page, truth, verdict
from rlhp.analysis.audit.stillness import stillness
from rlhp.core.labels import is_disputed, opposite
from rlhp.core.segments import Segment
from tests.support.parts import QUICK_LINE, spec_of
from tests.support.runs import here, metrics
from tests.support.toys import LINE

pytestmark = pytest.mark.slow

PENDULUM = {"env": "Pendulum-v1", "lockstep": True, "video": False, "eval_episodes": 1, "teacher": "oracle"}


def examined(run):
    with run._stored.folder.open_database() as database:
        return findings.examine(run._stored, database)


def test_epic_ignores_scale_and_shaping_and_sees_a_changed_sign():
    rng = np.random.default_rng(0)
    states, actions = rng.normal(size=(500, 1)), rng.integers(2, size=500)
    steps = states, actions, states + actions[:, None] - 0.5
    draws = rng.integers(500, size=(64, 2))

    def plain(s, a, outcome):
        return outcome[:, 0]

    def shaped(s, a, outcome):
        return 3 * outcome[:, 0] + 20 * (0.9 * outcome[:, 0] ** 2 - s[:, 0] ** 2) + 7

    def canonical(reward, model=None):
        return reward(*steps) + truth.shaping(model or reward, steps, 0.9, draws)

    assert truth.epic_distance(plain(*steps), shaped(*steps)) > 0.5
    assert truth.epic_distance(canonical(plain), canonical(shaped)) == pytest.approx(0, abs=1e-6)
    assert truth.epic_distance(canonical(plain), -canonical(shaped)) == pytest.approx(1)
    fitted = truth.stand_in(spec_of(LINE), steps, shaped(*steps), rng)
    assert truth.epic_distance(canonical(plain), canonical(shaped, fitted)) < 0.15


def test_a_sound_reward_is_trusted_once_a_person_says_so_and_flipped_labels_are_disputed(tmp_path, capsys):
    run = rlhp.train(n_prefs=200, million_timesteps=0.06, log_dir=tmp_path, **PENDULUM)
    assert "warning" not in capsys.readouterr().err
    found = json.loads(here("audit", tmp_path, "--json"))
    assert found["outcome"] == "supported" and not found["trusted"]
    assert found["true_reward"]["step_correlation"] > 0.9 > 0.25 > found["true_reward"]["epic_distance"]
    assert all(measure["passed"] is not False for measure in found["measures"])
    for accepted, source, outcome in (
        (True, "model", "supported"),
        (False, "human", "distrusted"),
        (True, "human", "trusted"),
    ):
        with run._stored.folder.open_database() as database:
            database.add_verdict(accepted, "North", source, None, 0)
            assert verdict.audit(run._stored, database).verdict.outcome == outcome
    stages, logged = run._stored.folder.stages.scores().stages, dict(metrics(tmp_path)["policy/true_return_mean"])
    assert spearmanr([stage.gain for stage in stages], [logged[stage.steps] for stage in stages])[0] > 0.7
    untrained = json.loads(here("evaluate", tmp_path, "--json", "--random"))["mean"]
    assert logged[0] == pytest.approx(untrained, rel=0.4)  # of whole episodes, though training's are cut
    assert found["accuracy_over_time"][-1][0] == 200 and sum(band[2] for band in found["calibration"]) == 180

    flipped = range(5, 200, 10)
    with run._stored.folder.open_database() as database:
        for label_id in flipped:
            database.correct(label_id, opposite(database.label(label_id).choice))
    found = examined(run)[0]
    assert sum(dispute.id in flipped for dispute in found.disputed) >= 10
    judged = verdict.judge(found)
    assert not judged.trusted and "20 of the labels changed" in judged.verdict and judged.action == "resume"


def test_labels_only_at_the_start_bring_a_live_warning_and_distrust(tmp_path, capsys):
    run = rlhp.train(n_prefs=6, n_initial_prefs=6, million_timesteps=0.03, log_dir=tmp_path, **PENDULUM)
    assert "resume it with a larger --n_prefs" in capsys.readouterr().err
    judged = verdict.judge(examined(run)[0])
    assert not judged.trusted and judged.more_labels_would_help


def test_noise_is_distrusted_and_a_labellers_name_stays_text(tmp_path):
    run = rlhp.train(LINE, teacher="mistake", mistake_rate=0.5, log_dir=tmp_path, **QUICK_LINE | {"n_prefs": 150})
    with run._stored.folder.open_database() as database:
        database._rows("UPDATE labels SET labeller = '<script>'")
        audit = verdict.audit(run._stored, database)
        html = page.write(run._stored, database, reports.audit_report(run._stored, database, audit)).decode()
    assert audit.verdict.outcome == "distrusted" and not audit.verdict.more_labels_would_help
    assert audit.findings.progress.trend == "unsure" and sum(measure.passed is False for measure in audit.measures) >= 2
    assert all(is_disputed(dispute.choice, dispute.p_left) for dispute in audit.findings.disputed)
    assert "&lt;script&gt;" in html and "<script>" not in html


def test_an_agent_that_has_frozen_is_named(tmp_path):
    long = {"max_episode_steps": 200}  # for most of which it rests at the wall
    rlhp.train(LINE, env_kwargs=long, teacher="oracle", log_dir=tmp_path, **QUICK_LINE)
    found = json.loads(here("audit", tmp_path, "--json"))
    assert "The agent has frozen" in found["verdict"] and not found["trusted"]


def test_stillness_goes_by_each_numbers_own_motion():
    def clips(size):
        return [Segment(np.outer(np.arange(5) % 2, [1e6 * size, 1e-6 * size, 0]), np.zeros(4), 4)] * 3

    assert stillness(clips(0.001) + clips(0.2), clips(1)) == 0.5
