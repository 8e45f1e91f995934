"""The commands and the Python that the manual shows, taken from its pages and run at a small size.

Each section runs in a folder of its own, with the runs and files that its reader is taken to have. What is not run here
is listed below with the reason, and is still checked against the parser or the signatures.
"""

import ast
import contextlib
import csv
import importlib.util
import inspect
import itertools
import json
import re
import shlex
import shutil
import signal
import sqlite3
import tomllib
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import tomli_w

import rlhp
from examples.teach_from_videos import Client
from rlhp.cli.parser import parse
from rlhp.config.settings import FLAT
from rlhp.web import forms
from tests.support.datasets import collected, gliding
from tests.support.manual import SECTIONS, lines_of, words_of
from tests.support.model_server import ModelServer, is_a_query, judge_of_line, terms
from tests.support.runs import ROOT, here, summary

# By the start of a section's name.
SECTIONS_RUN_ELSEWHERE = {
    "own-environment": "test_examples.py runs it at its full size",
    "actors: On a Ray cluster": "test_installing.py runs it, with the extra alone",
    "environments: JAX": "test_installing.py runs it, with the extra alone, on vectors. test_jax.py has pictures",
    "python: W&B and MLflow": "test_trackers.py runs it offline, in each way of starting a run",
}
# By the start of a line.
LINES_NOT_RUN = {
    "python3 -m venv": "test_installing.py runs it, in a copy of the checkout",
    "scripts/test": "it is what runs the tests",
    "rlhp train Meta-World/": "its extra cannot share this environment. test_installing.py runs another of its tasks",
    "ssh ": "it needs a second machine",
}

ENV = "Pendulum-v1"
PLACEHOLDERS = {"ENV": ENV, "RUN": "runs/a", "HEAD:6379": "127.0.0.1:6379"}
SMALL = {"test_mode": True, "eval_episodes": 1, "stage_episodes": 1, "segment_length": 10, "video": False}
OWN_LEARNER_SMALL = {"test_mode": True, "segment_length": 10}
SMALL_GAME = {"env_kwargs": '{"max_episode_steps": 30}', "million_timesteps": 0.0001, "stage_episodes": 0, "n_preds": 1}
# No number that the manual gives is taken above these.
MOST = {"million_timesteps": 0.0004, "n_prefs": 6, "n_initial_prefs": 4, "n_actors": 2, "n": 2, "episodes": 2}
MOST_STEPS = 200
MAKERS = ("train", "train_policy_with_preferences", "gather_initial_prefs", "pretrain_reward_predictor")


def listed(text, reasons):
    return any(map(text.startswith, reasons))


def filled_in(words):
    return [PLACEHOLDERS.get(word, word) for word in words]


def shrunk(settings, small=SMALL):
    """A script answers in a person's place."""
    settings = settings | {name: min(float(settings[name]), MOST[name]) for name in MOST.keys() & settings.keys()}
    settings = {name: int(value) if name in MOST and value % 1 == 0 else value for name, value in settings.items()}
    return settings | small | ({"teacher": "oracle"} if settings.get("teacher", "person") == "person" else {})


def small_training(settings):
    has_cloning = settings.keys() & {"start_policy", "demonstrations"}
    brief = {"million_timesteps": MOST["million_timesteps"], "lockstep": "n_actors" not in settings}
    game = SMALL_GAME if "NoFrameskip-v4" in str(settings.get("env")) else {}
    return (
        shrunk({"n_prefs": MOST["n_prefs"]} | settings) | brief | game | ({"hidden_sizes": 16} if has_cloning else {})
    )


def as_flags(settings):
    flags = [(name, value) for name, value in settings.items() if name != "env"]
    return [f"--{'no_' * (v is False)}{name}" + f"={v}" * (not isinstance(v, bool)) for name, v in flags]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return rlhp.train(ENV, log_dir=tmp_path_factory.mktemp("finished"), **small_training({})).path


