"""Fuzzes the parser of formulas, and all that takes what it has parsed. Flags go to libFuzzer.

    uv run --with atheris python scripts/fuzz_parser.py -max_total_time=120

Any text must give a `FormulaError` that can be printed, or else a formula that can be stored, put into words, paid and
exported.
"""

import math
import random
import re
import sys
from typing import Any

import atheris
import numpy as np
from gymnasium import spaces

with atheris.instrument_imports(include=["rlhp.terms", "rlhp.exchange"]):
    from rlhp.config.settings import Settings
    from rlhp.core.actions import Actions
    from rlhp.core.segments import Segment
    from rlhp.core.spaces import Observations
    from rlhp.core.spec import EnvSpec, Names, Recipe
    from rlhp.exchange import python_file
    from rlhp.reward.model.fit import Fit, Term
    from rlhp.reward.model.term_reward import TermReward
    from rlhp.terms.formula import COMPARISONS, FUNCTIONS
    from rlhp.terms.parsing import FormulaError, parse, parse_stored

_BOX, _NAMES = spaces.Box(-np.inf, np.inf, (2,)), Names(["x", "größe"], ["min", "y"])
_SPEC = EnvSpec(Recipe("", "", b"", {}), "vector", Observations(_BOX), Actions(_BOX), 0, 30, None, names=_NAMES)
_MODEL = TermReward(_SPEC, Settings().with_flat(reward_network="sparse").reward, 2)
_SEEN = np.array([[0, 1], [-2, np.inf], [3e38, 0]], np.float32)
_EPISODE = Segment(_SEEN, np.zeros((2, 2), np.float32), 2)
_PIECES = (
    *(f"{name}({', '.join(['x', '2', 'y'][: count or 3])})" for name, count in FUNCTIONS.items()),
    *(f"0 {op} größe {op} obs[0] - 1e299" for op in (*COMPARISONS, *"+-*/", "**")),
    "-abs(hypot(x - prev(y), action[0]) - 0.35) * (1 - ever(info.a.b > 0)) / ended",
    "clip((1 - x) / 2, 0, 1) * tanh(smooth(-x, 1e-9) ** 2) + near(max(0 * x, -1), 0, 0)",
    *("0", "1", "-x", "5e-324", "1e299", "x * 0", "1 - x", "x / 1e-320", "x > 0", "x - prev(x)"),
)


def check(data: bytes) -> None:
    signals = _MODEL.signals
    try:
        formula = parse(data.decode(errors="surrogateescape"), signals.by_name)
    except FormulaError as error:
        assert str(error).encode()
        return
    assert parse_stored(formula.text()) == formula
    _MODEL.take(Fit([Term(formula, 1.0, 1.0, 1.0)]))
    with np.errstate(all="ignore"):
        assert np.isfinite(_MODEL.step_rewards([_EPISODE])).all()
    exported: dict[str, Any] = {}
    exec(python_file.of_reward(_MODEL, 0.9), exported)
    reward = exported["Reward"]()
    assert all(math.isfinite(reward(_SEEN[t], _EPISODE.actions[t], _SEEN[t + 1], {})) for t in range(2))


def mutated(data: bytes, most: int, seed: int) -> bytes:
    """Changed bytes seldom parse, so half of the time a formula takes the place of a name or a number."""
    rng, leaves = random.Random(seed), list(re.finditer(rb"\b(x|y|\d)\b(?![.\]])", data))
    if rng.random() < 0.5:
        return bytes(atheris.Mutate(data, most))
    start, stop = rng.choice(leaves).span() if leaves else (0, len(data))
    return (data[:start] + b"(%b)" % rng.choice([data, *map(str.encode, _PIECES)]) + data[stop:])[:most]


if __name__ == "__main__":
    atheris.Setup([*sys.argv, "-max_len=2100", "-timeout=5"], check, custom_mutator=mutated)
    atheris.Fuzz()
