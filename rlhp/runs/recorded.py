"""The recorded episodes that a new run is given: read, checked, and made ready for its folder."""

from collections.abc import Mapping
from contextlib import closing

from rlhp.config.modes import Mode
from rlhp.config.settings import FLAT, Settings
from rlhp.core.episodes import RecordedEpisode, RecordedSegments
from rlhp.core.errors import RunError, UsageError
from rlhp.core.seeding import draw_seed, generator
from rlhp.core.segments import Capture
from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import random_policy
from rlhp.exchange.datasets import MinariSource
from rlhp.runs.job import Job
from rlhp.runs.playing import play
from rlhp.runs.preparing import Warn
from rlhp.runs.settings import validate
from rlhp.storage.recorded import Kind
from rlhp.storage.settings_file import Given
from rlhp.video.renderer import Renderer

_KINDS: tuple[Kind, ...] = ("dataset", "demonstrations")
_RANDOM_SEGMENTS, _RANDOM_ENVS = 64, 4
_CLIPS_TO_TRY = 3


def with_recorded_env(given: Mapping[str, Given]) -> Mapping[str, Given]:
    """With no ENV, the environment is the one that the episodes were recorded on."""
    values = validate(given).flat()
    if "env" in given or not (kind := next((kind for kind in _KINDS if values[kind]), None)):
        return given
    source = MinariSource(values[kind], f"--{kind}")
    if (made := source.environment) is None:
        raise UsageError(f"{source.name} does not say which environment it was recorded on. Give ENV.")
    return {
        **given,
        "env": Given(made[0], source.name),
        "env_kwargs": Given(made[1] | values["env_kwargs"], source.name),
    }


def read_recorded(mode: Mode, settings: Settings, spec: EnvSpec, warn: Warn) -> dict[Kind, list[RecordedEpisode]]:
    values, rng = settings.flat(), generator(settings.run.seed, "recorded")
    found = {
        kind: MinariSource(values[kind], f"--{kind}").episodes(spec, rng, warn)
        for kind in _KINDS
        if values[kind] and FLAT[kind].applies_to(mode)
    }
    if "demonstrations" in found and mode.trains_reward:
        act, seed = random_policy(spec, rng), draw_seed(rng)
        played = play(spec, settings, act, _RANDOM_SEGMENTS, seed, _RANDOM_ENVS, Capture.REPLAY)
        found["random_play"] = [
            RecordedEpisode(r.segment.observations, r.segment.actions, r.true_rewards, r.segment.ended_early)
            for r in played
        ]
    if "dataset" in found:
        segments = len(RecordedSegments(found["dataset"], settings.labels.segment_length, rng))
        if segments * (segments - 1) // 2 < (wanted := min(settings.labels.initial, settings.labels.n_prefs)):
            raise UsageError(
                f"--dataset {values['dataset']} has only {segments} clips, too few for {wanted} labels. "
                "Lower --n_initial_prefs or --segment_length."
            )
    return found


def check_clips(job: Job, episodes: list[RecordedEpisode]) -> None:
    """A person must see what was recorded."""
    length, name = job.settings.labels.segment_length, f"--dataset {job.settings.labels.dataset}"
    mend = "Record each step's picture in its infos, or label it with a script (--teacher)."
    if not job.spec.stack and any(episode.seed is None and not episode.frames for episode in episodes):
        raise UsageError(f"{name} has episodes with neither a seed nor frames, so they have no clips. {mend}")
    with closing(Renderer(job.spec)) as renderer:
        for episode in episodes[:_CLIPS_TO_TRY]:
            last = episode.recording(episode.starts(length)[-1], length)
            try:
                renderer.frames(last.footage, last.segment)
            except RunError as error:
                raise UsageError(f"Cannot make clips of {name}. {error} {mend}") from error
