import numpy as np
import pytest

from rlhp.networks.backend import keras, tf
from rlhp.networks.keypoints import Keypoints
from rlhp.networks.moments import Moments
from rlhp.networks.weights import Adam


@pytest.mark.parametrize("lit_share", [0.0, 0.002, 1.0])
def test_keypoints_equal_a_plain_convolution_and_its_centres_of_mass(lit_share):
    rng = np.random.default_rng(0)
    images = (rng.integers(256, size=(3, 2, 40, 48)) * (rng.random((3, 2, 40, 48)) < lit_share)).astype(np.uint8)
    layer = Keypoints(rng, spread=2)
    layer.build(images.shape)
    layer.filters.assign(rng.normal(size=layer.filters.shape))

    padded = np.pad(images.transpose(0, 2, 3, 1) / np.float32(255), [(0, 0), (4, 4), (4, 4), (0, 0)])
    mass = tf.nn.relu(tf.nn.conv2d(padded, layer.filters.value, 4, "VALID")).numpy()
    y = np.einsum("nhwc,h->nc", mass, np.linspace(-1, 1, mass.shape[1]))
    x = np.einsum("nhwc,w->nc", mass, np.linspace(-1, 1, mass.shape[2]))
    expected = 2 * np.concatenate([y, x], 1) / np.tile(mass.sum((1, 2)) + 1e-6, 2)
    np.testing.assert_allclose(layer(tf.constant(images)), expected, atol=1e-4)


def test_adam_moves_as_keras_does():
    ours, theirs = tf.Variable([1.0, -2.0]), keras.Variable([1.0, -2.0])
    adam, reference = Adam({"w": ours}), keras.optimizers.Adam(0.1)
    for _ in range(5):
        adam.apply([2 * ours], 0.1)
        reference.apply([2 * theirs], [theirs])
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-4)


def test_moments_of_batches_are_those_of_the_whole():
    values = np.random.default_rng(0).normal(3, 2, (100, 2))
    moments = Moments((2,))
    for batch in np.split(values, [1, 30]):
        moments.update(batch)
    np.testing.assert_allclose([moments.mean, moments.std], [values.mean(0), values.std(0)])
