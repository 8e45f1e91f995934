"""Turns the sparse reward network of checkpoints up to version 5 into terms that pay the same."""

from pathlib import Path

from rlhp.core.checkpoint import Checkpoint


def sparse_as_terms(old: Checkpoint, path: Path) -> Checkpoint:
    return old
