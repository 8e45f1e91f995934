"""Plug-ins are loaded, checked and given their settings before anything runs."""

import pickle
import sys
from typing import ClassVar

import numpy as np
import pytest

from rlhp import extend
from rlhp.analysis.benchmark import definition
from rlhp.analysis.benchmark.plan import changed_since, plan
from rlhp.api.running import given_settings
from rlhp.cli.parser import parse
from rlhp.config.modes import Mode
from rlhp.config.preferences import SelectionSettings
from rlhp.core.checkpoint import Checkpoint
from rlhp.core.errors import UsageError
from rlhp.networks.backends import NUMPY
from rlhp.preferences.selection import choose_pairs
from rlhp.runs.setup.new import new_run
from rlhp.runs.setup.plugin_trials import try_in_training
from rlhp.runs.setup.resume import stored_settings
from rlhp.runs.setup.settings import resolve, validate
from rlhp.runs.stored.reward_function import new_ensemble
from rlhp.runs.wiring.checkpoint_header import checkpoint_header
from rlhp.storage.checkpoints import CheckpointFolder
from tests.support.parts import given, job_in, settings_for
from tests.support.plugins.learner import Habit, HabitLearner
from tests.support.plugins.reward_net import LinearNet
from tests.support.runs import here
from tests.support.toys import GLIDE, LINE

QUADRATIC = "examples.plugins:Quadratic"


