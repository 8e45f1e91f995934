"""Reads Minari data sets. Nothing is downloaded."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec as Registration

from rlhp.config.run import as_json
from rlhp.core.actions import Actions
from rlhp.core.episodes import RecordedEpisode
from rlhp.core.errors import UsageError, describe
from rlhp.core.segments import Frames
from rlhp.core.spaces import Observations, UnsupportedSpaceError
from rlhp.core.spec import EnvSpec
from rlhp.envs.as_recorded import jpeg_paths, through_jpeg
from rlhp.envs.suites.base import install_extra

MOST_MEGABYTES = 256
_FRAME_NAMES = ("frame", "frames", "image", "render", "rgb")
_MOST_INFO_NUMBERS = 1024


class MinariSource:
    """name: an id among the local data sets, or a path to one's folder. flag: the one that gave it."""

    def __init__(self, name: str, flag: str) -> None:
        self.name = f"{flag} {name}"
        try:
            import minari
        except ImportError:
            raise UsageError(f"{flag} needs {install_extra('minari')}") from None
        if (path := Path(name)).is_absolute() and path.exists():
            folder = next((p for p in (path / "data", path, path.parent) if (p / "metadata.json").is_file()), None)
            if folder is None:
                raise UsageError(f"{self.name} is no Minari data set: it has no data/metadata.json.")
            with self._reading():
                self._data = minari.MinariDataset(folder)
            return
        with self._reading():
            try:
                self._data = minari.load_dataset(name, download=False)
            except FileNotFoundError:
                mend = f"`minari list local` shows those there are, and `minari download {name}` fetches a public one."
                raise UsageError(f"{self.name} is neither a folder nor a data set on this machine. {mend}") from None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(f"Cannot read {self.name}: {describe(error)}") from error

    @property
    def environment(self) -> Registration | None:
        """What it says it was recorded on."""
        made: Registration | None = self._data.env_spec
        return made

    @property
    def has_jpeg(self) -> bool:
        """Whether its observations hold pictures that were stored with losses."""
        return bool(self._data.storage.jpeg_encoding and jpeg_paths(self._data.observation_space))

    def reset_options(self) -> list[str]:
        """Each episode's, in JSON."""
        with self._reading():
            return [_options(note) for note in self._data.storage.get_episode_metadata(self._data.episode_indices)]

    def episodes(self, spec: EnvSpec, rng: np.random.Generator, warn: Callable[[str], None]) -> list[RecordedEpisode]:
        """Of a large one, a random part."""
        self._check_spaces(spec)
        if (made := self.environment) and spec.known and made.id != spec.recipe.name:
            warn(f"{self.name} was recorded on {made.id}, and this run is on {spec.recipe.name}.")
        episodes, size, total = [], 0, self._data.total_episodes
        with self._reading():
            indices = rng.permutation(self._data.episode_indices).tolist()
            notes = self._data.storage.get_episode_metadata(indices)
            for data, note in zip(self._data.iterate_episodes(indices), notes, strict=True):
                if len(data.rewards):
                    episodes.append(episode := self._converted(data, note, spec))
                    size += _bytes(episode)
                if size > MOST_MEGABYTES << 20:
                    if len(episodes) < total:
                        used = f"{len(episodes):,} of its {total:,} episodes are used"
                        warn(f"{self.name} is over {MOST_MEGABYTES} MB, so {used}.")
                    break
        if not episodes:
            raise UsageError(f"{self.name} has no steps.")
        return episodes

    def _check_spaces(self, spec: EnvSpec) -> None:
        seen, taken, ours = self._data.observation_space, self._data.action_space, spec.actions
        try:
            layout, actions = Observations(seen, spec.stack > 0, spec.observations.encoding), Actions(taken)
        except (UnsupportedSpaceError, AssertionError):
            raise UsageError(f"{self.name} does not fit {spec.id}: it has the spaces {seen} and {taken}.") from None
        misfits = []
        if (layout.shape, layout.structure) != (spec.observations.shape, spec.observations.structure):
            misfits.append(f"its observations are {seen}, not {spec.observations.space}")
        if not ours.fits(actions):
            misfits.append(f"its actions are {taken}, not {ours.space}")
        if misfits:
            mend = "Name the environment that it was recorded on, with any --wrapper."
            raise UsageError(f"{self.name} does not fit {spec.id}: {'; '.join(misfits)}. {mend}")

    def _converted(self, data: Any, note: Mapping[str, Any], spec: EnvSpec) -> RecordedEpisode:
        steps, what, seed, options = len(data.rewards), "observations", str(note.get("seed")), _options(note)
        try:
            seen, space = data.observations, self._data.observation_space
            if spec.recipe.jpeg and not self.has_jpeg:
                seen = through_jpeg(space, jpeg_paths(space), seen, is_batch=True)
            observations = spec.observations.encode_batch(seen)
            if len(observations) != steps + 1:
                raise ValueError(f"there are {len(observations)} for {steps} steps, where the reset adds one")
            what = "actions"
            if len(actions := spec.actions.checked(data.actions)) != steps:
                raise ValueError(f"there are {len(actions)} for {steps} steps")
        except (ValueError, TypeError, LookupError, FloatingPointError) as error:
            raise UsageError(f"{self.name} has unusable {what} in episode {data.id}: {error}.") from error
        if spec.stack:
            observations = np.concatenate([observations[0], observations[1:, -1]])
        rewards = np.asarray(data.rewards, float).reshape(steps)
        if not np.isfinite(rewards).all():
            raise UsageError(f"{self.name} has a reward that is NaN or infinite in episode {data.id}.")
        infos = _after_each_step(data.infos or {}, steps)
        return RecordedEpisode(
            *(observations, actions, rewards),
            terminated=bool(data.terminations[-1]) and not spec.hides_ends,
            seed=int(seed) if seed.isdecimal() and not spec.emulated else None,
            frames=_frames(infos),
            infos={name: values for name, values in infos.items() if values[0].size <= _MOST_INFO_NUMBERS},
            options=options if options != "{}" or spec.recipe.reset_options else None,
        )


def _options(note: Mapping[str, Any]) -> str:
    return as_json({name: value for name, value in (note.get("options") or {}).items() if name != "minari_autoseed"})


def _after_each_step(infos: Mapping[str, Any], steps: int) -> dict[str, np.ndarray]:
    """Those that are numbers. Most data sets have the reset's first."""
    arrays = {name: values for name, values in infos.items() if isinstance(values, np.ndarray) and values.ndim}
    return {name: a[-steps:] for name, a in arrays.items() if a.dtype.kind in "buif" and len(a) - steps in (0, 1)}


def _frames(infos: Mapping[str, np.ndarray]) -> Frames | None:
    """Colour pictures under any name, and of several, under a usual one."""
    names = [name for name, a in infos.items() if a.dtype == np.uint8 and a.ndim == 4 and a.shape[3] == 3]
    if not names:
        return None
    return Frames.of(*infos[next((name for name in _FRAME_NAMES if name in names), names[0])])


def _bytes(episode: RecordedEpisode) -> int:
    arrays = episode.observations, episode.actions, *episode.infos.values()
    return sum(array.nbytes for array in arrays) + sum(map(len, episode.frames.deflated if episode.frames else ()))
