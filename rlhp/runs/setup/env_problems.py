"""What is awkward about an environment, and what rlhp does about it. `rlhp check` and each run's start share this."""

from dataclasses import dataclass

from rlhp.config.settings import Settings
from rlhp.core.errors import RunError
from rlhp.core.segments import Capture
from rlhp.core.spec import EnvSpec
from rlhp.envs import charts
from rlhp.envs.make import HOW_CLIPS_ARE_MADE, capture_for_clips
from rlhp.envs.masks import misfit_text
from rlhp.runs.output.terminal import duration
from rlhp.runtime import machine
from rlhp.video.render_check import RenderCheck, check_rendering

_COSTLY_STEP_SECONDS = 0.001  # several times what it costs to reach a worker
_OUTLASTING_UPDATES_SECONDS = 0.003
_WAITING_STEP_SECONDS = 0.004
_SLOW_STEP_SECONDS = 0.005
_SLOW_REPLAY_SECONDS = 2
_MOST_WAITING_WORKERS = 16
WITHOUT_A_PERSON = "A person needs clips; --synthetic_prefs and --teacher module:function need none."


@dataclass(frozen=True)
class Problem:
    """handled: a run works all the same. If not, no person could teach the environment."""

    kind: str
    text: str
    handled: bool = True


def choose_workers(settings: Settings, spec: EnvSpec) -> int:
    traits = spec.traits
    if spec.emulated or settings.acting.n_workers is not None:
        return settings.acting.n_workers or 0
    if traits.instances != "many" or spec.is_bare_robot:
        return 0
    if traits.seconds - traits.cpu_seconds > max(_WAITING_STEP_SECONDS, 3 * traits.cpu_seconds):
        return min(settings.acting.n_envs, _MOST_WAITING_WORKERS)
    is_costly = traits.cpu_seconds > _COSTLY_STEP_SECONDS and not settings.run.lockstep
    if settings.learner.off_policy:  # its updates keep a core busy
        is_costly = is_costly and traits.median_seconds > _OUTLASTING_UPDATES_SECONDS
    return machine.cores() if is_costly and machine.cores() > 1 else 0


def in_stepping(settings: Settings, spec: EnvSpec) -> list[Problem]:
    traits, name, found = spec.traits, spec.id, []
    if traits.instances == "isolated":
        text = f"Instances of {name} share state within a process, so each gets a process of its own."
        found.append(Problem("shared_state", text))
    elif traits.instances == "one":
        text = f"{name} allows only one instance at a time, so that one does the training, the clips and the scoring."
        found.append(Problem("one_instance", text))
    if not spec.recipe.closes:
        text = f"{name} hangs in close(), so rlhp does not call that. Each instance lasts until its process ends."
        found.append(Problem("never_closes", text))
    if traits.own_limit:
        text = f"{name} ends its episodes by itself after {traits.own_limit:,} steps, and the settings follow that."
        found.append(Problem("own_time_limit", text))
    if left_out := spec.observations.left_out:
        text = f"{name}'s {' and '.join(dict.fromkeys(left_out))} is left out, as in the work that this run builds on."
        found.append(Problem("text", text))
    if spec.unfit_mask:
        found.append(Problem("mask", misfit_text(name, spec.unfit_mask), handled=False))
    if traits.seconds > _SLOW_STEP_SECONDS:
        workers = max(1, min(settings.acting.n_actors or choose_workers(settings, spec), settings.acting.n_envs))
        whole = duration(settings.training.total_steps * traits.seconds / workers)
        shared = f"in {workers} processes" if workers > 1 else "in one process"
        cost = f"A step of {name} takes {1000 * traits.seconds:,.0f} ms, with its share of the resets"
        text = f"{cost}. Stepping {shared} will take about {whole}; --million_timesteps sets that."
        found.append(Problem("slow_steps", text))
    return found


def in_pictures(spec: EnvSpec) -> tuple[list[Problem], Capture]:
    """Also the footage that gives true clips most cheaply."""
    name, capture = spec.id, capture_for_clips(spec)
    if spec.has_clips and not spec.renders:  # keeping a chart's numbers costs little
        text = f"{name} has no picture, so its clips are charts of {', '.join(charts.shown(spec))}. --chart chooses."
        return [Problem("no_picture", text)], Capture.FRAMES
    replays_slowly = spec.traits.seconds * (spec.episode_steps or 0) / 2 > _SLOW_REPLAY_SECONDS
    try:
        seen = check_rendering(spec, tries_states=replays_slowly)
    except RunError as error:
        return [Problem("no_clips", f"Cannot make a clip of {name}. {error}", False)], capture
    found = _in_frames(name, seen)
    if capture is Capture.REPLAY and (replays_slowly or not seen.repeats):
        if seen.restores:
            capture = Capture.STATES
        elif not seen.repeats or seen.seconds < spec.traits.seconds:
            capture = Capture.FRAMES
    if not (seen.repeats or spec.emulated):
        text = f"{name} does not repeat an episode from its seed, so {HOW_CLIPS_ARE_MADE[capture]}."
        found.append(Problem("unseeded", text))
    return found, capture


def _in_frames(name: str, seen: RenderCheck) -> list[Problem]:
    found, size = [], f"{seen.shape[1]}×{seen.shape[0]}"
    if seen.defect:
        what = {"blank": "is all one colour", "frozen": "stays the same while the observations change"}[seen.defect]
        mend = "Make render() draw the present state"
        text = f"{name}'s clips are {seen.defect}: its {size} frame {what}. {mend}."
        found.append(Problem(seen.defect, text, False))
    if seen.oddities:
        text = f"{name}'s frames {' and '.join(seen.oddities)}, so they are converted to {size} pictures."
        found.append(Problem("odd_frames", text))
    return found
