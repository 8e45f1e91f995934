"""The user's terms and edits, in a run's database. So a run never needs their file again."""

from collections.abc import Sequence

from rlhp.storage.database import Database
from rlhp.terms.given import TERMS, GivenTerm, from_stored


def stored_terms(database: Database) -> tuple[GivenTerm, ...]:
    return from_stored(database.state(TERMS) or ())


def store_terms(database: Database, terms: Sequence[GivenTerm]) -> None:
    """A change raises the revision, as a label does, so that the reward process reads it."""
    with database.transaction():
        if tuple(terms) != stored_terms(database):
            database.set_state(TERMS, [term.stored() for term in terms])
            database.set_state("revision", database.state("revision") + 1)
