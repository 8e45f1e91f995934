from types import SimpleNamespace

import numpy as np
import pytest

from rlhp.networks.backends import NUMPY, tensorflow
from rlhp.networks.moments import Moments
from rlhp.networks.network import Network, Training
from rlhp.networks.vision.contrast import Contrast
from rlhp.networks.vision.grids import GridAndKeypoints
from rlhp.networks.vision.keypoints import Keypoints
from rlhp.networks.vision.pyramid import Pyramid, fine_grid
from rlhp.networks.vision.sparse import whole_cells

STATIC = SimpleNamespace(**vars(NUMPY) | {"HAS_DYNAMIC_SHAPES": False})
on_each_backend = pytest.mark.parametrize("xp", [NUMPY, tensorflow], ids=["numpy", "tensorflow"])
with_and_without_kernels = pytest.mark.parametrize("xp", [NUMPY, tensorflow, STATIC], ids=["numpy", "tf", "static"])


def caller(network, xp):
    """Calls a network, and keeps the statistics that training leaves."""
    weights = xp.variables(network.initial_weights)

    def call(x, training=None):
        output = network(xp, weights, xp.asarray(x), training)
        weights.update(training.statistics if training else {})
        return np.asarray(output)

    return call


def contrast(xp, shape, *options):
    network = Network("net", shape, np.random.default_rng(0))
    layer = Contrast(network, *options)
    return caller(network.add(layer, layer.first_statistics()), xp)


def test_layers_are_named_by_their_place_and_start_orthogonal():
    network = Network("net", (9, 3, 2), np.random.default_rng(0), batchnorm=True).convolution(4, 4, 2)
    assert network.shape == (5, 2, 4)  # it was padded, since it is narrower than the kernel
    network.apply(lambda xp, x: xp.reshape(x, [-1, 40])).linear(50, gain=3)
    assert network.kernels == ["net.conv1/kernel", "net.dense2/kernel"]
    assert network.statistics == ["net.conv1.norm/moving_mean", "net.conv1.norm/moving_variance"]
    tall, wide = (network.initial_weights[name] for name in network.kernels)
    np.testing.assert_allclose(tall.reshape(-1, 4).T @ tall.reshape(-1, 4), 2 * np.eye(4), atol=1e-5)
    np.testing.assert_allclose(wide @ wide.T, 9 * np.eye(40), atol=1e-5)


@on_each_backend
def test_batch_norm_standardises_by_the_batch_in_training_and_by_its_running_statistics_after(xp):
    rng = np.random.default_rng(0)
    network = Network("net", [2], rng, "relu", batchnorm=True).hidden([3])
    x = rng.normal(5, 2, (200, 2)).astype(np.float32)
    call, before = caller(network, xp), x @ network.initial_weights["net.dense1/kernel"]
    mean, variance = before.mean(0), before.var(0)
    np.testing.assert_allclose(call(x, Training()), ((before - mean) / (variance + 1e-3) ** 0.5).clip(0), atol=1e-4)
    expected = (before - 0.1 * mean) / (0.9 + 0.1 * variance + 1e-3) ** 0.5
    np.testing.assert_allclose(call(x), expected.clip(0), atol=1e-4)


@on_each_backend
def test_dropout_follows_its_seed_and_acts_only_in_training(xp):
    call = caller(Network("net", [1], np.random.default_rng(0), "tanh", dropout=0.25).hidden([50]), xp)
    x = np.ones((100, 1), np.float32)
    first, again, other = (call(x, Training(seed)) / call(x) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.02)
    np.testing.assert_allclose(first[first != 0], 4 / 3, rtol=1e-5)


@with_and_without_kernels
@pytest.mark.parametrize("lit_share", [0.0, 0.002, 1.0])
def test_keypoints_equal_a_plain_convolution_and_its_centres_of_mass(lit_share, xp):
    rng = np.random.default_rng(0)
    images = (rng.integers(256, size=(3, 2, 40, 48)) * (rng.random((3, 2, 40, 48)) < lit_share)).astype(np.uint8)
    filters = rng.normal(size=(8, 8, 2, 8)).astype(np.float32)

    padded = np.pad(images.transpose(0, 2, 3, 1) / np.float32(255), [(0, 0), (4, 4), (4, 4), (0, 0)])
    mass = tensorflow.tf.nn.conv2d(padded, filters, 4, "VALID").numpy().clip(0)
    y = np.einsum("nhwc,h->nc", mass, np.linspace(-1, 1, mass.shape[1]))
    x = np.einsum("nhwc,w->nc", mass, np.linspace(-1, 1, mass.shape[2]))
    expected = 2 * np.concatenate([y, x], 1) / np.tile(mass.sum((1, 2)) + 1e-6, 2)
    found = Keypoints("own", spread=2)(xp, {"own/filters": filters}, xp.asarray(images), None)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@with_and_without_kernels
