"""A checkpoint brings the description of its network to the run that loads it."""

import shutil

import numpy as np
import pytest

import rlhp
from rlhp.core.checkpoint import Checkpoint, part, prefixed
from rlhp.envs import scores
from rlhp.policy.learners.interface import make_learner
from rlhp.runs.stored.reward_function import new_ensemble
from rlhp.runs.wiring.checkpoint_header import checkpoint_header
from rlhp.storage import checkpoints
from rlhp.storage.checkpoints import CheckpointFolder
from rlhp.storage.formats import Format
from rlhp.storage.run_folder import POLICY_CHECKPOINTS, REWARD_CHECKPOINTS
from tests.support.parts import QUICK_LINE, job_in, record, settings_for
from tests.support.toys import LINE

PONG = "PongNoFrameskip-v4"


def model(kind, spec, settings):
    if kind == POLICY_CHECKPOINTS:
        return make_learner(spec, settings.learner, np.random.default_rng(0), 0).policy
    return new_ensemble(spec, settings)


def as_format_1(arrays):
    """An ensemble's arrays as that format named and stacked them."""
    members = sorted({name.split("/")[0] for name in arrays if name.startswith("member")})
    if members:
        arrays["absorbing"] = np.stack([arrays.pop(f"{member}/absorbing") for member in members], -1)
    return {name.replace("/", ".", 1) if name.startswith("member") else name: a for name, a in arrays.items()}


PAPERS = {"reward_network": "paper_cnn", "reward_frames": 4, "reward_game_actions": 1, "n_preds": 2}


@pytest.mark.parametrize(
    ("env", "kind", "network", "version"),
    [
        *((PONG, POLICY_CHECKPOINTS, {"policy_network": "small_cnn"}, version) for version in (1, 2)),
        *((PONG, REWARD_CHECKPOINTS, PAPERS, version) for version in (1, 2)),
        ("Acrobot-v1", REWARD_CHECKPOINTS, {"reward_network": "mlp", "n_preds": 2}, 2),
        ("Acrobot-v1", REWARD_CHECKPOINTS, {}, 2),
    ],
)
def test_it_loads_with_no_further_flag(tmp_path, monkeypatch, env, kind, network, version):
    settings, spec = settings_for(env, **network)
    arrays, values = model(kind, spec, settings).arrays(), checkpoint_header(kind, settings, spec.spaces())
    values |= scores.record(spec)
    with monkeypatch.context() as patch:
        if version == 1:
            patch.setattr(checkpoints, "FORMAT", Format())
            arrays, values = as_format_1(arrays), {"kind": kind, "spaces": spec.spaces()}
        old = Checkpoint(prefixed("model", arrays), values | {"inherited_labels": 0} if version > 1 else values)
        CheckpointFolder(tmp_path / "old").write(1, old, best=True, keep=2)
    flag = {f"load_{kind.removesuffix('_checkpoints')}_ckpt_dir": tmp_path / "old" / "last"}
    with job_in(tmp_path / "new", env=env, synthetic_prefs=True, **flag) as job:
        model(kind, job.spec, job.settings).load(
            part("model", CheckpointFolder(job.folder.path / kind).newest().arrays)
        )
        assert {name: job.settings.flat()[name] for name in network} == network


@pytest.mark.slow
def test_a_loaded_ensemble_keeps_what_it_knew_until_new_labels_refute_it(tmp_path):
    taught = rlhp.train(
        LINE, teacher="oracle", log_dir=tmp_path / "a", **QUICK_LINE | {"million_timesteps": 0.004, "n_prefs": 100}
    )
    alone = shutil.copytree(taught.path / REWARD_CHECKPOINTS / "last", tmp_path / "alone")
    segments = [recording.segment for recording in record(taught._stored.spec, 40, 10)]

    def likeness(n_prefs):
        options = QUICK_LINE | {"n_prefs": n_prefs, "million_timesteps": 0.004, "load_reward_predictor_ckpt_dir": alone}
        run = rlhp.train(LINE, teacher="inverted", log_dir=tmp_path / str(n_prefs), **options)
        return np.corrcoef(*(each._stored.ensemble.returns(segments).mean(0) for each in (taught, run)))[0, 1]

    assert likeness(4) > 0.95
    assert likeness(30) < -0.8
