"""Migrations of config.toml. They spell out the old names and values, so that no later change of code alters them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Table = dict[str, Any]


@dataclass(frozen=True)
class Change:
    """What became of the settings from one version to the next. Calling it migrates a file's table.

    renamed: the new name, by the old one. removed: a sentence on what to do without it, by name.
    convert: changes values, and is given them under their old names.
    """

    renamed: Mapping[str, str] = field(default_factory=dict)
    removed: Mapping[str, str] = field(default_factory=dict)
    convert: Callable[[Table], Table] = dict

    def __call__(self, table: Table, path: Path) -> Table:
        kept = {name: value for name, value in self.convert(table).items() if name not in self.removed}
        return {self.renamed.get(name, name): value for name, value in kept.items()}


def fate_of(name: str, changes: Sequence[Change]) -> str | None:
    """For a person who still writes this name: what became of it. None if it was neither renamed nor removed."""
    now = name
    for change in changes:
        if now in change.removed:
            return f"the setting {name} has been removed. {change.removed[now]}"
        now = change.renamed.get(now, now)
    return None if now == name else f"the setting {name} has been renamed. Write {now}."


def _every_label_counts(old: Table) -> Table:
    """Version 1 stored the default limit of 3,000 as if it had been chosen. The paper's preset does choose it."""
    was_default = old.get("max_prefs") == 3000 and old.get("preset") != "paper"
    return {name: value for name, value in old.items() if not (name == "max_prefs" and was_default)}


CHANGES = (
    Change(convert=_every_label_counts),
    Change(removed={"rescue": "Leave it out: a stalled policy gets a warning, and no restart."}),
    Change(
        removed={"reward_change_share": "Leave it out: the labellers' credit for progress is learned, and not paid."}
    ),
)
