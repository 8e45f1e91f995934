"""The policy and the learned reward as TensorFlow functions of batches in the environment's own structure and units."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from rlhp.core.actions import Actions
from rlhp.core.errors import UsageError
from rlhp.core.spaces import Numbers, Observations, Path, Picture, at, nested
from rlhp.envs.masks import MASK_KEY
from rlhp.envs.scores import visible_in
from rlhp.networks.backend import tf
from rlhp.networks.moments import Moments
from rlhp.networks.parts import as_bytes
from rlhp.policy.learners.interface import Policy
from rlhp.policy.networks.actor_critic import ActorCritic
from rlhp.policy.networks.distributions import legal_logits
from rlhp.policy.networks.squashed_gaussian import SquashedGaussian
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.model.inputs import Inputs

GraphPolicy = ActorCritic | SquashedGaussian

_TINY = 1e-7


def exportable(policy: Policy) -> GraphPolicy:
    if not isinstance(policy, GraphPolicy):
        raise UsageError("This run's learner has no TensorFlow policy to export. Use rlhp.load(run).policy.")
    return policy


def decided(
    policy: GraphPolicy,
    dtype_of: Callable[[spaces.Space[Any]], Any],
    observations: Any,
    mask: Any = None,
    noise: Any = None,
) -> Any:
    """In the space's structure, each part with n first, and within any mask in the observations.

    mask: [n, logit], 0 where a value is illegal. noise: [n, size], standard normal. With none, or 0, the likeliest.
    """
    layout, inputs = policy.spec.actions, _inputs(policy.moments, policy.spec.observations, observations)
    output = policy.output(inputs) if noise is None else _sampled(policy, inputs, noise)
    parts: list[tf.Tensor] = []
    if layout.groups:
        logits = output[:, : layout.logits]
        for flags in (None if policy.spec.unfit_mask else _observed_mask(layout, observations), mask):
            logits = logits if flags is None else legal_logits(logits, tf.cast(flags, tf.float32) != 0)
        chosen = tf.stack([tf.argmax(group, 1) for group in tf.split(logits, layout.groups, 1)], 1)
        chosen += layout.firsts.astype(np.int64)
        parts += tf.split(chosen, [part.count for part in layout.parts if len(part.groups)], 1)
    if layout.amounts:
        chosen = layout.centre + layout.half_width * tf.cast(output[:, layout.logits :], layout.dtype)
        chosen = tf.clip_by_value(chosen, layout.low, layout.high)
        parts += tf.split(chosen, [part.count for part in layout.parts if not len(part.groups)], 1)
    by_path = {part.path: values for part, values in zip(layout.parts, parts, strict=True)}

    def shaped(path: Path, space: spaces.Space[Any]) -> tf.Tensor:
        is_rounded = isinstance(space, spaces.Box) and not np.issubdtype(space.dtype, np.floating)
        values = tf.round(by_path[path]) if is_rounded else by_path[path]
        return tf.reshape(tf.cast(values, dtype_of(space)), [-1, *(space.shape or ())])

    return nested(layout.space, shaped)


def _sampled(policy: GraphPolicy, inputs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
    """An output whose likeliest action is a sample. Logits get Gumbel noise, which is made from the normal."""
    if isinstance(policy, SquashedGaussian):
        return policy.sample(inputs, noise)[0]
    logits, added = policy.spec.n_actions, []
    if logits:
        uniform = tf.clip_by_value(0.5 + 0.5 * tf.math.erf(noise[:, :logits] * 0.5**0.5), _TINY, 1 - _TINY)
        added.append(-tf.math.log(-tf.math.log(uniform)))
    if amounts := policy.distribution.amounts:
        added.append(noise[:, logits:] * tf.exp(amounts.variables["log_std"]))
    return policy.output(inputs) + tf.concat(added, 1)


def _observed_mask(layout: Actions, observations: Any) -> tf.Tensor | None:
    """[n, logit]: `masks.in_observation` and `Actions.mask`."""
    own = observations.get(MASK_KEY) if isinstance(observations, dict) else None
    if own is None:
        return None
    rows = [at(own, part.path) for part in layout.parts if len(part.groups)] if isinstance(own, dict) else own
    flat = [tf.cast(tf.reshape(row, [-1, row.shape[1:].num_elements()]), tf.float32) for row in tf.nest.flatten(rows)]
    return tf.concat(flat, 1)[:, -layout.logits :]


def rewards(
    ensemble: Ensemble, gamma: float, observations: Any, actions: Any, next_observations: Any, terminated: Any = None
) -> tf.Tensor:
    """float32 [n], as `Run.reward` pays. terminated: bool [n]. With none, no step ends an episode."""
    spec, settings, moments = ensemble.spec, ensemble.members[0].settings, ensemble.inputs.moments
    seen = [next_observations] if settings.form == "step" else [observations, next_observations]
    states = tf.stack([_inputs(moments, spec.observations, batch) for batch in seen], 1)
    if spec.stack > settings.frames:
        states = states[:, :, spec.stack - settings.frames :]
    never = tf.zeros([tf.shape(states)[0], 1])
    ends = never if terminated is None or spec.hides_ends else never + tf.cast(terminated, tf.float32)[:, None]
    origin = tf.constant(moments.origin.reshape(-1))
    features = _action_features(spec.actions, actions)[:, None]
    inputs = Inputs(states, features, never + 1, ends, never, origin, tf.constant(settings.change_share, tf.float32))
    offsets, at_one = ensemble.normaliser(np.array([[0.0], [1.0]]))  # it is affine, for each member
    raw = tf.cast(tf.transpose(ensemble.forward(inputs)[:, :, 0]), tf.float64)
    paid = tf.reduce_mean(offsets + raw * (at_one - offsets), 1)
    with tf.init_scope():  # it reads variables
        afterwards = ensemble.absorbing_reward * gamma / (1 - gamma)
    for_ending = (ensemble.normaliser.ending_gain - 1) * tf.maximum(paid, 0) + afterwards
    return tf.cast(paid + tf.cast(ends[:, 0], tf.float64) * for_ending, tf.float32)


def _inputs(moments: Moments, layout: Observations, observations: Any) -> tf.Tensor:
    """`Observations.encode` and `InputMoments.prepare`, with a game's score hidden."""
    inputs, visible = _prepared(moments, layout, observations), visible_in(layout)
    return inputs if visible is None else tf.where(visible, inputs, tf.zeros([], inputs.dtype))