@pytest.mark.parametrize("shape", [(84, 84), (18, 31)])
def test_the_fine_grid_spreads_each_pixels_contrast_over_the_four_nodes_around_it(shape, xp):
    rng = np.random.default_rng(0)
    ground = np.broadcast_to(rng.integers(256, size=(3, shape[0], 1)), (3, *shape))
    pictures = ground.astype(np.uint8)
    pictures[1:, :, :10] = np.where(rng.random((2, shape[0], 10)) < 0.1, 200, pictures[1:, :, :10])

    def shares(side):
        return (1 - np.abs((np.arange(side // 4 * 4)[:, None] + 0.5) / 4 - np.arange(side // 4 + 1))).clip(0)

    down, across = map(shares, shape)
    contrasts = np.abs(pictures - ground)[:, : len(down), : len(across)] / 128
    np.testing.assert_allclose(fine_grid(xp, xp.asarray(whole_cells(pictures))), down.T @ contrasts @ across, atol=1e-4)


def test_the_pyramid_gives_the_newest_frame_and_then_what_moved():
    images = np.full((2, 2, 16, 16), 80, np.uint8)
    images[:, 1, 5, 5] = images[0, 0, 5, 5] = images[1, 0, 9, 5] = 255
    still, moved = Pyramid((16, 16))(NUMPY, {}, images, None).reshape(2, 2, -1)
    np.testing.assert_equal(still[0], moved[0])
    assert still[0].any() and not still[1].any() and moved[1].min() < 0 < moved[1].max()


def test_moments_of_batches_are_those_of_the_whole():
    values = np.random.default_rng(0).normal(3, 2, (100, 2))
    moments = Moments((2,))
    for batch in np.split(values, [1, 30]):
        moments.update(batch)
    np.testing.assert_allclose([moments.mean, moments.std], [values.mean(0), values.std(0)])


@on_each_backend
@pytest.mark.parametrize("channels_first", [False, True])
def test_contrast_shows_what_moved_and_what_is_new_on_any_background(channels_first, xp):
    rng = np.random.default_rng(0)
    scenery = np.repeat(rng.integers(200, size=(1, 9, 11, 1), dtype=np.uint8), 2, 3).repeat(2, 0)
    moved = scenery.copy()
    moved[0, 0:2, 0:2, 0] += 20
    moved[0, 4:6, 6:8, 1] += 20
    axes = (0, 3, 1, 2) if channels_first else (0, 1, 2, 3)
    layer = contrast(xp, scenery.transpose(axes).shape[1:], 2, channels_first, (2, 2), 1, False)
    layer(scenery.transpose(axes), Training())
    expected, lit = np.zeros((2, 4, 5, 2)), 2 * np.tanh(20 / 255 / 0.1)
    expected[0, 0, 0, 0], expected[0, 2, 3] = -lit, lit
    np.testing.assert_allclose(layer(moved.transpose(axes)), expected, atol=0.01)


def test_contrast_keeps_colours_apart_and_quietens_what_always_moves():
    rng, layer = np.random.default_rng(0), contrast(NUMPY, (1, 2, 3), 1, False, (1, 1), 1, False)
    usual = np.full((64, 1, 2, 3), 100, np.uint8)
    usual[:, 0, 1] = rng.integers(201, size=(64, 3))
    layer(usual, Training())
    still, flickering = layer(np.full((1, 1, 2, 3), (130, 100, 70), np.uint8))[0, 0]
    assert still[0] == pytest.approx(-still[2], abs=0.01) and still[1] == pytest.approx(0, abs=0.01)
    assert still[0] - still[2] > 2 * (flickering[0] - flickering[2]) > 0


@on_each_backend
@pytest.mark.parametrize("shifts", [False, True])
def test_contrast_shifts_a_picture_each_way_and_only_in_training(shifts, xp):
    layer, pictures = contrast(xp, (5, 6, 1), 1, False, (1, 1), 1, shifts), np.zeros((8, 5, 6, 1), np.uint8)
    pictures[0, 2, 3] = 255

    def places(training):
        return {divmod(int(layer(pictures, training)[0].argmax()), 6) for _ in range(9)}

    assert places(Training()) == ({(y, x) for y in (1, 2, 3) for x in (2, 3, 4)} if shifts else {(2, 3)})
    assert places(None) == {(2, 3)}


def test_the_grid_shares_a_peak_between_its_nodes_and_the_keypoint_finds_it():
    maps = np.zeros((1, 5, 5, 1), np.float32)
    maps[0, 0, 3] = 10
    *grid, y, x = GridAndKeypoints((5, 5), 3, 1)(NUMPY, {}, maps, None).ravel()
    assert np.flatnonzero(grid).tolist() == [1, 2] and (y, x) == pytest.approx((-3, 1.5))
