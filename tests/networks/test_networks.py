import numpy as np
import pytest

from rlhp.networks.backend import keras, standard_keras, tf
from rlhp.networks.contrast import Contrast
from rlhp.networks.grids import GridAndKeypoints
from rlhp.networks.keypoints import Keypoints
from rlhp.networks.moments import Moments
from rlhp.networks.pyramid import Pyramid, fine_grid
from rlhp.networks.weights import Adam
from rlhp.policy.learners.interface import make_learner
from rlhp.runs.wiring.reward import new_ensemble
from tests.support.parts import record, settings_for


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


@pytest.mark.parametrize("shape", [(84, 84), (18, 31)])
def test_the_fine_grid_spreads_each_pixels_contrast_over_the_four_nodes_around_it(shape):
    rng = np.random.default_rng(0)
    ground = np.broadcast_to(rng.integers(256, size=(3, shape[0], 1)), (3, *shape))
    pictures = ground.astype(np.uint8)
    pictures[1:, :, :10] = np.where(rng.random((2, shape[0], 10)) < 0.1, 200, pictures[1:, :, :10])

    def shares(side):
        return (1 - np.abs((np.arange(side // 4 * 4)[:, None] + 0.5) / 4 - np.arange(side // 4 + 1))).clip(0)

    down, across = map(shares, shape)
    contrasts = np.abs(pictures - ground)[:, : len(down), : len(across)] / 128
    np.testing.assert_allclose(fine_grid(tf.constant(pictures)), down.T @ contrasts @ across, atol=1e-4)


def test_the_pyramid_gives_the_newest_frame_and_then_what_moved():
    images = np.full((2, 2, 16, 16), 80, np.uint8)
    images[:, 1, 5, 5] = images[0, 0, 5, 5] = images[1, 0, 9, 5] = 255
    still, moved = Pyramid()(tf.constant(images)).numpy().reshape(2, 2, -1)
    np.testing.assert_equal(still[0], moved[0])
    assert still[0].any() and not still[1].any() and moved[1].min() < 0 < moved[1].max()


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


def test_the_users_keras_settings_change_no_network_and_are_left_as_they_were():
    settings, spec = settings_for("tests.support.toys:Colours-v0")
    segments = [recording.segment for recording in record(spec, 2, 3)]

    def outputs():
        policy = make_learner(spec, settings.learner, np.random.default_rng(0), 0).policy
        return policy.values_of(segments[0].observations), new_ensemble(spec, settings).returns(segments)

    usual = outputs()
    with standard_keras():
        keras.config.set_image_data_format("channels_first")
        keras.config.set_floatx("float64")
        keras.config.set_dtype_policy("float64")
        np.testing.assert_equal(outputs(), usual)
        assert (keras.config.image_data_format(), keras.config.floatx()) == ("channels_first", "float64")


@pytest.mark.parametrize("channels_first", [False, True])
def test_contrast_shows_what_moved_and_what_is_new_on_any_background(channels_first):
    rng = np.random.default_rng(0)
    scenery = np.repeat(rng.integers(200, size=(1, 9, 11, 1), dtype=np.uint8), 2, 3).repeat(2, 0)
    moved = scenery.copy()
    moved[0, 0:2, 0:2, 0] += 20
    moved[0, 4:6, 6:8, 1] += 20
    layer, axes = Contrast(2, channels_first, (2, 2), 1, False), (0, 3, 1, 2) if channels_first else (0, 1, 2, 3)
    layer(scenery.transpose(axes), training=True)
    expected, lit = np.zeros((2, 4, 5, 2)), 2 * np.tanh(20 / 255 / 0.1)
    expected[0, 0, 0, 0], expected[0, 2, 3] = -lit, lit
    np.testing.assert_allclose(layer(moved.transpose(axes)), expected, atol=0.01)


def test_contrast_keeps_colours_apart_and_quietens_what_always_moves():
    rng, layer = np.random.default_rng(0), Contrast(1, False, (1, 1), 1, False)
    usual = np.full((64, 1, 2, 3), 100, np.uint8)
    usual[:, 0, 1] = rng.integers(201, size=(64, 3))
    layer(usual, training=True)
    still, flickering = layer(np.full((1, 1, 2, 3), (130, 100, 70), np.uint8)).numpy()[0, 0]
    assert still[0] == pytest.approx(-still[2], abs=0.01) and still[1] == pytest.approx(0, abs=0.01)
    assert still[0] - still[2] > 2 * (flickering[0] - flickering[2]) > 0


@pytest.mark.parametrize("shifts", [False, True])
def test_contrast_shifts_a_picture_each_way_and_only_in_training(shifts):
    layer, pictures = Contrast(1, False, (1, 1), 1, shifts), np.zeros((8, 5, 6, 1), np.uint8)
    pictures[0, 2, 3] = 255

    def places(training):
        return {divmod(int(layer(pictures, training=training).numpy()[0].argmax()), 6) for _ in range(9)}

    assert places(True) == ({(y, x) for y in (1, 2, 3) for x in (2, 3, 4)} if shifts else {(2, 3)})
    assert places(False) == {(2, 3)}


@pytest.mark.parametrize("shape", [(40, 6), (5, 9)])
def test_muon_takes_a_step_of_about_one_size_in_every_direction(shape):
    rng = np.random.default_rng(0)
    left, sizes, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    gradient = (left * np.geomspace(1, 0.01, len(sizes)) @ right).astype(np.float32)
    kernel = tf.Variable(np.zeros(shape, np.float32))
    Adam({"w": kernel}, muon=["w"]).apply([gradient], 1.0)
    steps = np.diag(left.T @ -kernel.numpy() @ right.T)
    assert 0 < steps.max() < 2 * steps.min()


def test_the_grid_shares_a_peak_between_its_nodes_and_the_keypoint_finds_it():
    maps = np.zeros((1, 5, 5, 1), np.float32)
    maps[0, 0, 3] = 10
    *grid, y, x = GridAndKeypoints(3, 1)(maps).numpy().ravel()
    assert np.flatnonzero(grid).tolist() == [1, 2] and (y, x) == pytest.approx((-3, 1.5))
