"""Random play before a run, to learn what an environment's spaces do not tell."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from rlhp.core.errors import RunError, UsageError, located
from rlhp.core.spec import EnvSpec, Traits
from rlhp.envs import charts, instances
from rlhp.envs.acting import random_policy
from rlhp.envs.make import make_batch
from rlhp.runtime.hangs import watched
from rlhp.runtime.helper import call_once
from rlhp.runtime.stopwatch import Stopwatch, has_spent, mean, typical

ENOUGH_STEPS = 1000
_LEAST_STEPS, _MOST_STEPS = 20, 20_000
_SECONDS, _SECONDS_IF_KNOWN = 3, 0.3
_STEPS_FOR_NOISE = 200
_NOISE_CORRELATION = 0.3
_TRUNCATIONS = 3
_EPISODES = 8  # where none meets a time limit


def tried_out(spec: EnvSpec) -> EnvSpec:
    """With its traits."""
    if spec.emulated:
        return spec
    try:  # OpenGL is kept out of this process
        traits = call_once("trial", spec.recipe.hang_timeout, _play, spec) if spec.recipe.draws else _play(spec)
        if not spec.known:
            traits = replace(traits, instances=instances.how_many(replace(spec, traits=traits)))
    except RunError as error:
        raise UsageError(f"{spec.id} failed in random play. {error}") from error
    return replace(spec, traits=traits)


def _play(spec: EnvSpec) -> Traits:
    """Until a reward has come and the episodes' length is clear, within bounds."""
    act, steps, paid, masked = random_policy(spec, np.random.default_rng(0)), 0, False, False
    ends: list[tuple[int, bool]] = []  # each episode's length, and whether it was truncated
    seen: list[np.ndarray] = []
    stopwatch, with_reset = Stopwatch(all_threads=spec.recipe.draws), set[int]()
    declared, is_known = spec.max_episode_steps, bool(spec.known and spec.max_episode_steps)
    try:
        with watched(spec.id, spec.recipe.hang_timeout), closing(make_batch(spec, 1, 0, may_draw_here=True)) as envs:
            observations, length, budget = envs.reset([0]), 0, _SECONDS_IF_KNOWN if is_known else _SECONDS
            while steps < _MOST_STEPS and not has_spent(budget, stopwatch.laps, with_reset):
                masked, actions = masked or envs.masks is not None, act(observations, envs.masks)
                with stopwatch.lap():
                    step = envs.step(actions)
                steps, length, paid = steps + 1, length + 1, paid or bool(step.true_rewards[0])
                if len(seen) < _STEPS_FOR_NOISE and not spec.is_image:
                    seen.append(step.outcomes[0])
                if step.ended[0]:
                    ends, length = [*ends, (length, bool(step.truncated[0]))], 0
                    with_reset.add(steps - 1)
                is_measured = (
                    is_known or len(ends) >= _EPISODES or sum(truncated for _, truncated in ends) >= _TRUNCATIONS
                )
                # An unknown environment that is cheap to step is played on, in case some state gives NaN.
                is_tried = paid and (is_known or has_spent(_SECONDS_IF_KNOWN, stopwatch.laps, with_reset))
                if is_measured and steps >= (_LEAST_STEPS if is_tried else ENOUGH_STEPS):
                    break
    except Exception as error:
        raise UsageError(f"{spec.id} failed after {steps} random steps. {located(error)}") from error
    limit = None if is_known else _time_limit(ends, length, bool(declared))
    cost = mean(stopwatch.laps, with_reset)
    return Traits(
        own_limit=limit if limit and limit < (declared or np.inf) else None,
        ends=bool(ends or declared),
        unpaid_steps=0 if paid else steps,
        masked=masked,
        noise=_noise(np.stack(seen)) if len(seen) >= _LEAST_STEPS else 0,
        seconds=cost.seconds,
        median_seconds=typical(stopwatch.laps).seconds,
        cpu_seconds=cost.cpu,
        distinct=charts.distinct(spec, np.stack(seen)) if len(seen) >= _LEAST_STEPS else [],
    )


def _noise(vectors: np.ndarray) -> int:
    """vectors: [time, number]."""
    ranks = vectors.argsort(0).argsort(0)  # which no unit or wild reading sways
    centred = ranks - ranks.mean(0)
    is_unrelated = np.abs((centred[1:] * centred[:-1]).mean(0)) < _NOISE_CORRELATION * centred.var(0)
    return int((is_unrelated & (vectors[1:] != vectors[:-1]).all(0)).sum())


def _time_limit(ends: list[tuple[int, bool]], unfinished: int, has_declared: bool) -> int | None:
    """The step at which every truncation came, and that no episode passed. Leaving some bounds truncates at any step.

    A real end shows no limit, even if it always comes at one step: better play may outlast it.
    """
    cuts, longest = [length for length, was_cut in ends if was_cut], max(ends, default=(0, False))[0]
    is_limit = len(cuts) >= (_TRUNCATIONS if has_declared else 1) and set(cuts) == {longest} and unfinished < longest
    return longest if is_limit else None
