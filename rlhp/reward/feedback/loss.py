"""The preference loss."""

from rlhp.networks.backend import tf


def preference_loss(left: tf.Tensor, right: tf.Tensor, targets: tf.Tensor, random_share: float = 0.0) -> tf.Tensor:
    """Bradley–Terry cross-entropy (Christiano et al. 2017, equation 1), for each member and label.

        P = (1 − ε) exp(left) / (exp(left) + exp(right)) + ε / 2
        loss = −target log P − (1 − target) log(1 − P)

    left, right: [member, label], the segments' summed rewards.
    targets: [label], 1 where left was preferred, 0 for right, and 0.5 for a tie.
    random_share: ε, the share of answers taken to be random. It bounds what one wrong label can cost.
    """
    tf.debugging.assert_rank(left, 2)
    tf.debugging.assert_rank(targets, 1)

    def surprise(margin: tf.Tensor) -> tf.Tensor:
        if not random_share:
            return tf.nn.softplus(-margin)
        return -tf.math.log((1 - random_share) * tf.sigmoid(margin) + random_share / 2)

    return targets * surprise(left - right) + (1 - targets) * surprise(right - left)