def _prepared(moments: Moments, layout: Observations, observations: Any) -> tf.Tensor:
    parts = [_pixels(picture, at(observations, picture.path)) for picture in layout.pictures]
    if layout.numbers:
        vector = tf.concat([_numbers(part, at(observations, part.path)) for part in layout.numbers], 1)
        vector = tf.maximum(tf.minimum((vector - moments.mean) / moments.std, moments.limit), -moments.limit)
        vector = tf.cast(vector, tf.float32)
        if layout.packed:  # float64 numbers had twice the bytes, whose second half is not read
            vector = as_bytes(tf.concat([vector] * (layout.number_type.itemsize // 4), 1))
        parts.insert(0, vector)
    if not layout.packed:
        return parts[0]
    sizes = [size for size in layout.byte_counts if size]
    return tf.concat([tf.reshape(part, [-1, size]) for part, size in zip(parts, sizes, strict=True)], 1)


def _numbers(part: Numbers, values: tf.Tensor) -> tf.Tensor:
    return tf.cast(_one_hot(values, *part.choices) if part.choices else tf.reshape(values, [-1, part.size]), tf.float64)


def _one_hot(values: tf.Tensor, counts: np.ndarray, firsts: np.ndarray) -> tf.Tensor:
    """bool [n, Σ counts]. Each entry of a value has `counts` choices, from `firsts` on."""
    indices = tf.cast(tf.reshape(values, [-1, len(counts)]), tf.int64) - firsts.astype(np.int64)
    choices = np.concatenate([np.arange(count, dtype=np.int64) for count in counts.tolist()])
    return tf.gather(indices, np.arange(len(counts)).repeat(counts.tolist()), axis=1) == choices


def _pixels(picture: Picture, values: tf.Tensor) -> tf.Tensor:
    if values.dtype != tf.uint8:
        values = (tf.cast(values, tf.float32) - picture.low) * (255 / (picture.high - picture.low))
        whole = tf.floor(values) if picture.space.dtype == np.uint8 else tf.round(values)
        values = tf.cast(tf.clip_by_value(whole, 0, 255), tf.uint8)
    return tf.reshape(tf.transpose(values, picture.axes), [-1, *picture.shape])


def _action_features(layout: Actions, batch: Any) -> tf.Tensor:
    """`Actions.encode` and `Actions.features`."""
    values = [(part, at(batch, part.path)) for part in layout.parts]
    features = [tf.cast(_one_hot(own, p.groups, p.firsts), tf.float32) for p, own in values if len(p.groups)]
    if amounts := [tf.cast(tf.reshape(own, [-1, p.count]), layout.dtype) for p, own in values if not len(p.groups)]:
        rows = tf.clip_by_value(tf.concat(amounts, 1), layout.low, layout.high)
        features.append(tf.cast((rows - layout.centre) / layout.half_width, tf.float32))
    return tf.concat(features, 1)
