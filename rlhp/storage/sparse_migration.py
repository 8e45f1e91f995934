"""The sparse reward network of checkpoints up to version 5.

A checkpoint does not hold the bounds of the actions or the values of discrete observations, which formulas need. So the
network is only set apart here, and `reward/model/from_sparse.py` makes terms of it once the environment is known.
"""

from pathlib import Path

import numpy as np

from rlhp.core.checkpoint import Checkpoint, part, prefixed

_KEPT_SETTINGS = "peaked_reward", "reward_dips", "reward_sparsity"
_ITS_SETTINGS = (*_KEPT_SETTINGS, "reward_changes", "reward_change_share", "reward_inputs")


def sparse_as_terms(old: Checkpoint, path: Path) -> Checkpoint:
    """Where it was anchored to another run's reward, the reward as it stands takes the anchor's place."""
    network = old.values["network"]
    if "model/member0/additive" not in old.arrays:  # version 0.1 stored its settings with every other network too
        others = {name: value for name, value in network.items() if name not in _ITS_SETTINGS}
        return Checkpoint(old.arrays, old.values | {"network": others})
    model = part("model", old.arrays) | {"change_share": np.array(float(network.get("reward_change_share", 1)))}
    arrays = {name: one for name, one in old.arrays.items() if not name.startswith(("model/", "anchor/", "optimiser/"))}
    kept = {name: network[name] for name in _KEPT_SETTINGS if name in network}
    values = old.values | {"network": {"reward_network": "sparse", **kept}}
    if "progress" in values:  # its last fit is not done again, so that it pays the same until the labels change
        values["progress"] = values["progress"] | {"given": [], "was_last": True}
    return Checkpoint(arrays | prefixed("model/sparse", model), values)
