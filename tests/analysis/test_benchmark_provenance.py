"""A result is reused only while all that made it is unchanged."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from rlhp.analysis.benchmark import definition
from rlhp.analysis.benchmark.folder import BenchmarkFolder
from rlhp.analysis.benchmark.local import LocalCores
from rlhp.analysis.benchmark.plan import plan
from tests.support.datasets import collected, gliding
from tests.support.runs import ROOT, here, rlhp
from tests.support.stored import STORED
from tests.support.toys import GLIDE

ALL, TRAINED, TAUGHT = {"random", "true_reward", "preferences"}, {"true_reward", "preferences"}, {"preferences"}
PROJECT = {
    "yard.py": 'import gymnasium as gym\ngym.register("Yard-v0", "garden.swing:Swing", max_episode_steps=20)',
    "garden/__init__.py": "",
    "garden/swing.py": """
from pathlib import Path
from gymnasium.envs.classic_control import PendulumEnv
from . import rope
import store_bought

class Swing(PendulumEnv):
    def __init__(self, render_mode=None, layout=None):
        super().__init__(render_mode, g=float(Path(__file__).with_name("gravity.txt").read_text()))
        with open("diary.txt", "a") as diary:
            diary.write("made")

    def close(self):
        from garden.loose.knots import bowline
""",
    "garden/rope.py": "",
    "garden/loose/knots.py": "bowline = 1",
    "garden/gravity.txt": "10",
    "garden/unused.py": "",
    "padding.py": "def padded(env, stuffing):\n    return env",
    "critic.py": "import importlib\ndef judge(left, right):\n    return importlib.import_module('taste').ANSWER",
    "taste.py": "ANSWER = 'left'",
    "pusher.py": "def push(seen):\n    return [0.0]",
    "layouts/first.json": "{}",
    "feathers.txt": "",
    "wind.txt": "",
    "notes.txt": "",
    "site/store_bought/__init__.py": "",
    "site/store_bought-1.0.dist-info/METADATA": "Name: store-bought\nRequires-Dist: spare_part>=1\nVersion: 1.0",
    "site/store_bought-1.0.dist-info/top_level.txt": "store_bought",
    "site/spare_part-1.0.dist-info/METADATA": "Name: spare-part\nVersion: 1.0",
    "site/scipy-1.0.dist-info/METADATA": "Name: scipy\nVersion: 1.0",
    "site/bystander-1.0.dist-info/METADATA": "Name: bystander\nVersion: 1.0",
    "study.toml": """
