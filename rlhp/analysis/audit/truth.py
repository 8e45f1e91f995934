"""The learned reward against the true one, where there is one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rlhp.core.segments import Recording
from rlhp.core.spec import EnvSpec
from rlhp.networks.moments import InputMoments
from rlhp.reward.model.base import RewardModel
from rlhp.reward.model.term_reward import TermReward
from rlhp.runtime import heartbeat

# Observations, actions and outcomes, each [n, ...], to rewards [n].
Reward = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_TRANSITIONS, _DRAWS = (200, 2000), (8, 64)  # the least, as for pictures, and the most
_NUMBERS = 400  # wider observations get fewer of both
_RANDOM_FEATURES = 96
OPPOSED = -0.3  # a correlation


@dataclass(frozen=True)
class Truth:
    """Correlations and the distance are None where one of the rewards never varies. Returns are of segments.

    The distance is None too if the learned reward needs more than a step's own observations and action.
    """

    step_correlation: float | None
    return_correlation: float | None
    epic_distance: float | None
    true_returns: list[float]
    predicted_returns: list[float]

    @property
    def opposition(self) -> float | None:
        """The lower correlation, if the learned reward clearly goes against the true one."""
        lowest = min(self.step_correlation or 0.0, self.return_correlation or 0.0)
        return lowest if lowest < OPPOSED else None


def correlation(a: np.ndarray, b: np.ndarray) -> float | None:
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else None


def epic_distance(a: np.ndarray, b: np.ndarray) -> float | None:
    """√((1 − ρ) / 2) of two canonically shaped rewards (Gleave et al. 2021): 0 is alike, and 1 opposite."""
    rho = correlation(a, b)
    return None if rho is None else float(np.sqrt(max(0.0, 1 - rho) / 2))


def shaping(reward: Reward, transitions: Sequence[np.ndarray], gamma: float, draws: np.ndarray) -> np.ndarray:
    """γ E R(s′, A, S′) − E R(s, A, S′), which makes a reward canonical. `draws` are the rows of A and S′."""
    observations, actions, outcomes = transitions

    def expected(states: np.ndarray) -> np.ndarray:
        n = len(states)
        return np.mean([reward(states, actions[[a] * n], outcomes[[s] * n]) for a, s in draws], 0)

    return gamma * expected(outcomes) - expected(observations)


def _ridge(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The weights. It solves the smaller of two systems, so memory grows only linearly with the features."""
    if features.shape[1] <= len(features):
        return np.linalg.solve(features.T @ features + np.eye(features.shape[1]), features.T @ targets)
    return np.asarray(features.T @ np.linalg.solve(features @ features.T + np.eye(len(features)), targets))


def stand_in(spec: EnvSpec, transitions: Sequence[np.ndarray], rewards: np.ndarray, rng: np.random.Generator) -> Reward:
    """A ridge regression on random features. An environment tells its reward only for steps that happen.

    Features of one state come cheaper than those of a whole step, so that shaping is fitted as shaping.
    """
    moments = InputMoments(spec.observations)
    moments.observe(transitions[0])
    widths = spec.observations.n_numbers, 2 * spec.observations.n_numbers + spec.action_size
    of_state, of_step = (rng.standard_normal((width + 1, _RANDOM_FEATURES)) / width**0.5 for width in widths)

    def features(observations: np.ndarray, actions: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        states = [moments.standardise(array) for array in (observations, outcomes)]
        step = np.concatenate([*states, spec.actions.features(actions)], 1, dtype=float)
        single = [np.tanh(state @ of_state[1:] + of_state[0]) for state in states]
        return np.concatenate([10 * step, 10 * step**2, *single, 0.1 * np.tanh(step @ of_step[1:] + of_step[0])], 1)

    known = features(*transitions)
    known -= known.mean(0)
    weights = _ridge(known, rewards)
    return lambda *steps: features(*steps) @ weights


def _goes_by_the_step_alone(model: RewardModel) -> bool:
    """EPIC makes up steps, and those have no past and no `info`."""
    terms = model.fit.terms if isinstance(model, TermReward) else ()
    return not any(t.formula.memories or any(signal.op == "info" for signal in t.formula.signals) for t in terms)


def compare(spec: EnvSpec, ensemble: RewardModel, recordings: Sequence[Recording], gamma: float) -> Truth | None:
    """None where the environment paid nothing."""
    if not any(recording.true_rewards.any() for recording in recordings):
        return None

    def learned(*steps: np.ndarray) -> np.ndarray:
        heartbeat.beat()
        observations, actions, outcomes = (array[None] for array in steps)
        return np.asarray(ensemble.rewards(observations, actions, outcomes)[0])

    rng = np.random.default_rng(0)
    steps = [(recording, t) for recording in recordings for t in range(recording.segment.steps)]
    share = 0 if spec.is_image else _NUMBERS / spec.observations.n_numbers
    n_transitions, n_draws = (int(np.clip(share * most, least, most)) for least, most in (_TRANSITIONS, _DRAWS))
    steps = [steps[i] for i in rng.permutation(len(steps))[:n_transitions]]
    ends = np.stack([spec.unstacked(r.segment.observations[t : t + max(spec.stack, 1) + 1]) for r, t in steps])
    transitions = ends[:, 0], np.stack([r.segment.actions[t] for r, t in steps]), ends[:, 1]
    true, draws = (
        np.array([r.true_rewards[t] for r, t in steps], np.float64),
        rng.integers(len(steps), size=(n_draws, 2)),
    )
    segments = [recording.segment for recording in recordings]
    paid = {id(one): own.mean(1) for one, own in zip(segments, ensemble.segment_rewards(segments), strict=True)}
    if _goes_by_the_step_alone(ensemble):
        predicted = learned(*transitions)
        # A picture is taken to show its step's reward. That makes the true reward canonical as it is.
        shaped = 0 if spec.is_image else shaping(stand_in(spec, transitions, true, rng), transitions, gamma, draws)
        distance = epic_distance(true + shaped, predicted + shaping(learned, transitions, gamma, draws))
    else:
        predicted, distance = np.array([paid[id(r.segment)][t] for r, t in steps]), None

    true_returns = np.array([recording.true_return for recording in recordings])
    returns = np.array([paid[id(segment)].sum() for segment in segments])
    correlations = correlation(true, predicted), correlation(true_returns, returns)
    return Truth(*correlations, distance if np.ptp(true) else None, true_returns.tolist(), returns.tolist())