class Reader:
    """Follows one section in the current folder."""

    def __init__(self, finished, start, patch):
        self._finished, self._start, self._names = finished, start, {}
        patch.setenv("MINARI_DATASETS_PATH", str(Path("data").absolute()))
        patch.syspath_prepend(ROOT)
        patch.syspath_prepend(Path.cwd())
        for name in ("train", "start"):
            patch.setattr(rlhp, name, partial(self._train, getattr(rlhp, name)), raising=False)
        patch.setattr(rlhp, "PreferenceReward", partial(self._wrap, rlhp.PreferenceReward), raising=False)

    @staticmethod
    def _train(function, env=None, **settings):
        return function(**small_training({"env": env, **settings}))

    @staticmethod
    def _wrap(wrapper, env, total_steps, **settings):
        return wrapper(env, total_steps, **shrunk(settings, OWN_LEARNER_SMALL))

    def _provide(self, name):
        """What the reader has from before, by the name that the manual gives it."""
        if Path(name).exists() or (Path("data") / name).exists():
            return
        if re.match(r"runs/[ab]\b|old_run", name):
            shutil.copytree(self._finished, Path(*Path(name).parts[:2]))
        elif name.startswith("examples/"):
            Path("examples").symlink_to(ROOT / "examples")
        elif name == "labels.npz":
            here("export_prefs", self._finished, name)
        elif name == "answers.csv":
            rows = list(csv.DictReader(Path("for_review/queries.csv").read_text().splitlines()))
            with Path(name).open("w", newline="") as sheet:
                (writer := csv.DictWriter(sheet, rows[0])).writeheader()
                writer.writerows(row | {"choice": "left"} for row in rows)
        elif name == "answer.txt":
            Path(name).write_text(f"Here you are: {terms('abs(angular_velocity)')} Good luck!")
        elif name == "model.zip":
            self._name("SAC")("MlpPolicy", ENV, buffer_size=1, policy_kwargs={"net_arch": [8]}).save(name)
        elif name.startswith("pendulum/"):
            collected(Path("data").absolute(), name, gliding(0), ENV, episodes=2)
        elif name.startswith("mountain-car/"):
            collected(Path("data").absolute(), name, lambda seen: 2 * int(seen[1] >= 0), "MountainCar-v0", episodes=2)

    def _name(self, name):
        """What the reader's program has imported or defined before."""
        if name in ("SAC", "PPO"):
            return getattr(importlib.import_module("stable_baselines3"), name)
        if name == "folder":
            here("export_policy", self._finished, name)
            return name
        modules = {"tf": "tensorflow", "np": "numpy", "gym": "gymnasium", "rlhp": "rlhp", "onnxruntime": "onnxruntime"}
        seen = np.float32([gym.make(ENV).reset(seed=seed)[0] for seed in range(2)])
        values = dict.fromkeys(("observations", "before", "after"), seen) | {"rng": np.random.default_rng(0), "size": 1}
        values["swing_up"] = lambda observation: np.sign(observation[2:])
        return importlib.import_module(modules[name]) if name in modules else values[name]

    def sh(self, text):
        for line in lines_of(text):
            if listed(line, LINES_NOT_RUN):
                continue
            if words := words_of(line):
                self._command(filled_in(words))
                continue
            program, *words = shlex.split(line)
            assert program == "sqlite3", f"Run this line, or list it with the reason: {line}"
            self._provide(words[0])
            with contextlib.closing(sqlite3.connect(words[0])) as database:
                assert database.execute(words[1]).fetchall()

    def _command(self, words):
        """A stand-in takes the place of the reader's model."""
        if "--model" not in words:
            return self._run(words)
        with ModelServer(lambda body: judge_of_line(body) if is_a_query(body) else terms("cos_angle")) as server:
            self._run([server.url if word.startswith("http://") else word for word in words])
        assert server.bodies

    def _run(self, words):
        for before, word in itertools.pairwise(words):
            if before != "--log_dir":
                self._provide(word)
        command, arguments = words[0], parse(words)[1]
        given = {name: setting.value for name, setting in arguments.given.items()}
        if command == "ui":
            self._provide("runs/a")
            server = self._start(*words, cwd=Path.cwd())
            assert json.loads(Client(server.link).send("GET", "/api/runs")[1])["runs"]
            server.process.send_signal(signal.SIGINT)
            return
        if command in MAKERS:
            more = {name: value for name, value in small_training(given).items() if given.get(name) != value}
            more |= {"port": 0} if "port" in given else {}
        elif command == "resume":  # its numbers are totals
            then = summary(arguments.run)
            totals = {"n_prefs": then["labels"] + 2, "million_timesteps": (then["steps"] + 200) / 1e6}
            more = {name: totals[name] for name in totals.keys() & given.keys()}
            more |= {"teacher": "oracle"} if given.get("teacher") == "person" else {}
        elif command == "watch":
            more = {} if arguments.video_file else {"video": "window.mp4"}
        else:
            more = {name: MOST[name] for name in MOST if getattr(arguments, name, None)}
        if command == "benchmark" and not arguments.dry_run:
            self._shrink_benchmark(arguments.file)
            more = {"cores": 1}
        said = here(*words, *as_flags(more))
        assert not [name for name in given if f"{name} is ignored" in said and name not in ("ui", "instructions")], said

    @staticmethod
    def _shrink_benchmark(path):
        def first(table):
            return {name: value[:1] if isinstance(value, list) else value for name, value in table.items()}

        table = first(tomllib.loads(path.read_text()))
        small = {"seeds": 1, "grid": list(map(first, table["grid"])), "million_timesteps": MOST["million_timesteps"]}
        path.write_text(tomli_w.dumps(table | SMALL | small))

    def python(self, text):
        if re.search(r"\b(SAC|PPO)\b", text):  # its threads would spin while they wait for a core
            importlib.import_module("torch").set_num_threads(1)
        tree = ast.parse(text)
        nodes = list(ast.walk(tree))
        made = {node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "log_dir"}
        made = {node.value for node in made if isinstance(node, ast.Constant)}
        for node in (node for node in nodes if isinstance(node, ast.Constant)):
            if isinstance(node.value, str) and node.value not in made:
                self._provide(node.value)
            elif type(node.value) is int:
                node.value = min(node.value, MOST_STEPS)
        exec(compile(tree, "the manual", "exec"), self._names, Namespace(self._names, self._name))
        for function in (node.name for node in tree.body if isinstance(node, ast.FunctionDef)):
            if list(inspect.signature(self._names[function]).parameters) == ["left", "right"]:
                assert rlhp.train(ENV, teacher=self._names[function]).summary["labels"]

    def toml(self, text):
        table = tomllib.loads(text)
        (path := Path("terms.toml" if "term" in table else "study.toml")).write_text(text)
        if not table.keys() & {"envs", "term"}:  # a benchmark's and the terms are run by the commands below them
            self._command(["train", "--config", str(path)])

    def json(self, text):
        forms.NewLabel.model_validate_json(text)


