"""Migrations of released formats. They spell out the old names, so that no later change of the code alters them."""

import contextlib
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.core.checkpoint import Checkpoint
from rlhp.core.errors import StorageError, UsageError
from rlhp.storage import settings_file
from rlhp.storage.database import Database
from rlhp.storage.sparse_migration import sparse_as_terms

Point = tuple[int, float]

_POLICY_NETWORK = ("policy_network", "initial_log_std")
_REWARD_NETWORK = (
    *("n_preds", "reward_network", "reward_form", "reward_frames", "peaked_reward", "reward_dips", "reward_changes"),
    *("dropout", "batchnorm"),
)
_WITH_LIVES = "with lives"  # a game's score was hidden only where its lives were
_SHARED_ARRAYS = {"absorbing": "absorbing", "gains/kernel": "gains", "additive/weights": "additive"}
_CNN_BY_FIRST_LAYER = {(8, 16): "small_cnn", (8, 32): "nature_cnn", (7, 16): "paper_cnn"}  # (size, filters)


def record_1_to_2(old: dict[str, Any], path: Path) -> dict[str, Any]:
    """`run.json` says all that a run keeps for good. Traits that are None have yet to be measured."""
    encoding = {"words": False, "wide": False}
    return {"id": "", "traits": None, "suite_views": False, "encoding": encoding, "visible": _WITH_LIVES} | old


def record_2_to_3(old: dict[str, Any], path: Path) -> dict[str, Any]:
    """A policy had no room for memory."""
    has_policy = old["mode"] == "train_policy_with_preferences"
    return {"memory": {"slots": 0 if has_policy else None, "library": 0, "inherited": 0}} | old


def whole_returns(points: Sequence[Point], stages: Sequence[int], cuts_episodes: bool) -> list[Point]:
    """Of `metrics.jsonl`. Until its first stage, a run from before `stages/` logged cut episodes' sums as returns."""
    first = min(stages, default=math.inf) if cuts_episodes else 0
    return [point for point in points if point[0] >= first]


def checkpoints_1_to_2(old: Checkpoint, path: Path) -> Checkpoint:
    """Adds the network's description. An ensemble's arrays each belong to one member, and it has more counters."""
    is_policy = old.values["kind"] == "policy_checkpoints"
    config = path.parent.parent / "config.toml"
    if path.parent.name == old.values["kind"] and config.is_file():
        stored = settings_file.read(config)
        network = {
            name: stored[name].value for name in (_POLICY_NETWORK if is_policy else _REWARD_NETWORK) if name in stored
        }
    else:
        network = _network_by_shapes(old, is_policy)
    if is_policy:
        return Checkpoint(old.arrays, old.values | {"network": network})

    network["reward_game_actions"] = 1.0
    values: dict[str, Any] = old.values | {"network": network, "inherited_labels": 0}
    if "progress" in values:
        restarts = {"changes": 0, "check_at": 0, "tried_every_start": False, "warning": None}
        values["progress"] = values["progress"] | {"credit": 0.0, "restarts": restarts}
    arrays: dict[str, np.ndarray] = {}
    for name, array in old.arrays.items():
        if found := re.fullmatch(f"(.*)/({'|'.join(_SHARED_ARRAYS)})", name):  # the members were the last axis
            arrays |= {
                f"{found[1]}/member{m}/{_SHARED_ARRAYS[found[2]]}": array[..., m] for m in range(array.shape[-1])
            }
        else:
            arrays[re.sub(r"(/member\d+)\.", r"\1/", name)] = array
    return Checkpoint(arrays, values)


def checkpoints_2_to_3(old: Checkpoint, path: Path) -> Checkpoint:
    """An ensemble gets weights for how an episode ends, which pay nothing yet, and a verdict on its labellers."""
    if old.values["kind"] == "policy_checkpoints":
        return old
    arrays, values = old.arrays | {"model/normaliser/ending_gain": np.array(1.0)}, dict(old.values)
    for name in old.arrays:
        if (member := name.removesuffix("/absorbing")) != name:  # in the model, the optimiser and the anchor
            arrays[f"{member}/ending"] = np.zeros(2, np.float32)
            if f"{member}/additive" in arrays:
                read = arrays.get(f"{member}/inputs")
                numbers = values["spaces"]["observation_shape"][0] if read is None else len(read)
                arrays[f"{member}/ending_terms"] = np.zeros((3, numbers), np.float32)
    if "progress" in values:  # its policy was never held back, and is not now
        values["progress"] = values["progress"] | {"verdict": {"models": {}, "evidence": 100.0}}
    return Checkpoint(arrays, values)


