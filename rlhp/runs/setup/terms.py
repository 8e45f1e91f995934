"""Reads the terms that the settings name, against the environment's signals."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from rlhp.config.settings import Settings
from rlhp.core.errors import UsageError
from rlhp.core.signals import IN_SCENE
from rlhp.core.spec import EnvSpec
from rlhp.storage import terms_file
from rlhp.storage.database import Database
from rlhp.terms.formula import Formula
from rlhp.terms.given import GivenTerm, Origin, check_count, with_terms, without_file, written
from rlhp.terms.signals import Signals


def asked_terms(
    settings: Settings, spec: EnvSpec, given: Collection[str], earlier: Sequence[GivenTerm] = ()
) -> tuple[GivenTerm, ...]:
    """A run's terms, with those of the settings that are `given`. A file takes the place of an earlier one."""
    if not settings.mode.trains_reward:
        return ()
    values = settings.flat()
    asked = {name: values[name] for name in ("terms", "term", "only_terms") if name in given and values[name]}
    if asked and not settings.has_term_reward:
        cause = f"{spec.id}'s observations are pictures"
        cause = cause if spec.is_image else f"--reward_network is {settings.reward.network.kind}, and not sparse"
        raise UsageError(f"--{next(iter(asked))} needs a reward that is a sum of terms, but {cause}.")
    terms = without_file(earlier) if "terms" in asked else earlier
    terms = with_terms(terms, _read(asked.get("terms"), asked.get("term", ()), spec) if asked else ())
    if "only_terms" in asked and not (terms or settings.model.url):
        raise UsageError("--only_terms weighs your own terms alone, and there are none. Give --terms FILE or --term.")
    return terms


def warn_of_missing_info(database: Database, keys: Collection[str], warn: Callable[[str], None]) -> None:
    """For labels that were given before a term named these entries."""
    shown = [label.clips for label in database.labels()] if keys else []
    known = {name: {*database.segment(name).info} for name in {name for clips in shown for name in clips}}
    of_scene = sorted(key for key in keys if key.startswith(IN_SCENE))[:1]
    for key in [*sorted(key for key in keys if not key.startswith(IN_SCENE)), *of_scene]:
        if count := sum(any(key not in known[name] for name in clips) for clips in shown):
            earlier = f"{count:,} earlier label{'s' * (count != 1)}"
            what = "record of the MuJoCo scene" if key in of_scene else f"info.{key}"
            warn(f"The clips of {earlier} have no {what}, so only other labels can weigh it.")


def _read(path: str | None, formulas: Sequence[str], spec: EnvSpec) -> list[GivenTerm]:
    listed = terms_file.read(Path(path)) if path else []
    origins: list[Origin] = ["file" if i < len(listed) else "flag" for i in range(len(listed) + len(formulas))]
    listed += [(f"--term, formula {i + 1}", {"formula": text}) for i, text in enumerate(formulas)]
    check_count(len(listed))
    signals, terms, places = Signals(spec).by_name, [], dict[Formula, str]()
    for (place, entry), origin in zip(listed, origins, strict=True):
        try:
            terms.append(term := written(entry, signals, origin))
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None
        if (first := places.setdefault(term.formula, place)) != place:
            raise UsageError(f"{place}: this is the same formula as {first}. Keep one.")
    return terms
