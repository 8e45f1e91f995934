"""A run's own copy of recorded episodes, so that it never needs their source again."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from rlhp.core.checkpoint import part, prefixed
from rlhp.core.episodes import RecordedEpisode
from rlhp.core.segments import Frames
from rlhp.storage.files import reading_arrays, write_arrays
from rlhp.storage.formats import Format

Kind = Literal["dataset", "demonstrations", "random_play"]


def _with_no_options(arrays: Mapping[str, np.ndarray], path: Path) -> Mapping[str, np.ndarray]:
    return {**arrays, "options": np.full(len(arrays["steps"]), "")}


FORMAT = Format[Mapping[str, np.ndarray]]((_with_no_options,))


class RecordedFolder:
    """A file for each kind. It has the episodes end to end; `seeds` is text, since one may have 64 bits."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, kind: Kind, episodes: Sequence[RecordedEpisode]) -> None:
        frames = [data for episode in episodes if episode.frames for data in episode.frames.deflated]
        names = [name for name in episodes[0].infos if all(name in episode.infos for episode in episodes)]
        arrays = {
            **{n: np.concatenate([getattr(e, n) for e in episodes]) for n in ("observations", "actions", "rewards")},
            **prefixed("infos", {name: np.concatenate([e.infos[name] for e in episodes]) for name in names}),
            "steps": np.array([episode.steps for episode in episodes]),
            "terminated": np.array([episode.terminated for episode in episodes]),
            "seeds": np.array(["" if episode.seed is None else str(episode.seed) for episode in episodes]),
            "options": np.array([episode.options or "" for episode in episodes]),
            "frame_shapes": np.array([episode.frames.shape if episode.frames else (0, 0, 0) for episode in episodes]),
            "frame_sizes": np.array([len(data) for data in frames], int),
            "frames": np.frombuffer(b"".join(frames), np.uint8),
        }
        write_arrays(self.path / f"{kind}.npz", arrays, FORMAT, compress=True)

    def read(self, kind: Kind, info_keys: tuple[str, ...] = ()) -> list[RecordedEpisode]:
        with reading_arrays(self.path / f"{kind}.npz", FORMAT, "Put it back.") as arrays:
            return _episodes(dict(arrays), info_keys)


def _episodes(arrays: dict[str, np.ndarray], info_keys: tuple[str, ...]) -> list[RecordedEpisode]:
    steps = arrays["steps"]
    lead = (len(arrays["observations"]) - steps.sum()) // len(steps)
    observations = np.split(arrays["observations"], (steps + lead).cumsum()[:-1])
    frames = (data.tobytes() for data in np.split(arrays["frames"], arrays["frame_sizes"].cumsum()))
    episodes = []
    for i, end in enumerate(steps.cumsum()):
        own, seed, shape = slice(end - steps[i], end), str(arrays["seeds"][i]), arrays["frame_shapes"][i].tolist()
        episodes.append(
            RecordedEpisode(
                *(observations[i], arrays["actions"][own], arrays["rewards"][own]),
                terminated=bool(arrays["terminated"][i]),
                seed=int(seed) if seed else None,
                frames=Frames(tuple(shape), tuple(next(frames) for _ in range(steps[i]))) if any(shape) else None,
                infos={name: values[own] for name, values in part("infos", arrays).items()},
                options=str(arrays["options"][i]) or None,
                info_keys=info_keys,
            )
        )
    return episodes
