"""The policy and the learned reward as TensorFlow functions of batches in the environment's own structure and units."""

from typing import Any

import numpy as np

from rlhp.core.actions import Actions
from rlhp.core.errors import UsageError
from rlhp.core.spaces import Numbers, Observations, Picture, at
from rlhp.envs.masks import MASK_KEY
from rlhp.networks.backend import tf
from rlhp.networks.moments import LIMIT, Moments
from rlhp.networks.parts import as_bytes
from rlhp.policy.actor_critic import ActorCritic
from rlhp.policy.distributions import legal_logits
from rlhp.policy.learner import Policy
from rlhp.policy.squashed import SquashedGaussian
from rlhp.reward.ensemble import Ensemble
from rlhp.reward.inputs import Inputs

GraphPolicy = ActorCritic | SquashedGaussian


def exportable(policy: Policy) -> GraphPolicy:
    if not isinstance(policy, GraphPolicy):
        raise UsageError("This run's learner has no TensorFlow policy to export. Use rlhp.load(run).policy.")
    return policy


def likeliest_actions(policy: GraphPolicy, dtype: Any, observations: Any, mask: Any = None) -> tf.Tensor:
    """[n, *the space's shape], within any mask in the observations. mask: [n, logit], 0 where an action is illegal."""
    spec, logits = policy.spec, policy.spec.n_actions
    output = policy.output(_inputs(policy.moments, spec.observations, observations))
    own = observations.get(MASK_KEY) if logits and isinstance(observations, dict) else None
    if isinstance(own, tf.Tensor) and (size := own.shape[1:].num_elements()) % logits == 0:
        output = legal_logits(output, tf.cast(tf.reshape(own, [-1, size])[:, -logits:], tf.bool))
    if mask is not None:
        output = legal_logits(output, mask != 0)
    return tf.reshape(tf.cast(_actions(spec.actions, output), dtype), [-1, *(spec.actions.space.shape or ())])


def rewards(ensemble: Ensemble, observations: Any, actions: tf.Tensor, next_observations: Any) -> tf.Tensor:
    """float32 [n]: `Ensemble.rewards` of steps that end no episode."""
    spec, settings, moments = ensemble.spec, ensemble.members[0].settings, ensemble.inputs.moments
    seen = [next_observations] if settings.form == "step" else [observations, next_observations]
    states = tf.stack([_inputs(moments, spec.observations, batch) for batch in seen], 1)
    if spec.stack > settings.frames:
        states = states[:, :, spec.stack - settings.frames :]
    never = tf.zeros([tf.shape(states)[0], 1])
    origin = tf.constant(moments.standardise(np.zeros(moments.mean.size)))
    features = _action_features(spec.actions, actions)[:, None]
    inputs = Inputs(states, features, never + 1, never, never, origin, tf.constant(settings.change_share, tf.float32))
    offsets, at_one = ensemble.normaliser(np.array([[0.0], [1.0]]))  # it is affine, for each member
    raw = tf.cast(tf.transpose(ensemble.forward(inputs)[:, :, 0]), tf.float64)
    return tf.cast(tf.reduce_mean(offsets + raw * (at_one - offsets), 1), tf.float32)


def _inputs(moments: Moments, layout: Observations, observations: Any) -> tf.Tensor:
    """`Observations.encode` and `InputMoments.prepare`."""
    parts = [_pixels(picture, at(observations, picture.path)) for picture in layout.pictures]
    if layout.numbers:
        vector = tf.concat([_numbers(part, at(observations, part.path)) for part in layout.numbers], 1)
        vector = tf.cast(tf.clip_by_value((vector - moments.mean) / moments.std, -LIMIT, LIMIT), tf.float32)
        parts.insert(0, as_bytes(vector) if layout.packed else vector)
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


def _action_features(actions: Actions, values: tf.Tensor) -> tf.Tensor:
    """`Actions.encode` and `Actions.features`."""
    if actions.groups:
        return tf.cast(_one_hot(values, np.array(actions.groups), actions.firsts), tf.float32)
    rows = tf.clip_by_value(tf.cast(tf.reshape(values, [-1, actions.size]), tf.float32), actions.low, actions.high)
    return (rows - actions.centre) / actions.half_width


def _actions(actions: Actions, output: tf.Tensor) -> tf.Tensor:
    if actions.groups:
        chosen = tf.stack([tf.argmax(logits, 1) for logits in tf.split(output, actions.groups, 1)], 1)
        return chosen + actions.firsts.astype(np.int64)
    chosen = tf.clip_by_value(actions.centre + actions.half_width * output, actions.low, actions.high)
    return chosen if np.issubdtype(actions.space.dtype, np.floating) else tf.round(chosen)
