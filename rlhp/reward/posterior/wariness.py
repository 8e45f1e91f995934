"""Once no more labels will come, what none of them covers must not look good.

Labels on bodies that all walk say nothing against lying down. So where the policy goes beyond every labelled value of
a signal, that costs a bounded amount, unless the labels clearly ask for more of it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rlhp.core.segments import Segment
from rlhp.reward.library.shapes import ramp
from rlhp.reward.library.survey import Ranges, Survey, rounded, spread_out
from rlhp.reward.model.fit import Fit, Term
from rlhp.reward.model.term_reward import TermReward
from rlhp.terms.evaluation import Evaluator
from rlhp.terms.formula import Formula

SOURCE = "wariness"
_MOST_SEGMENTS, _SURVEYED_STEPS, _MOST_TERMS = 200, 20_000, 8
_POOR = 0.02  # the share of steps that pay less than a poor one
_WIDTH = 0.15  # of the labelled range, over which the cost comes in
_OFTEN = 0.15  # of the policy's steps are that far out
_COST = 0.4  # in deviations of the labelled steps' rewards. With much more, a body dares only to stand
_ASKING, _TRIFLE = 0.6, 0.05  # the share of plausible rewards that must ask for more, and by what share of the cost


def _rewards(model: TermReward, segments: Sequence[Segment]) -> np.ndarray:
    return np.concatenate(model.step_rewards(spread_out(segments, _MOST_SEGMENTS)), 1)


def _is_asked_for(
    model: TermReward, present: Sequence[Segment], signal: Formula, bounds: tuple[float, float], least: float
) -> bool:
    """Whether most plausible rewards would pay at least so much less if the signal kept within the bounds."""
    if not (draws := model.fit.draws):
        return True
    rows = [i for i, formula in enumerate(draws.formulas) if signal in formula.signals and not formula.memories]
    steps = model.signals.of_segments(spread_out(present, _MOST_SEGMENTS // 4))
    before, after = steps.before.copy(), steps.after.copy()
    for seen in (before, after):
        seen[..., signal.value] = seen[..., signal.value].clip(*bounds)
    free, held = (
        Evaluator(own, model.spec.fps).stacked([draws.formulas[i] for i in rows]).mean((1, 2))
        for own in (steps, steps._replace(before=before, after=after))
    )
    return bool((draws.weights[:, rows] @ (free - held) > least).mean() >= _ASKING)


def _costs(model: TermReward, labelled: Sequence[Segment], present: Sequence[Segment]) -> list[Term]:
    """Those that the fit does not have yet, for the signals that are furthest out."""
    signals, weight = model.signals, -rounded(_COST * float(_rewards(model, labelled).std()), 2)
    numbers = [signal for signal in signals.observed if signal not in signals.values]
    steps = min(_SURVEYED_STEPS, 200 * _SURVEYED_STEPS // len(signals.observed))
    ranges = Ranges.of(Survey(signals, labelled, steps).values(numbers))
    now, widths = Survey(signals, present).values(numbers), _WIDTH * (ranges.high - ranges.low)
    ends = np.stack([ranges.low - widths, ranges.high + widths])
    shares = np.stack([now < ends[0, :, None], now > ends[1, :, None]]).mean(2) * (widths > 0)
    costs, known = [], {term.formula for term in (*model.fit.terms, *model.fit.unpaid)}
    for side, i in sorted(np.argwhere(shares > _OFTEN).tolist(), key=lambda place: -shares[*place]):
        grain, edges = ranges.step[i] / 10, ((ranges.low, ranges.high)[side][i], ends[side, i])
        start, stop = (rounded(round(edge / grain) * grain) for edge in edges)
        formula, bounds = start != stop and ramp(numbers[i], start, stop), (-np.inf, start) if side else (start, np.inf)
        if (
            formula
            and formula not in known
            and not _is_asked_for(model, present, numbers[i], bounds, -_TRIFLE * weight)
        ):
            costs.append(Term(formula, weight, weight, weight, source=SOURCE))
    return costs[: _MOST_TERMS - sum(term.source == SOURCE for term in model.fit.terms)] if weight else []


def wary(model: TermReward, labelled: Sequence[Segment], present: Sequence[Segment], luck: frozenset[Formula]) -> Fit:
    """The model's own fit, if the present segments call for nothing more. luck: signals that cost nothing anywhere."""
    fit = model.fit
    if present and (costs := [one for one in _costs(model, labelled, present) if not one.formula.signals <= luck]):
        fit = replace(fit, terms=[*fit.terms, *costs])
    if any(segment.ended_early for segment in labelled):
        return fit
    # An end that no label has shown is worse than a poor step. Or a body that has yet to learn would rather fall.
    paid = TermReward(model.spec, model.settings, model.segment_length)
    paid.take(fit)
    groups = [[replace(one, length=one.steps) for one in group] for group in (labelled, present) if group]
    poor = min(float(np.quantile(_rewards(paid, group), _POOR)) for group in groups)
    is_too_good = fit.absorbing > poor and any(segment.ended_early for segment in present)
    return replace(fit, absorbing=poor - float(_rewards(paid, groups[0]).std())) if is_too_good else fit
