"""Parsed flags as settings."""

import argparse
from collections.abc import Callable

from rlhp.config.settings import FLAT, Settings
from rlhp.runs.setup.settings import validate
from rlhp.runtime import machine
from rlhp.storage import settings_file
from rlhp.storage.settings_file import Given


def given_settings(arguments: argparse.Namespace) -> dict[str, Given]:
    """The settings file's, under the flags'. Each has been checked by itself."""
    values = vars(arguments)
    given = settings_file.read(values["config"].expanduser()) if values.get("config") else {}
    if "run_name" in values:
        given.pop("log_dir", None)
    given |= {name: Given(values[name], f"--{name}") for name in FLAT if values.get(name) is not None}
    if validate(given).run.debug:
        machine.be_verbose()
    return given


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
