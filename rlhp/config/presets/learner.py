"""Which learner an environment gets, where the user names none."""

from typing import NamedTuple

from rlhp.core.spec import EnvSpec

# SAC needs about a fifth of PPO's steps, and spends about this long learning from each.
_COSTLY_STEP_SECONDS = 0.001
_MANY_NUMBERS = 512


class Choice(NamedTuple):
    """algo: None leaves it to the preset. reason: follows "because"; empty where SAC cannot run."""

    algo: str | None
    reason: str


def can_replay(spec: EnvSpec) -> bool:
    """Whether SAC suits its spaces."""
    has_numbers = not spec.is_image and spec.observations.n_numbers <= _MANY_NUMBERS
    return has_numbers and not spec.n_actions and spec.actions.is_bounded


def choose(spec: EnvSpec, suite_algo: str | None) -> Choice:
    """suite_algo: what won on its suite. Only the user's own environments go by the clock, which varies."""
    if spec.is_image or spec.n_actions:
        return Choice(None, "")
    if not spec.actions.is_bounded:
        return Choice(None, "the actions have no bounds")
    if spec.observations.n_numbers > _MANY_NUMBERS:
        return Choice(None, "it sees too many numbers to replay")
    if suite_algo:
        return Choice(suite_algo, "this suite's steps are costly, so each is replayed")
    if spec.known or spec.traits.median_seconds < _COSTLY_STEP_SECONDS:
        return Choice(None, "steps are cheap")
    return Choice("sac", f"a step takes {spec.traits.median_seconds * 1000:.1f} ms, so each is replayed")
