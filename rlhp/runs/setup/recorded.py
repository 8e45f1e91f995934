"""The recorded episodes that a new run is given: read, checked, and made ready for its folder."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

from rlhp.config.settings import Settings
from rlhp.core.episodes import RecordedEpisode, RecordedSegments
from rlhp.core.errors import RunError, UsageError
from rlhp.core.seeding import draw_seed, generator
from rlhp.core.segments import Capture, Recording
from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import random_policy
from rlhp.envs.repeating import repeated
from rlhp.exchange.datasets import MinariSource
from rlhp.runs.job import Job
from rlhp.runs.setup.preparing import Warn
from rlhp.runs.setup.recorded_env import KINDS, missing_wrappers, wrappers_of
from rlhp.runs.stored.sampling import play
from rlhp.storage.recorded import Kind
from rlhp.video.renderer import Renderer

_RANDOM_SEGMENTS, _RANDOM_ENVS = 64, 4
_CLIPS_TO_TRY = 3


Recorded = dict[Kind, list[RecordedEpisode]]


def with_recorded(settings: Settings, spec: EnvSpec, warn: Warn) -> tuple[Settings, EnvSpec, Recorded]:
    """JPEG's marks must not tell recorded pictures from live ones. A replay removes them, or else all get them."""
    values, rng = settings.flat(), generator(settings.run.seed, "recorded")
    sources = {kind: MinariSource(values[kind], f"--{kind}") for kind in KINDS if values[kind] and settings.uses(kind)}
    found = {kind: source.episodes(spec, rng, warn) for kind, source in sources.items()}
    for kind, source in sources.items():
        _check_wrappers(source, sources.values(), spec, found[kind])
        for key in sorted({*spec.info_keys} - _shared_keys(found[kind])):
            warn(f"{source.name} has no info.{key}, so there it counts as 0.")
        if source.has_jpeg and not spec.recipe.jpeg:
            if not (exact := repeated(spec, found[kind])):
                warn(f"{source.name} has JPEG pictures and does not replay, so live pictures pass through JPEG too.")
                spec = replace(spec, recipe=replace(spec.recipe, jpeg=True))
                return with_recorded(settings.with_flat(jpeg=True), spec, warn)
            found[kind] = exact
    if "demonstrations" in found and settings.uses("reward_network"):
        act, seed = random_policy(spec, rng), draw_seed(rng)
        played = play(spec, settings, act, _RANDOM_SEGMENTS, seed, _RANDOM_ENVS, Capture.REPLAY)
        keys = _shared_keys(found["demonstrations"])  # any other would tell the two apart
        found["random_play"] = [_as_episode(recording, keys) for recording in played]
    if "dataset" in found:
        segments = len(RecordedSegments(found["dataset"], settings.labels.segment_length, rng))
        if segments * (segments - 1) // 2 < (wanted := min(settings.labels.initial, settings.labels.n_prefs)):
            raise UsageError(
                f"--dataset {values['dataset']} has only {segments} clips, too few for {wanted} labels. "
                "Lower --n_initial_prefs or --segment_length."
            )
    return settings, spec, found


def _shared_keys(episodes: list[RecordedEpisode]) -> set[str]:
    return set(episodes[0].infos).intersection(*(episode.infos for episode in episodes))


def _as_episode(recording: Recording, keys: set[str]) -> RecordedEpisode:
    own = recording.segment
    infos = {key: values for key, values in own.info.items() if key in keys}
    return RecordedEpisode(own.observations, own.actions, recording.true_rewards, own.ended_early, infos=infos)


def _check_wrappers(
    source: MinariSource, sources: Iterable[MinariSource], spec: EnvSpec, episodes: list[RecordedEpisode]
) -> None:
    """Where the run's wrappers are not the recorded ones, only a replay can show that they do the same."""
    if source.environment is None:
        return
    missing = [wrapper.name for wrapper in missing_wrappers(source, Counter(spec.layers))]
    own = Counter(wrapper.name for wrapper in wrappers_of(source))
    added = [
        wrapper.name for other in sources for wrapper in missing_wrappers(other, own) if wrapper.name in spec.layers
    ]
    if (missing or added) and not repeated(spec, episodes[:_CLIPS_TO_TRY]):
        if not missing:
            raise UsageError(
                f"{source.name} was recorded without {' and '.join(added)}, and the other data set with. "
                "Record both under the same wrappers."
            )
        raise UsageError(
            f"{source.name} was recorded under {' and '.join(missing)}, which this run's {spec.id} lacks. Give "
            "--wrapper for each that it was recorded under. With neither ENV nor --wrapper, a run takes its first "
            "data set's."
        )


def check_clips(job: Job, episodes: list[RecordedEpisode]) -> None:
    """A person must see what was recorded."""
    length, name = job.settings.labels.segment_length, f"--dataset {job.settings.labels.dataset}"
    mend = "Record each step's picture in its infos, or label it with a script (--teacher)."
    if job.spec.is_charted and not job.spec.renders:
        return
    if not job.spec.stack and any(episode.seed is None and not episode.frames for episode in episodes):
        raise UsageError(f"{name} has episodes with neither a seed nor frames, so they have no clips. {mend}")
    with closing(Renderer(job.spec)) as renderer:
        for episode in episodes[:_CLIPS_TO_TRY]:
            last = episode.recording(episode.starts(length)[-1], length)
            try:
                renderer.frames(last.footage, last.segment)
            except RunError as error:
                raise UsageError(f"Cannot make clips of {name}. {error} {mend}") from error
