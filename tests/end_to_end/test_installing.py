"""Each install that the manual shows, alone in a new virtual environment, with the commands that it is for.

uv stands in for pip, since it links to its cache. As pip would, it takes the newest releases and not the lock file's.
"""

import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from examples.teach_from_videos import Client
from tests.support.datasets import collected, gliding
from tests.support.manual import SECTIONS, words_of
from tests.support.model_server import ModelServer, terms
from tests.support.runs import ROOT, labels, rlhp, summary
from tests.support.stored import STORED

UV = Path(sys.executable).with_name("uv")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
NEWEST_PYTHON = next((ROOT / ".venv-python313").glob("bin/python"), "3.13")
BRIEF = ["--test_mode", "--million_timesteps", "0.0002", "--n_prefs", "2", "--min_segments_to_test", "4"]
BRIEF += ["--eval_episodes", "1", "--stage_episodes", "0", "--segment_length", "5", "--no_video"]
SUITES = SECTIONS["environments: Suites"].spans
# In the table, an install line is followed by its command.
ROWS = [row for row in itertools.pairwise(SUITES) if row[0].startswith("pip install") and words_of(row[1])]
# A suite's episodes are cut short, since drawing and scoring them would take most of the time.
CUT = ["--env_kwargs", '{"max_episode_steps": 25}']


