"""A learner, a reward network and a teacher each plug in as one new file and one line in a table."""

import json
import shutil

from rlhp.storage import checkpoints
from tests.support.runs import ROOT, labels, metrics, rlhp, summary
from tests.support.toys import LINE

PLUGINS = {  # by table: the file, where it goes, and its line
    "LEARNERS": ("learner.py", "policy/habit.py", '"habit": Kind("rlhp.policy.habit:HabitLearner")'),
    "REWARD_NETWORKS": (
        "reward_net.py",
        "reward/networks/linear.py",
        '"linear": Kind("rlhp.reward.networks.linear:LinearNet")',
    ),
    "TEACHERS": (
        "teacher.py",
        "preferences/teachers/contrary.py",
        '"contrary": Kind("rlhp.preferences.teachers.contrary:contrary")',
    ),
}


def test_toys_of_each_kind_learn_together_and_their_run_reopens(tmp_path):
    package, folder = shutil.copytree(ROOT / "rlhp", tmp_path / "rlhp"), tmp_path / "run"
    script, tables = shutil.copy(ROOT / "run.py", tmp_path), package / "config" / "kinds.py"
    for table, (source, destination, line) in PLUGINS.items():
        shutil.copy(ROOT / "tests" / "support" / "plugins" / source, package / destination)
        tables.write_text(tables.read_text().replace(f"\n{table} = {{\n", f"\n{table} = {{\n    {line},\n"))

    toys = ["--algo", "habit", "--reward_network", "linear", "--teacher", "contrary"]
    sizes = ["--million_timesteps", 0.016, "--n_prefs", 40, "--n_rounds", 3, "--segment_length", 10]
    rlhp("train", LINE, *toys, *sizes, "--reward_l2", 0.01, "--log_dir", folder, script=script)
    assert summary(folder)["true_return"] < -20
    assert "policy/share_that_rose" in metrics(folder)
    assert {label.labeller for label in labels(folder)} == {"contrary"}
    assert "model/member0/linear.dense1/kernel" in checkpoints.read(folder / "reward_predictor_checkpoints/last").arrays

    assert json.loads(rlhp("evaluate", folder, "--json", script=script))["mean"] == summary(folder)["true_return"]
    rlhp("resume", folder, "--n_prefs", 44, script=script)
    assert summary(folder)["labels"] == 44 and summary(folder)["true_return"] < -20
