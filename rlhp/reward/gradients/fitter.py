"""Gradient steps on the ensemble."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rlhp.config.reward import RewardSettings
from rlhp.core.answer_model import p_left
from rlhp.core.errors import RunError
from rlhp.core.feedback import Feedback
from rlhp.networks.backend import tf
from rlhp.networks.weights import Adam
from rlhp.reward.feedback.comparisons import Comparison, sides, targets_of, task_gaps
from rlhp.reward.feedback.kinds import demonstrations, likelihood
from rlhp.reward.feedback.labellers import Answers, Verdict, from_predictions
from rlhp.reward.feedback.loss import preference_loss
from rlhp.reward.model.ensemble import Ensemble, member_name
from rlhp.reward.model.inputs import Inputs
from rlhp.reward.posterior.input_selection import input_gradients
from rlhp.reward.posterior.sparse_prior import NO_WEIGHTS
from rlhp.reward.posterior.task_reward import infer_beside_task

_LOSS_RATIOS = 1.1, 1.5
_MUON_DECAY = 0.5  # a penalty in the loss hardly shows in an orthogonalised step
_L2_FACTOR = 1.5
_LEAST_L2, _MOST_L2, _MOST_L2_GROWTH = 1e-6, 1.0, 100
# Inputs up to this size are prepared once for a round. Larger ones, such as pictures, are for each batch.
_PREPARED_BYTES = 64 << 20


class Batch(NamedTuple):
    """rows: [label], which comparisons it held. losses, probabilities: [member, label], from before the step."""

    rows: np.ndarray
    losses: np.ndarray
    probabilities: np.ndarray


def predictions(ensemble: Ensemble, comparisons: Sequence[Comparison]) -> np.ndarray:
    """[member, label]: P(left)."""
    left, right = np.split(ensemble.returns(sides(comparisons)), 2, 1)
    return p_left(left + ensemble.task_gain * task_gaps(comparisons) - right)


def adjusted_l2(l2: float, training_loss: float, held_out_loss: float, first_l2: float = 0.0) -> float:
    """The paper keeps the held-out loss between 1.1 and 1.5 times the training loss. Its bounds follow `first_l2`."""
    if held_out_loss > _LOSS_RATIOS[1] * training_loss:
        return min(max(l2 * _L2_FACTOR, _LEAST_L2), max(_MOST_L2, _MOST_L2_GROWTH * first_l2))
    if held_out_loss < _LOSS_RATIOS[0] * training_loss:
        return min(l2, max(l2 / _L2_FACTOR, _LEAST_L2))
    return l2


class Fitter:
    """Members share each batch. They differ in their first weights and in how they weigh each label."""

    def __init__(self, ensemble: Ensemble, settings: RewardSettings, implied: Sequence[Feedback] = ()) -> None:
        """implied: by demonstrations. They are fitted beside the labels, and are in no figure."""
        self.ensemble = ensemble
        self.implied = implied
        self._settings = settings
        self.l2 = settings.l2
        self.revives = True
        self.verdict = Verdict({}, 0.0)
        muon = [member_name(m, name) for m, member in enumerate(ensemble.members) for name in member.muon]
        self.adam = Adam(ensemble.variables, muon, _MUON_DECAY)
        signature = [ensemble.inputs.signature, *map(tf.TensorSpec, ([None], [None], [None, None], [2]))]
        self._graph = tf.function(self._step, autograph=False).get_concrete_function(*signature)

    def implied_beside(self, comparisons: Sequence[Comparison]) -> list[Comparison]:
        return [one for feedback in self.implied for one in likelihood(feedback, comparisons)]

    def _step(
        self, inputs: Inputs, targets: tf.Tensor, offsets: tf.Tensor, weights: tf.Tensor, rates: tf.Tensor
    ) -> tf.Tensor:
        ensemble = self.ensemble
        rate, l2 = tf.unstack(rates)
        with tf.GradientTape() as tape:
            returns = ensemble.scale * tf.reduce_sum(ensemble.forward(inputs, training=True), 2)
            left, right = tf.split(returns, 2, axis=1)
            left += offsets
            losses = preference_loss(left, right, targets, self._settings.random_answer_share)
            total = tf.reduce_sum(tf.reduce_sum(losses * weights, 1) / tf.maximum(tf.reduce_sum(weights, 1), 1))
            total += sum(member.penalty(l2) for member in ensemble.members)
        self.adam.apply(tape.gradient(total, self.adam.targets), rate)
        for member in ensemble.members:
            member.constrain()
        return tf.stack([losses, tf.sigmoid(left - right)])

    def descend(
        self,
        comparisons: Sequence[Comparison],
        weights: np.ndarray,
        total: int,
        rng: np.random.Generator,
        first: int = 0,
    ) -> Iterator[Batch]:
        """A training round's batches, from `first` to `total`, a step for each. weights: [member, label].

        The learning rate falls to zero in each round, so that the policy never gets weights in mid-swing.
        """
        labelled, comparisons = len(comparisons), [*comparisons, *self.implied_beside(comparisons)]
        weights = np.pad(weights, [(0, 0), (0, len(comparisons) - labelled)], constant_values=1)
        ensemble, n, segments, targets = self.ensemble, len(comparisons), sides(comparisons), targets_of(comparisons)
        ensemble.inferred = None
        if ensemble.members[0].screens:
            residuals = weights * (targets - predictions(ensemble, comparisons))
            gradients = input_gradients(segments, residuals, ensemble.inputs.moments)
            for member, own in zip(ensemble.members, gradients, strict=True):
                member.screen(own)
        for member in ensemble.members:
            member.begin_round(segments, ensemble.inputs.moments)
            member.reseed_dropout(rng)
            if self.revives:
                member.revive_idle_units(rng)
        weights = self._infer(comparisons, weights)
        offsets = ensemble.task_gain * task_gaps(comparisons)
        small = len(segments) * segments[0].observations.size * 4 <= _PREPARED_BYTES
        prepared = ensemble.inputs.of_segments(segments) if small else None
        size, order = min(self._settings.batch_size, n), np.zeros(0, int)
        for done in range(first, total):
            if len(order) < size:
                order = np.concatenate([order, rng.permutation(n)])
            rows, order = order[:size], order[size:]
            both = np.concatenate([rows, rows + n])
            inputs = prepared.take(both) if prepared else ensemble.inputs.of_segments([segments[i] for i in both])
            rates = np.array([self._settings.learning_rate * (1 - done / total), self.l2])
            others = (
                tf.constant(x.astype(np.float32)) for x in (targets[rows], offsets[rows], weights[:, rows], rates)
            )
            results = self._graph(inputs.tensors(), *others).numpy()
            if not np.isfinite(results[0]).all():
                raise RunError("The ensemble's loss became NaN or infinite. Lower --reward_predictor_learning_rate.")
            yield Batch(rows[rows < labelled], *results[..., rows < labelled])

    def _infer(self, comparisons: Sequence[Comparison], counts: np.ndarray) -> np.ndarray:
        """Sets the linear weights, and judges the labellers. Returns what each label then counts for in the loss."""
        ensemble, answers, verdicts = self.ensemble, Answers.of(comparisons), []
        gaps, gains = task_gaps(comparisons), []
        for (linear, terms), own in zip(ensemble.summed_terms(sides(comparisons)), counts, strict=False):
            left, right = np.split(terms, 2)
            prior = ensemble.prior(linear, comparisons)
            posterior = infer_beside_task(left - right, gaps, answers.counted(own), prior)
            linear.assign(posterior.mean[: terms.shape[1]] / ensemble.scale)
            gains += posterior.mean[terms.shape[1] :].tolist()
            verdicts.append(posterior.verdict)
        if gaps.any():
            gains = gains or infer_beside_task(np.zeros((len(gaps), 0)), gaps, answers, NO_WEIGHTS).mean.tolist()
        ensemble.task_gain = max(0.0, fmean(gains or [0]))
        # These speak for the whole network, but each is from fewer labels.
        foreseen = from_predictions(np.array([one.first_prediction for one in comparisons], float), answers)
        verdict = Verdict.averaged(verdicts) if verdicts else foreseen
        verdict = max(verdict, foreseen, key=attrgetter("evidence")) if foreseen.models else verdict
        people = {name: model for name, model in verdict.models.items() if name != demonstrations.LABELLER}
        self.verdict = Verdict(people, verdict.evidence)
        return np.asarray(counts * answers.weights * verdict.trust(answers.labellers))

    def take_member(self, m: int, other: "Fitter") -> None:
        """Replaces a member, and its optimiser's state, with the one in the same place of another ensemble."""
        for own_name, variable in self.ensemble.members[m].variables.items():
            name = member_name(m, own_name)
            ours, theirs = (
                [variable, *self.adam.moments(name)],
                [other.ensemble.variables[name], *other.adam.moments(name)],
            )
            for target, source in zip(ours, theirs, strict=True):
                target.assign(source)