class Namespace(dict):
    """Keeps what a block defines where its functions can see it, and supplies the names that it takes for granted."""

    def __init__(self, defined, supply):
        self._defined, self._supply = defined, supply

    def __setitem__(self, name, value):
        self._defined[name] = value

    def __missing__(self, name):
        if name not in self._defined and name not in self._defined["__builtins__"]:
            self._defined[name] = self._supply(name)
        return self._defined[name]


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, section in SECTIONS.items()
        if any(language for language, _ in section.blocks) and not listed(name, SECTIONS_RUN_ELSEWHERE)
    ],
)
def test_a_section_runs(name, finished, start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reader = Reader(finished, start, monkeypatch)
    for language, text in SECTIONS[name].blocks:
        if language:
            getattr(reader, language)(text)
    statuses = {summary(path.parent)["status"] for path in tmp_path.rglob("run.json")}
    assert statuses <= {"finished"}


def test_every_command_is_one_that_the_parser_takes():
    """Those within sentences and tables too."""
    lines = [line for section in SECTIONS.values() for line in (*section.lines(), *section.spans)]
    commands = [words for words in map(words_of, lines) if words and words[0] != "COMMAND"]
    assert len(commands) > 80
    for words in commands:
        parse(["tests.support.toys:line" if word == "module:function" else word for word in filled_in(words)])
    for line in lines:
        if found := re.match(r"python (?:-m )?(\S+)", line):
            assert (ROOT / found[1]).is_file() or importlib.util.find_spec(found[1]), line


def test_every_call_of_rlhp_fits_its_signature():
    """Those within sentences and tables too."""
    texts = [text for section in SECTIONS.values() for language, text in section.blocks if language == "python"]
    texts += [span for section in SECTIONS.values() for span in section.spans if re.search(r"\brlhp\.\w+\(", span)]
    nodes = [node for text in texts for node in ast.walk(ast.parse(text.replace("…", "...")))]
    calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("rlhp.")]
    assert len(calls) > 10
    for call in calls:
        signature = inspect.signature(getattr(rlhp, call.func.attr))
        if call.func.attr in ("PreferenceReward", "LearnedReward"):  # whose __new__ takes anything
            signature = inspect.signature(partial(getattr(rlhp, call.func.attr).__init__, None))
        bound = signature.bind(*call.args, **{keyword.arg: keyword.value for keyword in call.keywords})
        assert bound.arguments.get("settings", {}).keys() <= FLAT.keys(), ast.unparse(call)


def test_no_block_escapes():
    lines = [line for section in SECTIONS.values() for line in section.lines()]
    for reasons, texts in ((SECTIONS_RUN_ELSEWHERE, SECTIONS), (LINES_NOT_RUN, lines)):
        assert all(any(text.startswith(start) for text in texts) for start in reasons)
    for section in SECTIONS.values():
        for language, text in section.blocks:
            assert language in ("sh", "python", "toml", "json", ""), section.name
            assert language or not re.search(r"^\W*(rlhp|python|pip|import)\b|rlhp\.", text, re.MULTILINE), section.name
