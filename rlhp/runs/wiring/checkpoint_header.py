"""What a checkpoint says of itself."""

from typing import Any

from rlhp.config.settings import Settings
from rlhp.storage.run_folder import POLICY_CHECKPOINTS


def checkpoint_header(kind: str, settings: Settings, spaces: dict[str, Any]) -> dict[str, Any]:
    """`network` has the settings that rebuild its network, by flat name."""
    owner = settings.learner if kind == POLICY_CHECKPOINTS else settings.reward
    learner = {"algo": settings.learner.algo} if kind == POLICY_CHECKPOINTS else {}
    return {"kind": kind, "spaces": spaces, "network": owner.network.flat(), **learner}