def checkpoints_3_to_4(old: Checkpoint, path: Path) -> Checkpoint:
    """The inputs' statistics hold their deviation, limit, origin and history. A task's reward has more state."""
    arrays = dict(old.arrays)
    for name, variance in old.arrays.items():
        if name.endswith("inputs/variance"):
            inputs = name.removesuffix("/variance")
            count, std = old.arrays[f"{inputs}/count"], np.sqrt(variance + 1e-8)
            added = {
                "std": std,
                "limit": np.full(std.shape, 10.0),
                "origin": np.clip(-old.arrays[f"{inputs}/mean"] / std, -10, 10).astype(np.float32),
                "usual": np.full(std.shape, float(count > 0)),
                "reach": 10 * np.sqrt(variance),
                "changes": count * (variance > 0),
                "furthest": 10 * np.sqrt(variance),
                "outliers": np.zeros(std.shape),
            }
            arrays |= {f"{inputs}/{own}": np.asarray(array) for own, array in added.items()}
    if old.values["kind"] == "policy_checkpoints" and "progress" in old.values:
        arrays |= {"reward_scale/task_sizes": np.zeros(2), "reward_scale/task_version": np.array(0)}
    if "reward_scale/task/count" in arrays:  # its scale is renewed at once, and its version goes on from the rank
        arrays["reward_scale/task/scale"] = np.array([0, 0, (old.values.get("rank") or [0])[0], -1], float)
    return Checkpoint(arrays, old.values)


def checkpoints_4_to_5(old: Checkpoint, path: Path) -> Checkpoint:
    """What earlier versions could leave out is filled in, so that readers need no defaults."""
    is_policy = old.values["kind"] == "policy_checkpoints"
    arrays = dict(old.arrays)
    values: dict[str, Any] = ({"algo": "ppo"} if is_policy else {"visible": _WITH_LIVES}) | old.values
    if "progress" in values:
        counters: dict[str, Any]
        counters = {"left_out_repeats": 0, "first_step": 0} if is_policy else {"task_gain": 0.0, "shares": []}
        values["progress"] = counters | values["progress"]
        if not is_policy:
            values["progress"]["fit_check"] = values["progress"].pop("restarts")
        if not is_policy and "labels" not in arrays:
            arrays["labels"] = np.array(_labels_trained_on(values["progress"], path), np.int64).reshape(-1, 3)
    if any(name.startswith("anchor/") for name in arrays):
        arrays.setdefault("anchor/share", np.array(1.0))
    return Checkpoint(arrays, values)


def checkpoints_5_to_6(old: Checkpoint, path: Path) -> Checkpoint:
    """A sparse reward network becomes a sum of terms."""
    if old.values["kind"] == "policy_checkpoints":
        return old
    return sparse_as_terms(old, path)


def _labels_trained_on(progress: dict[str, Any], path: Path) -> list[tuple[int, int, int]]:
    """Each one's id and digests, where a checkpoint has only a revision. A digest of 0 has it trained on again."""
    newest, stored = progress["newest_label"], path.parent.parent / "preferences.db"
    if path.parent.name == "reward_predictor_checkpoints" and stored.is_file():
        with contextlib.suppress(UsageError, StorageError), Database(stored) as database:
            revision, labels = database.training_labels(None)
            trained = [label for label in labels if label.id <= newest]
            are_unchanged = revision - progress["revision"] == len(labels) - len(trained)
            return [(label.id, label.digests[0], label.digests[1] * are_unchanged) for label in trained]
    return [(label, 0, 0) for label in range(1, newest + 1)]


def _network_by_shapes(old: Checkpoint, is_policy: bool) -> dict[str, Any]:
    """For a checkpoint that was taken out of its run: as much as its arrays tell."""
    spaces, network = old.values["spaces"], dict[str, Any]()
    convolutions = [array for name, array in old.arrays.items() if re.fullmatch(r"model/.*\.conv1/kernel", name)]
    if convolutions:
        size, _, channels, filters = convolutions[0].shape
        network["policy_network" if is_policy else "reward_network"] = _CNN_BY_FIRST_LAYER[size, filters]
        if spaces["stack"] and not is_policy:
            network["reward_frames"] = channels
    if not is_policy and any(name.endswith("/filters") for name in old.arrays):
        network["reward_network"] = "keypoints"
    if not is_policy:
        network["n_preds"] = len(old.arrays["model/absorbing"])
    if (terms := old.arrays.get("model/additive/weights")) is not None:
        network["reward_changes"] = terms.shape[1] > spaces["observation_shape"][0] + spaces["action_size"]
    return network