env = "yard:Yard-v0"
env_kwargs = { layout = "layouts" }
wrapper = 'padding:padded={"stuffing": "feathers.txt"}'
reset_options = { wind = "wind.txt" }
teacher = "critic:judge"
start_policy = "pusher:push"
load_prefs_dir = "earlier"
""",
}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name, text in PROJECT.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    shutil.copytree(STORED / "format_1_pendulum", folder / "earlier")
    return folder


@pytest.fixture
def project(written, monkeypatch):
    monkeypatch.chdir(written)
    monkeypatch.setattr(sys, "path", [str(written / "site"), *sys.path])
    return written


def planned(path):
    return plan(definition.read(Path(path)), lambda text: None)


def renamed_by_editing(path, study="study.toml"):
    """The kinds of run that get another name. A digit more leaves each of these files valid."""
    before, original = planned(study), path.read_bytes()
    path.write_bytes(original + b"1")
    try:
        after = planned(study)
    finally:
        path.write_bytes(original)
    return {old.kind for old, new in zip(before, after, strict=True) if old.name != new.name}


@pytest.mark.parametrize(
    ("file", "kinds"),
    [
        *((name, ALL) for name in ("garden/__init__.py", "garden/rope.py", "garden/loose/knots.py")),
        *((name, ALL) for name in ("garden/gravity.txt", "layouts/first.json", "feathers.txt", "wind.txt")),
        *((f"site/{name}-1.0.dist-info/METADATA", ALL) for name in ("store_bought", "spare_part", "scipy")),
        ("earlier/preferences.db", TAUGHT),
        *((name, set()) for name in ("garden/unused.py", "notes.txt", "earlier/summary.json")),
        ("site/bystander-1.0.dist-info/METADATA", set()),
    ],
)
def test_an_edit_renames_just_the_runs_that_it_reaches(project, file, kinds):
    assert renamed_by_editing(project / file) == kinds


@pytest.mark.parametrize(
    ("module", "kinds"),
    [
        ("yard", ALL),
        ("garden/swing", ALL),
        ("padding", ALL),
        ("pusher", TRAINED),
        ("critic", TAUGHT),
        ("taste", TAUGHT),
    ],
)
def test_so_does_an_edit_of_the_code_that_settings_name(project, module, kinds):
    path = project / f"{module}.py"
    path.write_text(f"{path.read_text()}\nrevision = 1")
    assert renamed_by_editing(path) == kinds


def test_a_data_set_counts_by_its_content(tmp_path, monkeypatch):
    folder = collected(tmp_path, "glides-v0", gliding(0), episodes=2)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    (tmp_path / "b.toml").write_text(f'env = "{GLIDE}"\ndataset = ["glides-v0", "{folder}"]\ncontrols = false')
    before = planned(tmp_path / "b.toml")
    shutil.rmtree(folder)
    collected(tmp_path, "glides-v0", gliding(1), episodes=2)
    assert len({run.name for run in before + planned(tmp_path / "b.toml")}) == 4


def test_the_command_says_what_changed_and_takes_the_old_results_when_that_is_undone(project, tmp_path):
    folder, runs, taste = BenchmarkFolder(tmp_path), planned("study.toml"), (project / "taste.py").read_text()
    folder.store_plan("study", runs)
    for run in runs:
        folder.store_result(run, {"status": "finished"})
    (project / "taste.py").write_text("ANSWER = 'right'")
    said = here("benchmark", "study.toml", "--out", tmp_path, "--dry_run")
    assert "2 done, 1 to do" in said and "because of changes to the module taste." in said

    ((run, result),) = LocalCores([run for run in runs if run.kind == "preferences"], folder, 1).poll()
    assert result["status"] == "failed" and "the module taste changed during the benchmark" in result["error"]
    assert not folder.run_path(run).exists()

    (project / "taste.py").write_text(taste)
    assert here("benchmark", "study.toml", "--out", tmp_path, "--dry_run").endswith("3 done, 0 to do.\n")


@pytest.mark.slow
def test_results_follow_rlhps_source_and_not_its_place(tmp_path):
    (study := tmp_path / "b.toml").write_text('env = "Pendulum-v1"')
    folder = BenchmarkFolder(tmp_path / "out")
    for run in planned(study):
        folder.store_result(run, {"status": "finished"})
    shutil.copytree(ROOT / "rlhp", tmp_path / "rlhp")
    words, script = ["benchmark", study, "--out", folder.path, "--dry_run"], shutil.copy(ROOT / "run.py", tmp_path)
    assert "3 done, 0 to do" in rlhp(*words, script=script)
    with (tmp_path / "rlhp" / "reward" / "loss.py").open("a") as source:
        source.write("SMOOTHING = 0.1\n")
    assert "0 done, 3 to do" in rlhp(*words, script=script)


def test_a_plan_that_was_stored_without_fingerprints_opens_and_is_of_another_rlhp(tmp_path):
    (study := tmp_path / "b.toml").write_text('env = "Pendulum-v1"')
    BenchmarkFolder(tmp_path).store_plan("b", planned(study))
    stored = json.loads((tmp_path / "benchmark.json").read_text())
    for run in stored["runs"]:
        del run["made_from"]
    (tmp_path / "benchmark.json").write_text(json.dumps(stored | {"format_version": 1}))
    assert "because of changes to rlhp." in here("benchmark", study, "--out", tmp_path, "--dry_run")
