"""A benchmark file: settings as in any settings file, where a list means "each of these"."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from rlhp.config.settings import FLAT, known_settings
from rlhp.core.errors import UsageError
from rlhp.runs.setup import plugins
from rlhp.runs.setup.settings import validate
from rlhp.storage import settings_file
from rlhp.storage.settings_file import Given

_PLURALS = {"envs": "env", "seeds": "seed"}
_MAX_RUNS = 100_000
_REFUSED = {
    "log_dir": "--out decides where runs go",
    "run_name": "--out decides where runs go",
    "render_episodes": "a benchmark opens no window",
    "tensorboard": "point TensorBoard at the --out folder instead",
}


@dataclass(frozen=True)
class Combination:
    """One value for each setting, to be run with each seed. published: a figure to show beside ours."""

    given: dict[str, Given]
    seeds: tuple[int, ...]
    published: str = ""
    controls: bool = True


def read(path: Path) -> list[Combination]:
    """Each `[[grid]]` table is a set of combinations of its own, over the settings at the top."""
    table, text = settings_file.read_table(path)
    grids = table.pop("grid", [{}])
    if not (isinstance(grids, list) and grids and all(isinstance(grid, dict) for grid in grids)):
        raise UsageError(f"{path}: write [[grid]], in double brackets, above each further set of combinations.")
    starts = [found.start() for found in re.finditer(r"^[ \t]*\[\[[ \t]*grid", text, re.MULTILINE)]
    usual = table.pop("published", "")
    controls = table.pop("controls", True)
    if not isinstance(controls, bool):
        raise UsageError(f"{path}: controls should be true or false, with no quotes.")
    shared = _choices(settings_file.as_given(table, path, text))
    combinations: list[Combination] = []
    for grid, start in zip(grids, itertools.chain(starts, itertools.repeat(0)), strict=False):
        published = grid.pop("published", usual)
        if isinstance(published, bool) or not isinstance(published, str | int | float):
            raise UsageError(f"{path}: published should be one number or text. Give each task a [[grid]] of its own.")
        choices = shared | _choices(settings_file.as_given(grid, path, text, start))
        if "env" not in choices:
            raise UsageError(f'{path} names no environment. Add a line such as envs = ["Pendulum-v1"].')
        if (count := math.prod(map(len, choices.values()))) > _MAX_RUNS:
            raise UsageError(f"{path} asks for {count:,} runs, and the limit is {_MAX_RUNS:,}. List fewer values.")
        combinations += _combine(choices, str(published), controls)
    return _with_own_settings(combinations)


def _with_own_settings(combinations: list[Combination]) -> list[Combination]:
    """A plug-in's settings stay only in the combinations that use it, where they are checked."""
    known = [known_settings(plugins.among(combination.given)) for combination in combinations]
    anywhere = set[str]().union(*known)
    for combination, own in zip(combinations, known, strict=True):
        for name in anywhere - own.keys():
            combination.given.pop(name, None)
        if combination.given.keys() - FLAT.keys():
            validate(combination.given)
    return combinations


def _choices(given: Mapping[str, Given]) -> dict[str, list[Given]]:
    """Every value of a built-in setting is checked by itself here, so that a slip costs no time."""
    choices: dict[str, list[Given]] = {}
    for key, setting in given.items():
        name, values = _PLURALS.get(key, key), setting.value
        if name in choices:
            raise UsageError(f"{setting.origin}: {name} is set twice. Keep one.")
        if name in _REFUSED:
            raise UsageError(f"{setting.origin}: remove {name}: {_REFUSED[name]}.")
        if key == "seeds" and isinstance(values, int | float | str) and not isinstance(values, bool):
            values = list(range(min(validate({"seed": setting}).run.seed, _MAX_RUNS + 1)))
        values = values if isinstance(values, list) else [values]
        if not values:
            raise UsageError(f"{setting.origin}: {key} has no values. Give at least one.")
        if len(values) > _MAX_RUNS:
            raise UsageError(f"{setting.origin}: {key} alone asks for over {_MAX_RUNS:,} runs. List fewer values.")
        choices[name] = [Given(value, setting.origin) for value in values]
        if name in plugins.FLAGS:
            choices[name] = [plugins.loaded({name: choice})[name] for choice in choices[name]]
        for choice in choices[name] if name in FLAT else ():
            validate({name: choice})
    return choices


def _combine(choices: Mapping[str, list[Given]], published: str, controls: bool) -> Iterator[Combination]:
    seeds = tuple(dict.fromkeys(validate({"seed": seed}).run.seed for seed in choices.get("seed", [Given(0, "")])))
    others = {name: values for name, values in choices.items() if name != "seed"}
    for values in itertools.product(*others.values()):
        yield Combination(dict(zip(others, values, strict=True)), seeds, published, controls)
