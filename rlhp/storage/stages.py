"""`stages/`: a few episodes from each stage of training, their clips, and how the newest ensemble scores them."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.core.checkpoint import part, prefixed
from rlhp.core.episodes import RecordedEpisode
from rlhp.core.errors import UsageError
from rlhp.core.improvement import Improvement, StageScore
from rlhp.core.segments import Recording, Replay, Segment
from rlhp.storage.files import read_json, reading_arrays, write_arrays, write_json
from rlhp.storage.formats import Format

FORMAT = Format[Any]()


@dataclass(frozen=True)
class KeptEpisode:
    """opening: its first steps, with a `length` beyond them if it really ended. seed: None if it cannot be replayed.

    true_return: of the whole episode; None if that was not played to its end.
    """

    opening: Segment
    seed: int | None
    true_return: float | None

    def shown(self, true_rewards: Sequence[float]) -> Recording:
        """Its real steps, as a teacher sees them."""
        replay = None if self.seed is None else Replay(self.seed, self.opening.actions, 0)
        return Recording(self.opening.stretch().deflated(), np.array(true_rewards, np.float32), replay)


def _info(arrays: Mapping[str, np.ndarray], episode: int) -> dict[str, np.ndarray]:
    return part(f"info{episode}", {name: arrays[name] for name in arrays if name.startswith("info")})


class StageFolder:
    """A stage is named by the steps that the policy had learned from."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def steps(self) -> list[int]:
        return sorted(int(file.stem) for file in self.path.glob("*.npz") if file.stem.isdecimal())

    def clip(self, steps: int) -> Path:
        return self.path / f"{steps:010d}.mp4"

    def write(self, steps: int, episodes: Sequence[KeptEpisode], horizon: int) -> None:
        """horizon: the most steps that were kept of an episode."""
        arrays = {
            "horizon": horizon,
            "lengths": [episode.opening.length for episode in episodes],
            "seeds": ["" if episode.seed is None else str(episode.seed) for episode in episodes],
            "true_returns": [np.nan if episode.true_return is None else episode.true_return for episode in episodes],
        }
        for i, episode in enumerate(episodes):
            arrays |= {f"observations{i}": episode.opening.observations, f"actions{i}": episode.opening.actions}
            arrays |= prefixed(f"info{i}", episode.opening.info)
        write_arrays(self.clip(steps).with_suffix(".npz"), arrays, FORMAT, compress=True)

    def _opened(self, steps: int) -> contextlib.AbstractContextManager[Mapping[str, np.ndarray]]:
        return reading_arrays(self.clip(steps).with_suffix(".npz"), FORMAT)

    def horizon(self) -> int | None:
        """That of the earlier stages, which later ones must share."""
        for steps in self.steps():
            with contextlib.suppress(UsageError), self._opened(steps) as arrays:
                return int(arrays["horizon"])
        return None

    def version(self, steps: int) -> str:
        """It changes when another policy's episodes take the stage's place."""
        return str(self.clip(steps).with_suffix(".npz").stat().st_mtime_ns)

    def count(self, steps: int) -> int:
        """Of its episodes."""
        with self._opened(steps) as arrays:
            return len(arrays["lengths"])

    def openings(self, steps: int) -> list[Segment]:
        with self._opened(steps) as arrays:
            lengths = enumerate(arrays["lengths"].tolist())
            return [
                Segment(arrays[f"observations{i}"], arrays[f"actions{i}"], length, info=_info(arrays, i))
                for i, length in lengths
            ]

    def true_return(self, steps: int) -> float | None:
        """The episodes' mean. No learner may call this."""
        with self._opened(steps) as arrays:
            mean = float(arrays["true_returns"].mean())
        return None if np.isnan(mean) else mean

    def episodes(self, steps: int) -> list[RecordedEpisode]:
        """To cut clips from. They have no true rewards, and no end is padded."""
        with self._opened(steps) as arrays:
            return [
                RecordedEpisode(
                    arrays[f"observations{i}"],
                    arrays[f"actions{i}"],
                    np.zeros(0),
                    False,
                    int(seed) if seed else None,
                    infos=(info := _info(arrays, i)),
                    info_keys=tuple(info),
                )
                for i, seed in enumerate(arrays["seeds"].tolist())
            ]

    def drop_after(self, steps: int) -> None:
        """A resumed run takes those steps again."""
        for later in (stage for stage in self.steps() if stage > steps):
            for path in (self.clip(later), self.clip(later).with_suffix(".npz")):
                with contextlib.suppress(OSError):
                    path.unlink()

    def write_scores(self, improvement: Improvement) -> None:
        write_json(self.path / "scores.json", asdict(improvement))

    def scores(self) -> Improvement:
        """Empty where there are none to read. The next ensemble writes them anew."""
        try:
            values, kept = read_json(self.path / "scores.json"), self.steps()
            stages = tuple(StageScore(**stage) for stage in values["stages"] if stage["steps"] in kept)
            return Improvement(stages, values["labels"], values["foresight"], values["evidence"])
        except (UsageError, KeyError, TypeError):
            return Improvement()
