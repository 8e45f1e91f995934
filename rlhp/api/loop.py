"""What `PreferenceReward` does with each step of a user's own learner: waits, pays, and records."""

import math
import time
from collections.abc import Callable
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.api.background import Background
from rlhp.api.running import given_settings, plugins_among
from rlhp.core.checkpoint import part
from rlhp.core.errors import RunError, UsageError
from rlhp.core.imports import Supplied
from rlhp.core.seeding import draw_seed, generator
from rlhp.core.segments import Capture, Frames
from rlhp.core.spaces import at
from rlhp.core.spec import EnvSpec, OwnEnv
from rlhp.envs.own import describe_own
from rlhp.envs.recorder import EPISODE_SECONDS
from rlhp.envs.track import Taken, Track
from rlhp.networks import backends
from rlhp.policy.evaluation.stages import PassingEpisodes, StagePlan
from rlhp.runs.job import Job
from rlhp.runs.output.terminal import say
from rlhp.runs.setup import own_learner
from rlhp.runs.setup.settings import validate
from rlhp.runs.stored.reward_function import Payer, new_ensemble, shown_slots
from rlhp.runtime.messages import Role, Weights

_WAKING_SECONDS, _SECONDS_TO_MENTION, _SECONDS_TO_REMIND = 0.2, 2, 60
_FILMED_CLIPS, _ONE_FILMED_IN = 2, 5  # drawing is slow, so only some stretches are filmed


