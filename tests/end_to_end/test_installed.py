import subprocess
import sys
import zipfile

from examples.teach_from_videos import Client
from tests.support.runs import ROOT, TRAIN, labels, summary


def test_the_wheel_serves_the_page_and_the_example_teaches_it(start, tmp_path):
    """The wheel's own files, over this environment's dependencies."""
    site, folder = tmp_path / "site", tmp_path / "run"
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert "rlhp = rlhp.cli:main" in next(site.glob("*.dist-info/entry_points.txt")).read_text()
    (site / "command.py").write_text(  # a script with no __main__ guard
        f"import rlhp.cli\nassert rlhp.cli.__file__.startswith({str(site)!r})\nrlhp.cli.main()"
    )
    run = start(
        TRAIN, "--test_mode", "--log_dir", folder, script=site / "command.py", cwd=tmp_path, env={"PYTHONPATH": ""}
    )
    client = Client(run.link)
    for path in (ROOT / "web_ui").rglob("*.*"):
        assert client.send("GET", f"/{path.relative_to(ROOT / 'web_ui').as_posix()}") == (200, path.read_bytes())

    example = [sys.executable, ROOT / "examples" / "teach_from_videos.py", run.link, "--goal", "top-left"]
    subprocess.run(example, check=True, timeout=240)
    run.ends()
    assert summary(folder)["labels"] == 12
    assert {label.source for label in labels(folder)} == {"synthetic"}
