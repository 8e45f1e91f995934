"""Running mean and deviation, for standardising inputs."""

from collections.abc import Mapping

import numpy as np


class Moments:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.count = 0.0
        self.mean = np.zeros(shape)
        self.variance = np.ones(shape)

    def update(self, batch: np.ndarray) -> None:
        """batch: [n, *shape]. Chan's formula for joining two samples."""
        n = len(batch)
        total = self.count + n
        shift = batch.mean(0, dtype=np.float64) - self.mean
        squares = self.variance * self.count + batch.var(0, dtype=np.float64) * n
        self.variance = (squares + shift**2 * self.count * n / total) / total
        self.mean = self.mean + shift * n / total
        self.count = total

    @property
    def std(self) -> np.ndarray:
        return np.sqrt(self.variance + 1e-8)

    def standardise(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / self.std).clip(-10, 10).astype(np.float32)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"count": np.array(self.count), "mean": self.mean, "variance": self.variance}

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.count, self.mean, self.variance = float(arrays["count"]), arrays["mean"], arrays["variance"]
