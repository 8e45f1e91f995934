"""The tables of learning.toml and speed.toml. A row has its table's keys, and its own lie over them.

measure: the function that gives a row's figures for one seed, as `module:name` within `measures`.
columns: the figures that are shown. The first is shown for each seed. alone: nothing else may run beside it.
needs: a module, a file in the checkout, or `gpu`. In a text, {row} and {seed} stand for those, and {name} for the row
in lower case. headline: rows that share one are a line of the README.
Any other key is the measure's own.
"""

import pkgutil
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rlhp.runtime import machine

ROOT = Path(__file__).parents[1]

Figures = dict[str, float | str]


@dataclass(frozen=True)
class Row:
    table: str
    name: str
    values: Mapping[str, Any]

    def __str__(self) -> str:
        return f"{self.table}/{self.name}"

    @property
    def seeds(self) -> list[int]:
        return list(self.values["seeds"])

    @property
    def is_alone(self) -> bool:
        return bool(self.values.get("alone"))

    @property
    def lack(self) -> str | None:
        """What it needs, and this machine does not have."""
        if (need := self.values.get("needs")) is None:
            return None
        is_there = machine.gpu() if need == "gpu" else (ROOT / need).exists() if "/" in need else find_spec(need)
        return None if is_there else str(need)

    def words(self, key: str, seed: int, **more: object) -> list[str]:
        fields = {"row": self.name, "name": self.name.lower(), "seed": seed, **more}
        return [word.format(**fields) for word in shlex.split(self.values.get(key, ""))]

    @property
    def function(self) -> Any:
        return pkgutil.resolve_name(f"benchmarks.measures.{self.values['measure']}")

    def measure(self, seed: int, out: Path) -> Figures:
        return dict(self.function(self, seed, out))


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[Row]


def read() -> dict[str, Table]:
    tables = {}
    for path in sorted(Path(__file__).parent.glob("*.toml")):
        for name, values in tomllib.loads(path.read_text(encoding="utf-8")).items():
            listed = values.pop("rows")
            own = {row: {} for row in listed} if isinstance(listed, list) else listed
            rows = [Row(name, row, values | more) for row, more in own.items()]
            tables[name] = Table(values["columns"], rows)
    return tables