class Loop:
    """version: of the ensemble that pays; 0 until the first, while every step pays 0."""

    def __init__(self, env: Any, n_envs: int, total_steps: int, settings: dict[str, Any]) -> None:
        if isinstance(total_steps, bool) or not (isinstance(total_steps, Real) and 1 <= float(total_steps) <= 1e12):
            raise UsageError(f"total_steps cannot be {total_steps!r}: it is how many steps your learner will take.")
        callback, teacher = settings.pop("callback", None), settings.get("teacher")
        given = given_settings(settings, settings.pop("config", None))
        own_learner.check_given(given)
        self.own: OwnEnv = describe_own(env, validate(given).env)
        self.films_observations: bool = self.own.draws and env.render_mode != "rgb_array"
        supplied = Supplied(teacher=teacher if callable(teacher) else None, plugins=plugins_among(settings))
        opening = partial(own_learner.opened, self.own, given, int(total_steps), supplied=supplied)
        self._run: Background = Background(opening, callback)
        job = self._run.job
        self.job: Job = job
        backends.choose(job.backend)
        self.spec: EnvSpec = job.spec
        self._length: int = job.settings.labels.segment_length
        self.payer: Payer = Payer(job.spec, None, job.settings.learner.gamma, shown_slots(job.folder, None))
        self.version: int = 0
        self._weights: Weights | None = None
        self._has_said_stop: bool = False
        self._is_closed: bool = False
        self._rounds: int = 0
        shown = math.ceil(EPISODE_SECONDS * job.spec.fps) * job.watched
        self.tracks: list[Track] = [Track(i, self._length, shown * (i == 0)) for i in range(n_envs)]
        training = job.settings.training
        plan = StagePlan.of(job.spec, training.total_steps, training.stage_episodes, job.folder.stages)
        self._stages: PassingEpisodes = PassingEpisodes(plan, job.folder.stages, n_envs)
        self._run.start(self._make_guest)
        self._seeds: np.random.Generator = generator(job.settings.run.seed, f"episodes after {self.version}")

    def seed_episodes(self, seed: int) -> None:
        self._seeds = generator(seed, "episodes")

    def next_seed(self) -> int:
        return draw_seed(self._seeds)

    def _make_guest(self) -> Any:
        self._guest = own_learner.guest_of(self.job)
        self._guest.slots = self.payer.slots
        if stored := self.job.folder.reward_checkpoints.newest():
            self._load(stored.values.get("progress", {}).get("version", 1), part("model", stored.arrays))
        return self._guest

    def _load(self, version: int, arrays: dict[str, np.ndarray]) -> None:
        if version > self.version:
            model = self.payer.model or new_ensemble(self.spec, self.job.settings)
            model.load(arrays)
            self.payer.take(model)
            self._guest.slots, self.version = self.payer.slots, version

    def before_step(self) -> bool:
        """Waits while labels are due, and takes up the newest ensemble. Returns whether to draw the step's frames."""
        guest = self._guest
        if self._run.is_over or not guest.may_go_on:
            self._wait()
        if (weights := guest.weights) is not self._weights:
            assert weights is not None and weights.arrays is not None
            self._weights = weights
            self._load(weights.version, weights.arrays)
        self._rounds += 1
        if guest.capture is not Capture.FRAMES or self._run.is_over:
            return False
        if not self.own.draws:
            raise RunError(f"Replays of {self.spec.id} differ from its episodes. Make it with render_mode='rgb_array'.")
        return guest.owes_segments or self._rounds // (_FILMED_CLIPS * self._length) % _ONE_FILMED_IN == 0

    def observed_frames(self, observations: Any) -> np.ndarray:
        """[env, height, width, channel]: the newest frame of each, for clips of an environment that cannot render."""
        picture = self.spec.observations.pictures[0]
        each = [at(one, picture.path) for one in observations] if isinstance(observations, list) else None
        frames = picture.encode(np.asarray(each or at(observations, picture.path)))
        return frames[..., -1 if frames.shape[-1] % 3 else -3 :]

    def _wait(self) -> None:
        mention_at = time.monotonic() + _SECONDS_TO_MENTION
        while not (self._guest.may_go_on or self._run.is_over):
            self._guest.wait(_WAKING_SECONDS)
            if time.monotonic() > mention_at:
                mention_at = time.monotonic() + _SECONDS_TO_REMIND
                say(f"rlhp: your learner waits at step {self._guest.steps:,}, {self._reason()}", error=True)
        if self._run.is_over and not (self._has_said_stop or self._is_closed):
            self._has_said_stop = True
            self._run.wait(self._how_to_resume)
            self._run.display.warn("The run has stopped, so its last reward is paid from here on.")

    def _reason(self) -> str:
        labels, site = self._run.display.statuses.get(Role.PREFERENCES), self.job.site
        if self._run.status == "paused":
            return "because the run is paused."
        if labels is None or not (self.job.ui or labels.activity == "waits for the teacher"):
            return "for the ensemble."
        where = f" Label here: {site.link}" if site else " Label in the window." if self.job.ui else ""
        return f"for labels. {labels.count:,} of {labels.total or self.job.settings.labels.n_prefs:,} are in.{where}"

    def record(self, number: int, step: Taken, paid: float, terminated: bool, ended: bool) -> None:
        if self._run.is_over:
            return
        guest, track = self._guest, self.tracks[number]
        if not track.steps:
            self._stages.begin(number, track.seed, guest.steps, self.job.settings.training.total_steps)
        guest.steps += 1
        guest.tell(self._stages.add(number, step, terminated, ended, guest.steps))
        if recording := track.add(step, paid, terminated, ended):
            is_seen = self.job.watched or guest.capture is Capture.FRAMES
            if isinstance(recording.footage, Frames) or (
                guest.capture is Capture.REPLAY and (recording.footage or not (is_seen and self.spec.has_picture))
            ):
                guest.add_segment(recording, guest.capture)
            elif not self.spec.is_image:
                guest.add_unseen(recording)
        if ended:
            guest.add_episode(track.true_return, track.paid, track.steps, track.episode)
            track.begin(None)

    @property
    def _how_to_resume(self) -> str:
        return f"To continue, give PreferenceReward log_dir={str(self.job.folder.path)!r} again."

    def close(self, close_env: Callable[[], None]) -> None:
        was_closed, self._is_closed = self._is_closed, True
        try:
            if not (was_closed or self._has_said_stop):
                self._guest.leave()
                self._run.wait(self._how_to_resume)
        finally:
            close_env()


class InTheLoop:
    """What each kind of `PreferenceReward` tells its user."""

    _loop: Loop

    @property
    def path(self) -> Path:
        """The run folder."""
        return self._loop.job.folder.path

    @property
    def url(self) -> str | None:
        """The page's link; None if no page is served."""
        site = self._loop.job.site
        return site.link if site else None

    @property
    def version(self) -> int:
        """Rises with each ensemble, and only within `step`. At 0 there is none yet, and every step pays 0."""
        return self._loop.version

    def reward(
        self,
        observations: Any,
        actions: Any,
        next_observations: Any,
        terminated: Any = None,
        info: Any = None,
        first: Any = None,
    ) -> np.ndarray:
        """As `Run.reward`, for the present `version`. Give `terminated` to get just what `step` pays."""
        return self._loop.payer(observations, actions, next_observations, terminated, info, first)


def finite(reward: Any) -> float:
    if not isinstance(reward, float) and np.size(reward) != 1:
        raise RunError(
            f"The environment's reward is a vector of {np.size(reward)} numbers. Wrap it to give one, such as a sum."
        )
    if not math.isfinite(number := reward if isinstance(reward, float) else np.asarray(reward, float).item()):
        raise RunError("The environment gave a reward that is NaN or infinite.")
    return float(number)
