"""The terms that a model proposes: read from its answer, tried, and taken in among a run's own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rlhp.core.errors import UsageError
from rlhp.language.prompts import TERMS_SCHEMA, for_mending
from rlhp.language.scene import Scene
from rlhp.language.server import ModelError, Server
from rlhp.storage.terms_file import last_list
from rlhp.terms.given import MOST_TERMS, GivenTerm, Weighed, with_terms, written
from rlhp.terms.info import as_typed, info_keys
from rlhp.terms.room import Room

_MOST_PROPOSED, _LONGEST_PROBLEM = 12, 300
_ANSWER_TOKENS, _REPEATED_CHARACTERS = 4000, 3000


class Proposal(NamedTuple):
    """problems: why other terms were left out."""

    terms: tuple[GivenTerm, ...]
    problems: tuple[str, ...]


def _entries(answer: str) -> list[Any]:
    try:
        entries = last_list(answer)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The list of terms is not JSON: {error}.") from None
    if not entries:
        raise UsageError('The answer holds no list of the form {"terms": [...]}.')
    return entries


def _tried(entry: Any, scene: Scene) -> GivenTerm:
    """With no weight, it is taken to pay as it is written."""
    if isinstance(entry, Mapping):
        name = entry.get("name")
        entry = {key: entry.get(key) for key in ("formula", "weight")} | {"name": name and str(name)[:80]}
    term = written(entry, scene.signals.by_name, "model")
    for key in sorted(info_keys([term.formula]) - {*scene.spec.info_keys}):  # it may well hold the true reward
        raise UsageError(f"There is no signal {as_typed(key)}.")
    if not scene.varies(term.formula):
        raise UsageError(f"{entry['formula']!r} has the same value whatever the agent does.")
    return term if term.weight is not None else replace(term, weight=1.0)


def read(answer: str, scene: Scene, room: Room, beside: Sequence[GivenTerm] = ()) -> Proposal:
    """beside: the terms that stay, and share the room."""
    try:
        entries = _entries(answer)
    except UsageError as error:
        return Proposal((), (str(error),))
    terms, problems = list[GivenTerm](), []
    for number, entry in enumerate(entries[:_MOST_PROPOSED], 1):
        try:
            if not _fits(term := _tried(entry, scene), [*beside, *terms], room):
                raise UsageError("It remembers more than the agent has room for.")
            terms += [term] if term.weight and all(term.formula != other.formula for other in terms) else []
        except UsageError as error:
            problems.append(f"Term {number}: {error}"[:_LONGEST_PROBLEM])
    if entries[_MOST_PROPOSED:]:
        problems.append(f"Only the first {_MOST_PROPOSED} terms count.")
    return Proposal(tuple(terms), tuple(problems or ["Every weight is 0."] * (not terms)))


def _fits(term: GivenTerm, others: Sequence[GivenTerm], room: Room) -> bool:
    return len(others) < MOST_TERMS and room.holds(one.formula for one in (term, *others) if one.is_own)


def ask(server: Server, prompt: str, scene: Scene, room: Room, beside: Sequence[GivenTerm] = ()) -> Proposal:
    """What cannot be used is sent back once."""
    answer = server.ask([prompt], TERMS_SCHEMA, _ANSWER_TOKENS)
    if not (first := read(answer, scene, room, beside)).problems:
        return first
    try:
        turns = [prompt, answer[-_REPEATED_CHARACTERS:] or "(nothing)", for_mending(first.problems)]
        second = read(server.ask(turns, TERMS_SCHEMA, _ANSWER_TOKENS), scene, room, beside)
    except ModelError:
        return first
    if len(second.terms) >= len(first.terms):
        return second
    new = [term for term in second.terms if all(term.formula != old.formula for old in first.terms)]
    terms = list(first.terms)  # it gave only what it had mended
    for term in new:
        terms += [term] * _fits(term, [*beside, *terms], room)
    return Proposal(tuple(terms), second.problems if new else first.problems)


def staying(terms: Iterable[GivenTerm], in_use: Iterable[Weighed]) -> list[GivenTerm]:
    """When a model proposes anew. Of its earlier terms, those stay that the labels bear out, and lose their guesses."""
    sure, kept = [term.formula for term in in_use if term.is_sure], {}
    for term in terms:
        if term.origin != "model" or term.fixed is not None:
            kept[term.formula] = replace(term, weight=None) if term.origin == "model" else term
        elif form := next((one for one in sure if one.is_like(term.formula)), None):  # with the numbers that they chose
            kept.setdefault(form, replace(term, formula=form, weight=None))
    return [*kept.values()]


def adopted(kept: Sequence[GivenTerm], proposed: Iterable[GivenTerm], room: Room) -> tuple[GivenTerm, ...]:
    """A person's own terms and edits stand."""
    terms, own = tuple(kept), {term.formula for term in kept if term.origin != "model"}
    for term in proposed:
        terms = with_terms(terms, [term]) if term.formula not in own and _fits(term, terms, room) else terms
    return terms
