"""Sparse reward networks of every form, with random weights, and what version 0.3.0 paid with them.

As a script, it records those, with that version first on PYTHONPATH and this checkout after it.
"""

from pathlib import Path

import numpy as np

from rlhp.config.settings import Settings
from rlhp.core.checkpoint import prefixed
from rlhp.core.segments import Segment
from rlhp.runs.stored.reward_function import Payer, new_ensemble
from tests.support.layouts import ROWS, sample, spec_of

RECORD = Path(__file__).with_suffix(".npz")
GAMMA, LENGTH = 0.9, 8
CHANGES = {"reward_form": "transition", "reward_changes": True}
# What each sees and does, and its settings.
CASES = {
    "changes": ("unbounded", "box", {**CHANGES, "reward_change_share": 0.3, "n_preds": 3}),
    "selected": ("vector", "discrete", {**CHANGES, "reward_inputs": 3, "n_preds": 2}),
    "no_changes": ("integers", "unbounded", {"reward_form": "transition", "batchnorm": True, "dropout": 0.3}),
    "step": ("matrix", "mixed", {"reward_form": "step", "reward_std": 0.5}),
    "progress": ("vector", "box", {"reward_form": "progress", "reward_inputs": 3, "n_preds": 2, "batchnorm": True}),
    "one_hot": ("dict", "multi_discrete", CHANGES),
    "one_hot_progress": ("multi_discrete", "multi_binary", {"reward_form": "progress"}),
    "impacts_count": ("scalar", "integers", CHANGES),
}


def segments_of(before, actions):
    """Every other one ends early."""
    steps = [(start, LENGTH - 3 * (i % 2)) for i, start in enumerate(range(0, ROWS - LENGTH, LENGTH))]
    return [Segment(before[i : i + n + 1], actions[i : i + n], LENGTH) for i, n in steps]


def _shaken(name, array, rng):
    if name.endswith("/inputs"):
        return rng.permutation(len(array) + 2)[: len(array)]
    if name.endswith(("moving_variance", "gains", "normaliser/std")):
        return rng.uniform(0.5, 2, array.shape).astype(array.dtype)
    if name.startswith("inputs/"):
        return array
    return np.asarray(array + rng.normal(0, 0.02 if name.endswith("additive") else 0.3, array.shape), array.dtype)


def _recorded(name, sees, acts, flags):
    spec, rng = spec_of(sees, acts), np.random.default_rng(0)
    settings = Settings().with_flat(reward_network="sparse", segment_length=LENGTH, **{"n_preds": 1, **flags})
    before, after = (spec.observations.encode_batch(sample(spec.observations.space, rng)) for _ in range(2))
    actions, ends = spec.actions.encode(sample(spec.actions.space, rng)), np.arange(ROWS) % 3 == 0
    model = new_ensemble(spec, settings)
    if sees == "unbounded":  # one never varies while the statistics are taken, and one is sometimes infinite
        model.inputs.moments.observe(before * np.float32([1, 1, 1, 0]))
        before[5, 1], after[6:8, 1] = np.inf, [np.inf, -np.inf]
    else:
        model.inputs.moments.observe(before)
    model.inputs.moments.limit[0] = 0.9
    arrays = {own: _shaken(own, array, rng) for own, array in model.arrays().items()}
    for own in (own for own in arrays if own.endswith("/ending")):
        arrays[own][1] = name != "impacts_count"
    model.load(arrays | {"normaliser/ending_gain": np.array(3.0)})
    segments = segments_of(before, actions)
    return prefixed("model", model.arrays()) | {
        **{"before": before, "actions": actions, "after": after, "ends": ends},
        "paid": Payer(spec, model, GAMMA).of_encoded(before, actions, after, ends),
        "of_segments": np.array([rewards.mean(1) for rewards in model.segment_rewards(segments)]),
        "returns": model.returns(segments),
    }


if __name__ == "__main__":
    each = [prefixed(name, _recorded(name, *case)) for name, case in CASES.items()]
    np.savez_compressed(RECORD, **{name: array for arrays in each for name, array in arrays.items()})
