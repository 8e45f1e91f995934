"""Finds a query's best and worst segment by asking a judge that only compares two."""

from collections.abc import Generator, Sequence

from rlhp.core.labels import Answer, BestWorst, Choice

Pair = tuple[int, int]


def knockout(size: int) -> Generator[Pair, Choice, Answer]:
    """Yields pairs of positions, is sent the choice for each, and returns the query's answer.

    One knockout finds the best, and another among the rest finds the worst: at most 2 × size − 3 comparisons, none of
    them twice. A tie keeps the earlier segment. If the first meets only ties, all are equal. One skip skips the query.
    """
    if size == 2:
        return (yield 0, 1)
    known: dict[Pair, Choice] = {}

    def survivor(positions: Sequence[int], replaced_on: Choice) -> Generator[Pair, Choice, int | None]:
        holder = positions[0]
        for challenger in positions[1:]:
            if (pair := (holder, challenger)) not in known:
                known[pair] = yield pair
            if known[pair] == "skip":
                return None
            if known[pair] == replaced_on:
                holder = challenger
        return holder

    if (best := (yield from survivor(range(size), "right"))) is None:
        return "skip"
    if set(known.values()) <= {"equal", "neither"}:
        return "equal" if "equal" in known.values() else "neither"
    worst = yield from survivor([position for position in range(size) if position != best], "left")
    return "skip" if worst is None else BestWorst(best, worst)
