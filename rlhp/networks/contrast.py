"""The first layer of the general encoder for pictures: a small picture of what moved, and of what is not usually there.

On raw pixels a network spends most of a short run learning to ignore the scenery.
"""

from functools import partial
from typing import Any

import numpy as np

from rlhp.networks import twins
from rlhp.networks.backend import keras, tf

_LEAST_DEVIATION = 0.1  # where black is 0 and white is 1
_LEAST_RATE = 0.01  # the background follows about the latest hundred batches


class Contrast(keras.layers.Layer):
    """uint8 [n, height, width, frame × colour] to as many channels: each frame's change, and then the newest frame.

    That one is taken less the background, which is each pixel's running mean. All are divided by the pixel's running
    deviation, which quietens what moves all the time, and saturate, so that a faint or small thing counts in full.
    As with batch normalisation, the statistics follow the calls that are made in training.
    """

    def __init__(
        self, frames: int, channels_first: bool, pooling: tuple[int, ...], level: float, shifts: bool, **options: Any
    ) -> None:
        """channels_first: it takes [n, frame, height, width]. level: the newest frame's gain, beside the changes'.

        shifts: in training, each batch moves by up to a pixel, so that no clip can be told by its exact pixels.
        """
        super().__init__(**options)
        self._shifts = shifts
        self._frames, self._channels_first, self._pooling, self._level = frames, channels_first, pooling, level

    def build(self, shape: tuple[int, ...]) -> None:
        height, width, channels = (*shape[2:], shape[1]) if self._channels_first else shape[1:]
        statistics = height // self._pooling[0], width // self._pooling[1], channels // self._frames
        self.count = self.add_weight(name="count", shape=(), initializer="zeros", trainable=False)
        self.mean, self.square = (
            self.add_weight(name=name, shape=statistics, initializer="zeros", trainable=False)
            for name in ("mean", "square")
        )
        # One product makes all the differences: slicing a few channels is slow.
        steps = np.eye(self._frames, k=-1) - np.eye(self._frames)
        steps[-1, -1] = self._level
        self._mixing = np.kron(steps, np.eye(statistics[2])).astype(np.float32) / 255

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        small = self._shrunk(images)
        if training:
            newest = small[..., -self.mean.shape[2] :] / 255
            rate = tf.maximum(1 / (self.count + 1), _LEAST_RATE)
            self.count.assign_add(1)
            self.mean.assign_add(rate * (tf.reduce_mean(newest, 0) - self.mean))
            self.square.assign_add(rate * (tf.reduce_mean(newest**2, 0) - self.square))
        mixed = tf.reshape(tf.reshape(small, [-1, small.shape[3]]) @ self._mixing, [-1, *small.shape[1:]])
        offsets, gains = self._standardising()
        contrast = twins.CONTRAST_LIMIT * tf.tanh((mixed - offsets) * gains)
        return self._shifted(contrast) if training and self._shifts else contrast

    def _shifted(self, pictures: tf.Tensor) -> tf.Tensor:
        """The nine shifts take turns. Zero, which fills the gap, is the background."""
        turn = tf.cast(self.count, tf.int32)
        padded = tf.pad(pictures, [[0, 0], [1, 1], [1, 1], [0, 0]])
        return tf.slice(padded, [0, turn % 3, turn // 3 % 3, 0], [-1, *pictures.shape[1:]])

    def _shrunk(self, images: tf.Tensor) -> tf.Tensor:
        if not self._channels_first:
            return tf.nn.avg_pool2d(tf.cast(images, tf.float32), self._pooling, self._pooling, "VALID")
        # Moving the channels of the whole picture would take longer than all the rest.
        (down, across), (height, width, _) = self._pooling, self.mean.shape
        bands = tf.reshape(images[:, :, : height * down], [-1, down, images.shape[3]])
        lines = tf.add_n([tf.cast(bands[:, i], tf.float32) for i in range(down)])
        shares = (np.arange(images.shape[3])[:, None] // across == np.arange(width)) / (down * across)
        return tf.transpose(tf.reshape(lines @ shares, [-1, self._frames, height, width]), [0, 2, 3, 1])

    def _standardising(self) -> tuple[tf.Tensor, tf.Tensor]:
        """What is subtracted from each channel, and what it is then multiplied by."""
        offsets = tf.pad(self._level * self.mean, [[0, 0], [0, 0], [(self._frames - 1) * self.mean.shape[2], 0]])
        deviations = tf.sqrt(tf.nn.relu(self.square - self.mean**2))
        return offsets, tf.tile(1 / (deviations + _LEAST_DEVIATION), [1, 1, self._frames])

    def twin(self) -> twins.Twin:
        offsets, gains = map(np.asarray, self._standardising())
        return partial(twins.contrast, self._channels_first, self._pooling, self._mixing, offsets, gains)