def check(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Fresh:
    """Each is made in the same place, so that what one has compiled serves the next."""

    def __init__(self, folder):
        self._venv = folder / "venv"
        self.variables = {"PYTHONPATH": "", "PYTHONPYCACHEPREFIX": str(folder / "compiled")}
        self.variables |= {"PYTHONDONTWRITEBYTECODE": "", "PATH": f"{self._venv / 'bin'}:{os.environ['PATH']}"}

    def install(self, line, python=sys.executable):
        """Outside the checkout, uv reads none of the project's settings for it, as pip does not."""
        wanted = shlex.split(line.partition("pip install")[2])
        wanted = [f"{ROOT}{word[1:]}" if word[0] == "." else word for word in wanted]
        wanted += [] if any(word.startswith(str(ROOT)) for word in wanted) else [ROOT]
        check(UV, "venv", "--clear", "--no-project", "--python", python, self._venv)
        options = ["--no-compile-bytecode", "--python", self._venv / "bin" / "python"]
        check(UV, "pip", "install", *options, *wanted, cwd=ROOT if line.startswith("uv ") else self._venv)

    def command(self, cwd):
        """Options for `Run`."""
        scripts = self._venv / "bin"
        return {"python": scripts / "python", "script": scripts / "rlhp", "env": self.variables, "cwd": cwd}


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fresh")
    yield Fresh(folder)
    shutil.rmtree(folder)


def label_as_a_person(start, words, **options):
    """So that clips are drawn too. Returns what the run printed."""
    folder = options["cwd"] / "labelled"
    run = start(*words, *BRIEF, "--lockstep", "--log_dir", folder, **options)
    client = Client(run.link)
    for query in client.queries("a script"):
        assert client.send("GET", query["left"])[0] == 200
        client.answer(query["id"], "left", "a script")
    said = run.ends()
    assert summary(folder)["status"] == "finished" and len(labels(folder)) == 2
    shutil.rmtree(folder)
    return said


def test_every_extra_is_tried():
    in_the_table = {extra for line, _ in ROWS for extra in re.findall(r"\[(\w+)\]", line)}
    assert (
        in_the_table | {"gpu", "jax", "minari", "model", "onnx", "ray"}
        == PROJECT["project"]["optional-dependencies"].keys()
    )


@pytest.mark.parametrize("line", dict(ROWS))
def test_a_suite(fresh, start, tmp_path, line):
    fresh.install(line)
    for command in (command for install, command in ROWS if install == line):
        label_as_a_person(start, [*words_of(command), *CUT], **fresh.command(tmp_path))


def test_minari(fresh, start, tmp_path):
    fresh.install("pip install '.[minari]'")
    line = SECTIONS["starting: Recorded episodes"].lines()[0]
    collected(tmp_path / "data", re.search(r"--dataset (\S+)", line)[1], gliding(0), "Pendulum-v1", episodes=2)
    options = fresh.command(tmp_path)
    options["env"] = options["env"] | {"MINARI_DATASETS_PATH": str(tmp_path / "data")}
    label_as_a_person(start, words_of(line), **options)


def test_model(fresh, tmp_path):
    line = SECTIONS["words: With a server"].lines()[1]
    with ModelServer(lambda body: terms("abs(angular_velocity)")) as server:
        words = words_of(re.sub(r"http://\S+", server.url, line))
        fresh.install("pip install .")
        assert "pip install '.[model]'" in rlhp(*words, status=2, **fresh.command(tmp_path))
        fresh.install("pip install '.[model]'")
        assert "Wrote 1 term" in rlhp(*words, **fresh.command(tmp_path))


def test_onnx(fresh, tmp_path):
    fresh.install("pip install '.[onnx]'")
    shutil.copytree(STORED / "format_4_corrected", tmp_path / "runs" / "a")
    for line in SECTIONS["commands: ONNX"].lines():
        rlhp(*words_of(line), **fresh.command(tmp_path))
    assert {path.name for path in tmp_path.glob("*.onnx")} == {"policy.onnx", "reward.onnx"}


def test_jax(fresh, tmp_path):
    fresh.install("pip install '.[jax]'")
    (line,) = SECTIONS["environments: JAX"].lines()[1:]
    words = ["Pendulum-v1" if "NoFrameskip" in word else word for word in words_of(line)]
    rlhp(*words, *BRIEF, "--lockstep", "--log_dir", "run", **fresh.command(tmp_path))
    assert summary(tmp_path / "run")["backend"] == "jax"


def test_ray(fresh, tmp_path):
    """In namespaces of its own, where loopback is the only network, the ports are free, and no daemon outlives it."""
    install, *steps, train = SECTIONS["actors: On a Ray cluster"].lines()
    fresh.install(install)
    small = "--num-cpus 1 --object-store-memory 100000000 --disable-usage-stats"
    steps = [f"{step} {small}" if step.startswith("ray start") else step for step in steps]
    train = f"{train.replace('ENV', 'Pendulum-v1')} --n_actors 2 --synthetic_prefs {shlex.join(BRIEF)}"
    (tmp_path / "b.toml").write_text('env = "Pendulum-v1"')
    stranger = "HOME=$PWD/elsewhere rlhp benchmark b.toml --out out --ray HEAD:6379 2>refusal || true"
    script = "\n".join(["ip link set lo up", *steps, f"{train} --log_dir run", stranger]).replace("HEAD", "127.0.0.1")
    variables = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    variables |= fresh.variables | {"HOME": str(tmp_path), "PATH": f"{fresh.variables['PATH']}:/usr/sbin:/sbin"}
    # Its sockets need a short path, which the namespace can have to itself.
    script = f"mount -t tmpfs none /dev/shm\nexport RAY_TMPDIR=/dev/shm\n{script}"
    apart = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    check(*apart, "bash", "-ec", script, cwd=tmp_path, env=variables, timeout=360)
    assert summary(tmp_path / "run")["status"] == "finished"
    assert "does not have its token. Copy ~/.ray/auth_token" in (tmp_path / "refusal").read_text()


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
def test_every_extra_has_wheels_on_every_python(python):
    """That is all that is checked of `gpu`, which is gigabytes, and needs a GPU."""
    others = PROJECT["project"]["optional-dependencies"].keys() - {"robotics"}
    settings = [] if python == "3.13" else ["--no-config"]  # there the manual says to use uv
    options = ["--python-version", python, "--python-platform", "linux", "--only-binary", ":all:", *settings]
    for extras, needed in ((others, "nvidia-cudnn"), (["robotics"], "metaworld")):
        asked = [f"--extra={extra}" for extra in extras]
        assert needed in check(UV, "pip", "compile", "pyproject.toml", *asked, *options, cwd=ROOT)


def test_deepmind_control_on_the_newest_python(fresh, start, tmp_path):
    (line,) = (span for span in SUITES if span.startswith("uv pip install"))
    fresh.install(line, NEWEST_PYTHON)
    words = [*words_of(dict(ROWS)[line.removeprefix("uv ")]), *CUT]
    assert "Warning" not in label_as_a_person(start, words, **fresh.command(tmp_path))


def test_the_readme_installs_only_what_a_run_needs_and_its_commands_run(start, tmp_path):
    for name in ("pyproject.toml", "uv.lock", "README.md", "run.py", "rlhp", "web_ui", "examples"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    first, by_hand, tests = SECTIONS["README"].lines()
    assert tests == "scripts/test"
    variables = {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": "", "UV_COMPILE_BYTECODE": "0", "UV_LOCKED": "1"}
    check("sh", "-c", f"{first} {shlex.join(BRIEF)} --lockstep", cwd=tmp_path, env=os.environ | variables)
    assert [summary(folder)["status"] for folder in (tmp_path / "runs").iterdir()] == ["finished"]

    python, script = tmp_path / ".venv/bin/python", tmp_path / "run.py"
    installed = {each["name"] for each in json.loads(check(UV, "pip", "list", "--python", python, "--format", "json"))}
    assert "tensorflow" in installed and not installed & {"pytest", "mypy", "ruff", "playwright", "onnxruntime"}
    check("sh", "-c", f"{by_hand} --help", cwd=tmp_path, env=os.environ | variables)  # which installs its extra
    label_as_a_person(start, words_of(by_hand), python=python, script=script, cwd=tmp_path, env=variables)
    shutil.rmtree(tmp_path / ".venv")
