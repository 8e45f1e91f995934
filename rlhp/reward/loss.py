"""The preference loss."""

from rlhp.networks.backend import tf


def preference_loss(left: tf.Tensor, right: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Bradley–Terry cross-entropy (Christiano et al. 2017, equation 1), for each member and label.

        P = exp(left) / (exp(left) + exp(right))
        loss = −target log P − (1 − target) log(1 − P)

    left, right: [member, label], the segments' summed rewards.
    targets: [label], 1 where left was preferred, 0 for right, and 0.5 for a tie.
    """
    tf.debugging.assert_rank(left, 2)
    tf.debugging.assert_rank(targets, 1)
    return targets * tf.nn.softplus(right - left) + (1 - targets) * tf.nn.softplus(left - right)
