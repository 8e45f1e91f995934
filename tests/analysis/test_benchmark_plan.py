import signal
import subprocess
from dataclasses import replace

import pytest

from rlhp.analysis.benchmark import definition
from rlhp.analysis.benchmark.absent import absent_envs, planned_elsewhere
from rlhp.analysis.benchmark.folder import BenchmarkFolder
from rlhp.analysis.benchmark.plan import Run, plan, shard
from rlhp.analysis.benchmark.provenance import Provenance
from rlhp.analysis.benchmark.worker import Worker
from rlhp.core.errors import UsageError
from tests.support.parts import settings_for
from tests.support.runs import ROOT, wait_for


def planned(tmp_path, text, warn=pytest.fail):
    path = tmp_path / "b.toml"
    path.write_text(text)
    return plan(definition.read(path), warn)


def names(runs, kind):
    return {run.name for run in runs if run.kind == kind}


GRID = 'envs = ["Pendulum-v1", "CartPole-v1"]\nseeds = 3\nteacher = ["oracle", "mistake"]\nn-prefs = [10, 20]\n'


def test_every_combination_runs_and_shares_its_controls(tmp_path):
    runs = planned(tmp_path, GRID + "mistake_rate = 0.2")
    assert [len(names(runs, kind)) for kind in ("preferences", "true_reward", "random")] == [24, 6, 6]
    assert {run.seed for run in runs} == {0, 1, 2}
    by_name = {run.name: run for run in runs}
    for run in runs:
        assert all((by_name[name].env, by_name[name].seed) == (run.env, run.seed) for name in run.controls.values())


def test_a_changed_setting_renames_just_the_runs_that_it_reaches(tmp_path):
    before = planned(tmp_path, GRID)
    for line, kept in {
        "n_draws = 48": 3,
        "n_draws = 5": 2,
        "gamma = 0.9": 1,
        "eval_episodes = 7": 0,
        "reset_options = {}": 0,
    }.items():
        after = planned(tmp_path, GRID + line)
        kinds = ("random", "true_reward", "preferences")
        assert [names(before, kind) == names(after, kind) for kind in kinds] == [True] * kept + [False] * (3 - kept)
        assert not any(names(before, kind) & names(after, kind) for kind in kinds[kept:])


def test_a_published_figure_goes_with_its_grid_and_renames_nothing(tmp_path):
    text = 'env = "Pendulum-v1"\n[[grid]]\nn_prefs = 10\n{}\n[[grid]]\nn_prefs = 20'
    runs = planned(tmp_path, text.format("published = -150"))
    assert [run.published for run in runs if run.kind == "preferences"] == ["-150", ""]
    assert names(runs, "preferences") == names(planned(tmp_path, text.format("")), "preferences")
    with pytest.raises(UsageError, match="one number or text"):
        planned(tmp_path, text.format("published = [1, 2]"))


def test_controls_can_be_left_out_and_added_later_to_the_same_runs(tmp_path):
    runs = planned(tmp_path, GRID + "controls = false")
    assert {run.name for run in runs} == names(planned(tmp_path, GRID), "preferences")
    assert not any(run.controls for run in runs)
    with pytest.raises(UsageError, match="true or false"):
        planned(tmp_path, GRID + 'controls = "no"')


def test_an_absent_suite_is_left_out_with_a_warning_and_keeps_its_place_in_the_report(tmp_path):
    arm, warnings = "Meta-World/door-open-v3", []
    (tmp_path / "b.toml").write_text(f'envs = ["Pendulum-v1", "{arm}"]')
    both = definition.read(tmp_path / "b.toml")
    assert absent_envs(both, warnings.append) == [arm]
    assert len(warnings) == 1 and arm in warnings[0] and "robotics" in warnings[0]
    assert absent_envs(both[1:], pytest.fail) == []
    with pytest.raises(UsageError, match="robotics"):
        plan(both[1:], pytest.fail)

    folder, code = BenchmarkFolder(tmp_path), Provenance().of({}, ())
    runs = [Run(env, "random", {"env": env}, made_from=code) for env in ("Pendulum-v1", arm)]
    assert planned_elsewhere(folder, "b", [arm]) == []
    folder.store_plan("b", runs)
    assert (planned_elsewhere(folder, "b", [arm]), planned_elsewhere(folder, "another", [arm])) == (runs[1:], [])
    folder.store_plan("b", [replace(run, made_from=code | {"rlhp": "another"}) for run in runs])
    assert planned_elsewhere(folder, "b", [arm]) == []


def test_a_setting_that_undoes_a_suites_own_reaches_the_runs(tmp_path):
    runs = planned(tmp_path, 'env = "dm_control/cheetah-run-v0"\naction_repeat = 1')
    assert [run.settings["action_repeat"] for run in runs] == [1, 1, 1]


