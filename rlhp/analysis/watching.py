"""What `watch` shows. Frames are made as they are asked for, since a whole episode's would fill the memory."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from rlhp.config.settings import Settings
from rlhp.core.segments import Capture, Frames, Recording
from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import Act
from rlhp.envs.pictures import fitted
from rlhp.runs.output.figures import COLOURS
from rlhp.runs.stored.sampling import play
from rlhp.video.charts import Painter, axes_of
from rlhp.video.clips import Clips
from rlhp.video.renderer import Renderer

_PLOT_WIDTH, _LEAST_HEIGHT, _DPI = 440, 280, 100
_GAP = 12
_PREVIEWED_PAIRS = 3


class Movie(Sequence[np.ndarray]):
    def __init__(self, length: int, frame: Callable[[int], np.ndarray]) -> None:
        self._length = length
        self._frame = frame

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._frame(range(self._length)[index])


def bare(episode: Recording, spec: EnvSpec) -> Movie:
    frames = episode.footage
    assert isinstance(frames, Frames)

    def picture(index: int) -> np.ndarray:
        return fitted(frames.picture(index), spec.recipe.clip_size)

    if not (chart := Clips(spec).chart(frames, episode.segment)):
        return Movie(len(frames.deflated), picture)
    painter = Painter(chart, axes_of([chart]))
    return Movie(chart.length, lambda index: painter.frame(index, picture(index) if spec.renders else None))


def with_plot(movie: Movie, rewards: np.ndarray, fps: float) -> Movie:
    """rewards: [step, member]. The plot is drawn once, and then uncovered as the episode goes."""
    rows, columns = movie[0].shape[:2]
    height = max(rows, _LEAST_HEIGHT)
    size = round(columns * height / rows), height
    figure = Figure(figsize=(_PLOT_WIDTH / _DPI, height / _DPI), dpi=_DPI, layout="constrained")
    canvas, axes = FigureCanvasAgg(figure), figure.add_subplot()
    seconds = np.arange(1, len(rewards) + 1) / fps
    lines = [
        *axes.plot(seconds, rewards.mean(1), color=COLOURS[0], label="mean"),
        axes.fill_between(seconds, rewards.min(1), rewards.max(1), color=COLOURS[0], alpha=0.25, lw=0, label="members"),
    ]
    axes.set(xlabel="seconds", xlim=(0, seconds[-1]))
    axes.set_title("Predicted reward", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="upper right", ncols=2, frameon=False, fontsize="small", handlelength=1, columnspacing=1)

    def picture() -> np.ndarray:
        canvas.draw()
        return np.array(Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3]).resize((_PLOT_WIDTH, height)))

    full = picture()
    for line in lines:
        line.set_visible(False)
    empty = picture()
    places = np.ceil(axes.transData.transform(np.column_stack([seconds, 0 * seconds]))[:, 0]).astype(int)

    def frame(index: int) -> np.ndarray:
        scene = np.asarray(Image.fromarray(movie[index]).resize(size, Image.Resampling.NEAREST))
        return np.concatenate([scene, full[:, : places[index]], empty[:, places[index] :]], 1)

    return Movie(len(movie), frame)


def pairs(spec: EnvSpec, settings: Settings, act: Act, seed: int) -> Movie:
    """A few queries, one after another, as a labeller would see them."""
    recordings = play(spec, settings, act, 2 * _PREVIEWED_PAIRS, seed, n_envs=2, capture=Capture.FRAMES)
    with closing(Renderer(spec)) as renderer:
        shown = [recordings[i - i % 2 :][:2] for i in range(len(recordings))]
        clips = [renderer.frames(one.footage, one.segment, pair) for one, pair in zip(recordings, shown, strict=True)]
    length = settings.labels.segment_length + settings.person.n_pause_frames

    def frame(index: int) -> np.ndarray:
        pair, step = divmod(index, length)
        shown = (Image.fromarray(clip[min(step, len(clip) - 1)]) for clip in clips[2 * pair : 2 * pair + 2])
        left, right = (np.asarray(ImageOps.pad(picture, clips[0].shape[2:0:-1])) for picture in shown)
        return np.concatenate([left, np.full((len(left), _GAP, 3), 128, np.uint8), right], 1)

    return Movie(_PREVIEWED_PAIRS * length, frame)
