import csv
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
import tomli_w

from examples.teach_from_videos import Client
from tests.support.runs import ROOT, TRAIN, labels, summary


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A script that runs the wheel's own files, over this environment's dependencies."""
    built, site = tmp_path_factory.mktemp("wheel"), tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", built], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(built.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert "rlhp = rlhp.cli:main" in next(site.glob("*.dist-info/entry_points.txt")).read_text()
    (site / "command.py").write_text(  # a script with no __main__ guard
        f"import rlhp.cli\nassert rlhp.cli.__file__.startswith({str(site)!r})\nrlhp.cli.main()"
    )
    return site / "command.py"


def test_the_wheel_benchmarks_the_examples_plugins_beside_the_defaults(installed, start, tmp_path):
    shutil.copy(ROOT / "examples" / "plugins.py", tmp_path)
    definition = tomllib.loads((ROOT / "examples" / "plugins.toml").read_text())
    small = {"seeds": 1, "n_prefs": 8, "test_mode": True, "stage_episodes": 0, "controls": False, "n_squares": 2}
    (tmp_path / "small.toml").write_text(tomli_w.dumps(definition | small))
    words = ["benchmark", "small.toml", "--out", "out", "--cores", 1]
    start(*words, script=installed, cwd=tmp_path, env={"PYTHONPATH": ""}).ends()

    with (tmp_path / "out" / "runs.csv").open(encoding="utf-8-sig") as file:
        assert {(row["reward_network"], row["query"], row["status"]) for row in csv.DictReader(file)} == {
            ("sparse", "information", "finished"),
            ("plugins:Quadratic", "information", "finished"),
            ("sparse", "plugins:promising", "finished"),
        }


def test_the_wheel_serves_the_page_and_the_example_teaches_it(installed, start, tmp_path):
    folder = tmp_path / "run"
    run = start(TRAIN, "--test_mode", "--log_dir", folder, script=installed, cwd=tmp_path, env={"PYTHONPATH": ""})
    client = Client(run.link)
    for path in (ROOT / "web_ui").rglob("*.*"):
        assert client.send("GET", f"/{path.relative_to(ROOT / 'web_ui').as_posix()}") == (200, path.read_bytes())

    example = [sys.executable, ROOT / "examples" / "teach_from_videos.py", run.link, "--goal", "top-left"]
    subprocess.run(example, check=True, timeout=240)
    run.ends()
    assert summary(folder)["labels"] == 12
    assert {label.source for label in labels(folder)} == {"synthetic"}
