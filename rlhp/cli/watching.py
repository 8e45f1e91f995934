"""`watch`."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rlhp.analysis import watching
from rlhp.cli.stored import first_seed, opened, write_chosen
from rlhp.core.errors import UsageError
from rlhp.core.seeding import generator
from rlhp.core.segments import Capture
from rlhp.core.spec import EnvSpec
from rlhp.core.view import View
from rlhp.envs.acting import random_policy
from rlhp.policy.evaluation.scoring import film
from rlhp.runs.output.choices import choices
from rlhp.runs.output.terminal import say
from rlhp.runs.setup import checks
from rlhp.runs.setup.resume import stored_settings
from rlhp.runs.setup.settings import resolve
from rlhp.runtime.component import finish
from rlhp.storage.settings_file import Given
from rlhp.video import gif, mp4


def watch(arguments: argparse.Namespace) -> int:
    video: Path | None = arguments.video_file
    if video and video.suffix.lower() not in (".mp4", ".gif"):
        raise UsageError(f"--video cannot be {video}: its name should end in .mp4 or .gif.")

    run = None
    if arguments.random and not Path(arguments.run).expanduser().is_dir():
        settings, spec = resolve(arguments.given | {"env": Given(arguments.run, "ENV")})
        say(f"{choices(settings, spec)}\nInstructions: {settings.person.instructions}")
    else:
        if not Path(arguments.run).expanduser().exists():
            raise UsageError(f"There is no folder {arguments.run}. Give a run, or an environment's id with --random.")
        run = opened(arguments)
        settings, spec = run.settings, run.spec
        for name in arguments.given.keys() - {"debug", *View._fields}:
            raise UsageError(f"--{name} is for previewing an environment; a run has its own. Leave it out.")
        if "camera" in arguments.given:
            checks.check_camera_can_change(spec)
        if arguments.given.keys() & {*View._fields}:
            spec = stored_settings(run.folder, arguments.given, arguments.supplied)[1]
    seed = first_seed(arguments, settings)
    if not spec.has_clips:
        raise UsageError(f"{spec.id} has no rgb_array among its render_modes, so there is nothing to watch.")
    if not video and (problem := checks.window_problem()):
        raise UsageError(f"{problem} Add --video FILE.mp4.")

    act = (
        run.player(seed, arguments.deterministic, arguments.random)
        if run
        else random_policy(spec, generator(seed, "watch"))
    )
    if not run and arguments.plot:
        movie, heading = watching.pairs(spec, settings, act, seed), settings.person.instructions
    else:
        episode = finish(film(spec, act, seed, settings.acting.max_n_noops, Capture.FRAMES))
        movie, heading = watching.bare(episode, spec), spec.id
        if run and run.has_ensemble and arguments.plot:
            movie = watching.with_plot(movie, run.ensemble.segment_rewards([episode.segment])[0], spec.fps)
    if video:
        _write(movie, spec, video.expanduser())
    else:
        _show(movie, spec, settings.window.zoom, heading)
    return 0


def _write(movie: Sequence[np.ndarray], spec: EnvSpec, path: Path) -> None:
    is_gif, frames = path.suffix.lower() == ".gif", iter(movie)
    data = gif.encode(frames, spec.fps) if is_gif else mp4.encode(frames, spec.fps, not spec.recipe.clip_size)
    write_chosen(path, data, "--video")
    say(f"Wrote {path}: {len(movie):,} steps, {len(movie) / spec.fps:.1f} s.")


def _show(movie: Sequence[np.ndarray], spec: EnvSpec, zoom: float, heading: str) -> None:
    from pyglet.window import key

    from rlhp.video.window import ClipWindow

    pressed: list[int] = []
    window = ClipWindow("rlhp watch", spec.fps, zoom, pressed.append, lambda: pressed.append(key.ESCAPE))
    window.write(heading=heading, keys="Esc or Q closes this window")
    window.play([movie], [""], round(spec.fps / 2))
    while not {key.ESCAPE, key.Q} & set(pressed):
        window.tick()
        time.sleep(0.005)
    window.close()
