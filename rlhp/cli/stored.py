"""What the commands on a stored run share."""

import argparse
from pathlib import Path

from rlhp.config.settings import Settings
from rlhp.core.errors import StorageError, UsageError
from rlhp.core.seeding import evaluation_seed
from rlhp.runs.output.terminal import Terminal
from rlhp.runs.stored.run import StoredRun
from rlhp.storage.files import write_atomically


def opened(arguments: argparse.Namespace) -> StoredRun:
    return StoredRun(Path(arguments.run), Terminal().warn, arguments.supplied)


def first_seed(arguments: argparse.Namespace, settings: Settings) -> int:
    """--seed, or the first that the run was scored on."""
    return evaluation_seed(settings.run.seed) if arguments.first_seed is None else int(arguments.first_seed)


def write_chosen(path: Path, data: bytes, what: str = "file") -> None:
    """The user chose the path, so one that cannot be written is bad input."""
    try:
        write_atomically(path.expanduser(), data)
    except StorageError as error:
        raise UsageError(f"{error} Choose another {what}.") from None