def test_grids_add_up_and_the_same_run_is_planned_once(tmp_path):
    text = 'env = "Pendulum-v1"\nseed = 7\n[[grid]]\n[[grid]]\nn_preds = [3, 4]\n[[grid]]\nquery = "entropy"'
    runs = [run for run in planned(tmp_path, text) if run.kind == "preferences"]
    assert [str(run).split(", ")[3:] for run in runs] == [
        ["seed 7"],
        ["n_preds=4", "seed 7"],
        ["query=entropy", "seed 7"],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GRID + "n_pred = [1, 2]", "line 5: there is no setting 'n_pred'. Did you mean n_preds?"),
        (GRID + "[[grid]]\nlr = 0.1\n[[grid]]\nlr = [0.1, -1]", "line 8: lr cannot be '-1'"),
        (GRID + "query = []", "line 5: query has no values"),
        (GRID + "seed = 1", "seed is set twice"),
        (GRID + 'log_dir = "x"', "--out decides"),
        (GRID + "[grid]\nlr = 0.1", "double brackets"),
        (GRID + 'teachers = ["oracle"]', "there is no setting 'teachers'. Did you mean teacher?"),
        ("seeds = 2", "names no environment"),
        ('env = "Pendulm-v1"', "Did you mean Pendulum-v1"),
        ('env = "Pendulum-v1"\nseeds = 1000000000', "List fewer"),
    ],
)
def test_a_slip_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(UsageError) as error:
        planned(tmp_path, text)
    assert message in str(error.value)


def test_a_setting_that_reaches_no_run_is_named(tmp_path):
    warnings = []
    planned(tmp_path, GRID + "myopic_gamma = [0.5, 0.6]", warnings.append)
    assert warnings == ["myopic_gamma is ignored, because --teacher is not myopic."]


@pytest.mark.parametrize("first", [0, 1])
def test_shards_share_out_every_run_once(tmp_path, first):
    runs = planned(tmp_path, GRID)
    parts = [shard(runs, f"{index}/5") for index in range(first, first + 5)]
    assert sorted(run.name for part in parts for run in part) == sorted(run.name for run in runs)
    assert {len(part) for part in parts} == {7, 8}
    for wrong in ("6/5", "0/0", "2", "a/b"):
        with pytest.raises(UsageError, match="write I/N"):
            shard(runs, wrong)


def test_the_papers_settings():
    atari, _ = settings_for("PongNoFrameskip-v4", preset="paper")
    assert (atari.learner.algo, atari.acting.n_envs, atari.acting.steps_per_update, atari.learner.network.encoder) == (
        "a2c",
        16,
        5,
        "nature_cnn",
    )
    assert (atari.labels.initial, atari.reward.n_initial_epochs, atari.reward.network.dropout, atari.reward.std) == (
        500,
        200,
        0.5,
        0.05,
    )
    hopper, spec = settings_for("Hopper-v5", preset="paper")
    assert (hopper.learner.gamma, hopper.learner.gae_lambda, hopper.reward.network.kind, hopper.labels.initial) == (
        0.995,
        0.97,
        "mlp",
        175,
    )
    assert hopper.labels.segment_length / spec.fps == pytest.approx(1.5, abs=0.01)
    assert hopper.acting.train_episode_steps is None and spec.recipe.kwargs == {"terminate_when_unhealthy": False}


def test_a_slurm_array_of_some_parts_asks_for_those_of_the_whole(tmp_path):
    (tmp_path / "rlhp").write_text('#!/bin/sh\necho "$@"')
    (tmp_path / "rlhp").chmod(0o755)
    variables = {"PATH": f"{tmp_path}:/usr/bin:/bin", "SLURM_ARRAY_TASK_ID": "5", "SLURM_ARRAY_TASK_COUNT": "2"}
    said = subprocess.check_output(["bash", ROOT / "examples" / "benchmark.sbatch", "a", "b"], env=variables, text=True)
    assert said.split()[-2:] == ["--shard", "5/8"]


@pytest.mark.parametrize(("number", "was_ended"), [(signal.SIGSEGV, False), (signal.SIGKILL, True)])
def test_a_crash_is_told_from_a_lost_node(number, was_ended, tmp_path):
    """Only the second makes Ray try a run again."""
    worker = Worker("any")
    worker._process._popen.send_signal(number)
    worker.begin(planned(tmp_path, 'env = "Pendulum-v1"')[0], tmp_path / "run")
    assert wait_for(worker.poll, "its death")["was_ended"] == was_ended


def test_runs_with_actors_leave_lockstep_and_share_the_controls_of_those_without(tmp_path):
    runs = planned(tmp_path, 'env = "Pendulum-v1"\nn_actors = [0, 2]')
    assert {(run.settings.get("n_actors"), run.settings["lockstep"]) for run in runs if run.kind != "random"} == {
        (None, True),
        (0, True),
        (2, False),
    }
    with pytest.raises(UsageError, match="--lockstep repeats"):
        planned(tmp_path, 'env = "Pendulum-v1"\nn_actors = 2\nlockstep = true')
