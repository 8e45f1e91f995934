"""Environments and batches of them, from their spec."""

from rlhp.core.segments import Capture
from rlhp.core.spec import EnvSpec
from rlhp.envs import atari, makers
from rlhp.envs.batch import EnvBatch
from rlhp.envs.gym_batch import GymBatch
from rlhp.envs.suites.base import Env
from rlhp.envs.workers import WorkerBatch
from rlhp.runtime import machine

HOW_CLIPS_ARE_MADE = {
    Capture.STATES: "clips are drawn from MuJoCo's recorded states",
    Capture.FRAMES: "clips are captured live, which is slower",
}
_CAMERAS = 2
_SLOW_STEP_SECONDS = 0.02  # beside such a step, drawing costs little
_MOST_ISOLATED = 16


def make_env(spec: EnvSpec, render_mode: str | None = None) -> Env:
    """One environment as the agent sees it."""
    if spec.emulated:
        return atari.AtariGame(spec, render_mode)
    return makers.build_seen(spec.recipe, render_mode)


def most_instances(spec: EnvSpec, wanted: int) -> int:
    """How many of them a batch can have."""
    return min(wanted, {"many": wanted, "isolated": _MOST_ISOLATED, "one": 1}[spec.traits.instances])


def capture_for_clips(spec: EnvSpec) -> Capture:
    """The cheapest that shows a person the environment's own picture, unless its replays turn out to differ."""
    return Capture.FRAMES if spec.emulated or spec.traits.instances == "one" else Capture.REPLAY


def next_capture(spec: EnvSpec, failed: Capture) -> Capture:
    return Capture.STATES if failed is Capture.REPLAY and spec.has_physics and spec.renders else Capture.FRAMES


def cameras(spec: EnvSpec, capture: Capture) -> int | None:
    """How many environments of a batch give segments, where drawing every step is too slow for all to do so."""
    is_slowed = (
        capture is Capture.FRAMES and spec.renders and not spec.emulated and spec.traits.seconds < _SLOW_STEP_SECONDS
    )
    return _CAMERAS if is_slowed else None


def make_batch(
    spec: EnvSpec,
    n: int,
    max_n_noops: int,
    capture: Capture = Capture.REPLAY,
    *,
    threads: int | None = None,
    time_limit: int | None = None,
    workers: int = 0,
    may_draw_here: bool = False,
) -> EnvBatch:
    """threads: the emulator's or a robot's; by default one for each core.

    workers: processes that step any other environment.
    may_draw_here: this process has neither TensorFlow nor a window, which OpenGL does not get on with.
    """
    if spec.emulated:
        return atari.AtariBatch(spec, n, max_n_noops, threads or machine.cores(), capture is Capture.FRAMES, time_limit)
    if spec.is_bare_robot and capture is Capture.REPLAY and not workers and (robot := makers.robot_of(spec.recipe)):
        from rlhp.envs.robot.batch import RobotBatch

        return RobotBatch(spec, robot.archive, n, time_limit, threads or machine.cores())
    drawing = (cameras(spec, capture) or n) if capture is Capture.FRAMES else 0
    draws_apart = ((drawing > 0 and spec.renders) or spec.recipe.draws) and not may_draw_here
    workers = n if spec.traits.instances == "isolated" else max(workers, draws_apart)
    options = spec, n, time_limit, drawing, capture is Capture.STATES
    return WorkerBatch(*options, workers) if workers else GymBatch(*options)
