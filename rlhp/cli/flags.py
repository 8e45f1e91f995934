"""Parsed flags as settings."""

import argparse
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rlhp.config.settings import Settings
from rlhp.runs.setup import plugins
from rlhp.storage import settings_file
from rlhp.storage.settings_file import Given


def with_file(flags: Mapping[str, Any], config: Path | None) -> dict[str, Given]:
    """The settings file's, under the flags', with the plug-ins that they name."""
    given = settings_file.read(config.expanduser()) if config else {}
    if "run_name" in flags:
        given.pop("log_dir", None)
    return plugins.loaded(
        given | {name: Given(value, f"--{name}") for name, value in flags.items() if value is not None}
    )


def first_seed(arguments: argparse.Namespace, settings: Settings) -> int:
    """--seed, or the first that the run was scored on."""
    from rlhp.core.seeding import evaluation_seed

    return evaluation_seed(settings.run.seed) if arguments.first_seed is None else int(arguments.first_seed)


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.strip().lstrip("-").isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(
                f"{text!r} should be a whole number, at least {least} and at most {most:,}"
            )
        return int(text)

    return read
