"""Makes clips long enough for a labeller to see what the user's terms remember, or all of a process's episode."""

import math
from collections.abc import Collection, Iterable

from rlhp.config.settings import Settings
from rlhp.core.spec import EnvSpec
from rlhp.terms.formula import Formula

_MOST_SECONDS, _MOST_STEPS = 20, 400
_SPANS_IN_A_CLIP = 2
_STEPS_AT_A_GLANCE = 200
_COUNTS, _LEAST_COUNT = ("max_segs", "min_segments_to_test", "pool_sample"), 64  # of segments


def _seconds_to_show(memory: Formula) -> float:
    """What has happened may lie anywhere in the episode."""
    if memory.op in ("swing", "smooth"):
        return float(_SPANS_IN_A_CLIP * memory.arguments[1].value)
    return math.inf if memory.op in ("ever", "since") else 0


def lengthened(settings: Settings, spec: EnvSpec, formulas: Iterable[Formula], given: Collection[str]) -> Settings:
    """An episode holds a whole number of the longer clips. Fewer of them are kept, so that a round costs no more.

    A person reads a long chart as fast as a short one, whose totals reward running down a store that others filled.
    """
    seconds = max((_seconds_to_show(memory) for formula in formulas for memory in formula.memories), default=0)
    most, usual = max(1, min(_MOST_STEPS, int(_MOST_SECONDS * spec.fps))), settings.labels.segment_length
    wanted = math.ceil(min(seconds * spec.fps, most))
    if settings.asks_a_person and spec.is_charted and not spec.has_picture:
        wanted, most = max(wanted, _STEPS_AT_A_GLANCE), max(most, _STEPS_AT_A_GLANCE)
    if wanted <= usual or "segment_length" in given:
        return settings
    limit = min(filter(None, (settings.acting.train_episode_steps, spec.episode_steps)), default=wanted)
    length = max(limit // max(limit // wanted, math.ceil(limit / most)), usual)
    counts = {name: settings.flat()[name] for name in _COUNTS if name not in given}
    fewer = {name: max(count * usual // length, min(count, _LEAST_COUNT)) for name, count in counts.items()}
    return settings.with_flat(segment_length=length, **fewer)