@pytest.fixture
def module(tmp_path, monkeypatch):
    """`picky.py`, in the current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    (path := tmp_path / "picky.py").write_text("def pick(rewards, rng, mode='a'):\n    return rewards[0, :, 0]\n")
    yield path
    sys.modules.pop("picky", None)


def started(folder, **values):
    given = given_settings({"env": LINE, "synthetic_prefs": True, "log_dir": folder} | values)
    with new_run(Mode.PREFERENCES, given, [], lambda text: None) as job:
        return job


def test_the_candidate_with_the_highest_score_is_asked():
    returns, rng = np.array([[0.0, 5, 1, 9], [0, 7, 1, 9]]), np.random.default_rng(0)
    (pair,) = choose_pairs(4, 1, lambda pair: True, rng, returns, 10, lambda rewards, rng: rewards.sum((0, 2)))
    assert set(pair) == {1, 3}


def test_its_settings_are_flags_and_keys_of_a_file(module, capsys):
    (config := module.with_name("s.toml")).write_text(f'reward_network = "{QUADRATIC}"\nn_squares = 3\nmode = "b"')
    words = ["train", LINE, "--config", str(config), "--query", "picky:pick"]
    settings = resolve(parse(words)[1].given)[0]
    assert (settings.reward.network.n_squares, settings.selection.arguments()) == (3, {"mode": "b"})
    arguments = parse([*words, "--n-squares", "5", "--mode", "c"])[1]
    assert validate(arguments.given).flat().items() >= {"n_squares": 5, "mode": "c"}.items()
    assert arguments.mode is Mode.PREFERENCES
    with pytest.raises(UsageError, match="--n_squares: n_squares cannot be '0'"):
        parse([*words, "--n_squares", "0"])
    with pytest.raises(UsageError, match="Did you mean --n_squares"):
        parse([*words, "--n_sqares", "2"])
    with pytest.raises(SystemExit):
        parse([*words, "--help"])
    assert "squared distances in the reward" in capsys.readouterr().out


def test_its_defaults_lie_between_the_preset_and_the_flags():
    settings = settings_for(LINE, reward_network=QUADRATIC, reward_l2=0.5)[0]
    assert (settings.reward.network.form, settings.reward.l2) == ("step", 0.5)


def test_a_built_in_kind_is_the_same_by_its_full_name():
    short, full = (settings_for(GLIDE, algo=name)[0] for name in ("sac", "rlhp.policy.learners.sac:SAC"))
    assert full.flat() | {"algo": "sac"} == short.flat() and full.learner.code() is short.learner.code()
    assert full.learner.off_policy and not full.learner.chosen_kind().discrete


def test_settings_take_a_class_with_no_module_to_other_processes():
    class Local(extend.OnPolicyLearner):
        class Settings(extend.OnPolicySettings):
            widths: tuple[int, ...] = (4,)

        def update(self, reward, learning_rate, actor_lr_scale=1.0):
            return {}

    settings = pickle.loads(pickle.dumps(validate(given_settings({"algo": Local, "widths": [2, 3]}))))
    assert (settings.learner.widths, settings.learner.code().__name__) == ((2, 3), "Local")
    assert settings.with_flat(seed=1).learner.widths == (2, 3)


def variant(base, **attributes):
    return type("Mine", (base,), attributes | {"__module__": "__main__"})


class Clashing(extend.RewardNetworkSettings):
    lr: float = 1.0


class OfAnotherLearner(extend.LearnerSettings):
    warm_up_steps: int = 0


class Forgetful(HabitLearner):
    def __init__(self, *arguments):
        self.policy = variant(Habit, load=extend.Policy.load)(2)


class Misspelt(LinearNet):
    defaults: ClassVar = {"reward_l3": 1}


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"algo": "nowhere:Mine"}, "Cannot import nowhere"),
        ({"reward_network": "examples.plugins:Cubic"}, "examples.plugins has no Cubic"),
        ({"algo": "examples.plugins:promising"}, "must be a class"),
        ({"algo": variant(extend.OnPolicyLearner)}, "lacks update"),
        ({"algo": Forgetful}, "Its policy lacks load"),
        ({"reward_network": HabitLearner}, "must be a subclass of rlhp.extend.RewardNet"),
        ({"reward_network": variant(extend.RewardNet)}, "lacks f"),
        ({"reward_network": variant(LinearNet, f=lambda _, xp, w, steps, t: steps.joined(xp))}, r"python:Mine.*row"),
        ({"reward_network": variant(LinearNet, f=lambda *_: {}["w"])}, r"KeyError.*test_plugins.py:\d+"),
        ({"reward_network": variant(LinearNet, f=lambda *given: LinearNet.f(*given) * np.nan)}, "NaN or infinite"),
        ({"reward_network": variant(LinearNet, Settings=dict)}, "must be a subclass of RewardNetworkSettings"),
        ({"reward_network": variant(LinearNet, Settings=Clashing)}, "cannot have a setting lr"),
        ({"algo": variant(HabitLearner, Settings=OfAnotherLearner)}, "cannot have a setting warm_up_steps"),
        ({"reward_network": variant(LinearNet, defaults={"frame_stack": 4})}, "cannot set frame_stack"),
        ({"reward_network": Misspelt}, "'reward_l3', which is no setting"),
        ({"reward_network": QUADRATIC, "query": lambda r, rng, n_squares=1: r}, "each have a setting n_squares"),
        ({"reward_network": QUADRATIC, "n_square": 1}, "Did you mean n_squares"),
        ({"query": lambda rewards: 0}, r"a function of \(rewards, rng\)"),
        ({"query": lambda rewards, rng: rewards[0]}, r"the shape \(5,\) for rewards of \(3, 5, 2\). It gave \(5, 2\)"),
        ({"query": lambda rewards, rng: rewards[0, :, 0] * np.nan}, "a score of NaN"),
    ],
)
def test_a_faulty_one_is_refused_before_a_folder_is_made(tmp_path, values, said):
    with pytest.raises(UsageError, match=said):
        started(tmp_path / "run", **values)
    assert not (tmp_path / "run").exists()


def test_reading_a_runs_settings_imports_none_of_its_plugins(module):
    folder = started("run", query="picky:pick", mode="b").folder
    del sys.modules["picky"]
    settings = stored_settings(folder)[0]
    assert "picky" not in sys.modules
    assert type(settings.selection) is SelectionSettings and settings.in_use()["mode"] == "b"


def test_queries_are_not_exported_without_the_function_that_chooses_them(tmp_path):
    folder = started(tmp_path / "run", query=lambda rewards, rng: rewards[0, :, 0]).folder
    said = here("export_queries", folder.path, tmp_path / "out", status=2)
    assert "was given from Python" in said and "write its module:name as query in config.toml" in said
    assert not (tmp_path / "out").exists()


def test_a_checkpoint_cannot_name_code_to_import(tmp_path):
    settings, spec = settings_for(LINE)
    header = checkpoint_header("policy_checkpoints", settings, spec.spaces()) | {"algo": "nowhere:Mine"}
    CheckpointFolder(tmp_path / "old").write(1, Checkpoint({}, header), best=True, keep=2)
    opening = job_in(tmp_path / "new", env=LINE, synthetic_prefs=True, load_policy_ckpt_dir=tmp_path / "old" / "last")
    with pytest.raises(UsageError, match=r"made by the plug-in nowhere:Mine\. Give that as --algo"), opening:
        pass


def test_a_benchmark_varies_its_settings_and_notices_when_it_changes(module):
    (path := module.with_name("b.toml")).write_text(
        f'envs = ["{LINE}"]\ncontrols = false\nquery = ["uniform", "picky:pick"]\nmode = ["a", "b"]'
    )
    before = plan(definition.read(path), pytest.fail)
    assert [run.settings.get("mode") for run in before] == [None, "a", "b"]
    module.write_text(module.read_text().replace("0]", "1]"))
    after = plan(definition.read(path), pytest.fail)
    assert changed_since(before, after) == ["the module picky"] and before[0].name == after[0].name
    path.write_text(path.read_text() + "\nmoode = 1")
    with pytest.raises(UsageError, match="line 5: there is no setting 'moode'"):
        definition.read(path)


class WithMethods(extend.RewardNet):
    def f(self, xp, weights, steps, training):
        return steps.joined(xp).sum(1)


class ByBackEnd(extend.RewardNet):
    def f(self, xp, weights, steps, training):
        return xp.sum(steps.joined(xp), 1) * (1.0 if xp is NUMPY else 2.0)


@pytest.mark.parametrize(("network", "said"), [("WithMethods", "cannot be trained"), ("ByBackEnd", "other rewards")])
def test_a_reward_network_that_works_only_in_numpy_is_refused_as_the_run_starts(tmp_path, network, said):
    settings = given(env="Pendulum-v1", reward_network=f"{__name__}:{network}", synthetic_prefs=True, log_dir=tmp_path)
    with new_run(Mode.PREFERENCES, settings, [], print) as job, pytest.raises(UsageError, match=said):
        try_in_training(new_ensemble(job.spec, job.settings))
