"""A pyglet window that plays clips in rows and in step, between a few lines of text."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyglet

pyglet.options["shadow_window"] = False
pyglet.options["debug_gl"] = False
pyglet.options["dpi_scaling"] = "stretch"  # or text is half its size on a dense screen

Clip = np.ndarray | Sequence[np.ndarray]

_MARGIN, _BORDER, _ABOVE, _BELOW, _LEAST_WIDTH = 20, 3, 70, 118, 720
_CAPTION = 36  # the room between two rows
_EDGE, _MARK, _MARK_BORDER = (110, 130, 165), (20, 150, 95), 7
_PAPER, _INK, _FAINT = (0.93, 0.93, 0.92, 1), (25, 28, 33, 255), (85, 90, 98, 255)


def check_display() -> None:
    """Opens a window that is never shown, to fail now rather than after minutes of set-up."""
    pyglet.window.Window(visible=False).close()


def _grid(count: int, shape: tuple[int, ...], width: float, height: float) -> tuple[float, int, int]:
    """(scale, rows, columns) that show clips of this shape largest in that room. Two always stand side by side."""

    def with_rows(rows: int) -> tuple[float, int, int]:
        columns = math.ceil(count / rows)
        across, down = width - _MARGIN * (columns + 1), height - _CAPTION * (rows - 1)
        return min(across / (columns * shape[1]), down / (rows * shape[0])), rows, columns

    return max(map(with_rows, range(1, math.ceil(count / 2) + 1)), key=lambda grid: grid[0])


class ClipWindow:
    """Its owner calls `tick` often, from the main thread."""

    def __init__(
        self,
        title: str,
        fps: float,
        zoom: float,
        on_key: Callable[[int], None],
        on_close: Callable[[], None],
        on_click: Callable[[int], None] = lambda position: None,
    ) -> None:
        """on_click: is given the position of a clip that is clicked or touched."""
        self._fps = fps
        self._zoom = zoom
        self._window = pyglet.window.Window(_LEAST_WIDTH, 480, title, resizable=True, vsync=False)
        self._clips: Sequence[Clip] = ()
        self._sprites: list[Any] = []
        self._captions: list[Any] = []
        self._border = pyglet.shapes.Rectangle(0, 0, 1, 1, _EDGE)  # or a white dot at the edge would vanish
        self._marked: int | None = None
        self._pause = 0
        self._began = 0.0
        self._drawn: object = None
        self._lines = {
            "heading": _text(14, _INK, "center"),
            "notice": _text(14, _FAINT, "center"),
            "keys": _text(11, _INK, "top"),
            "footer": _text(11, _FAINT, "bottom"),
        }

        def handled(callback: Callable[[], None]) -> bool:
            callback()
            return True  # or pyglet would close the window itself, on Escape too

        def click(x: int, y: int, button: int, held: int) -> None:
            for position, sprite in enumerate(self._sprites[: len(self._clips)]):
                is_inside = 0 <= x - sprite.x < sprite.width and 0 <= y - sprite.y < sprite.height
                if is_inside and button == pyglet.window.mouse.LEFT:
                    on_click(position)

        key = pyglet.window.key
        shortcuts = key.MOD_CTRL | key.MOD_ALT | key.MOD_COMMAND | key.MOD_OPTION | key.MOD_WINDOWS
        self._window.push_handlers(
            on_key_press=lambda symbol, held: handled(lambda: None if held & shortcuts else on_key(symbol)),
            on_mouse_press=click,
            on_close=lambda: handled(on_close),
            on_expose=lambda: setattr(self, "_drawn", None),
        )

    def write(self, **lines: str) -> None:
        """Sets any of heading, notice (shown in place of clips), keys and footer."""
        self._window.switch_to()
        for name, text in lines.items():
            if self._lines[name].text != text:
                self._lines[name].text = text
                self._drawn = None

    def play(self, clips: Sequence[Clip], captions: Sequence[str] = (), pause_frames: int = 0) -> None:
        """clips: each [frame, height, width, 3]. None at all clears the window."""
        self._window.switch_to()
        if clips and len(clips) != len(self._sprites):
            self._prepare(clips[0][0].shape[:2], len(clips))
        self._clips, self._pause, self._began = clips, pause_frames, time.monotonic()
        self.caption(captions)

    def caption(self, captions: Sequence[str], marked: int | None = None) -> None:
        """marked: the position of a clip whose border stands out."""
        self._window.switch_to()
        for label, text in zip(self._captions, captions, strict=False):
            label.text = text
        self._marked, self._drawn = marked, None

    def _prepare(self, shape: tuple[int, ...], count: int) -> None:
        height, width = shape
        self._sprites = [pyglet.sprite.Sprite(_texture(width, height)) for _ in range(count)]
        self._captions = [_text(11, _FAINT, "top") for _ in range(count)]
        screen = self._window.screen
        scale, rows, columns = _grid(count, shape, screen.width, screen.height * 0.9 - _ABOVE - _BELOW)
        zoom = min(self._zoom, scale)
        self._window.set_size(
            max(_LEAST_WIDTH, round(columns * width * zoom) + _MARGIN * (columns + 1)),
            round(rows * height * zoom) + _CAPTION * (rows - 1) + _ABOVE + _BELOW,
        )

    def tick(self) -> None:
        self._window.switch_to()
        self._window.dispatch_events()
        length = max((len(clip) for clip in self._clips), default=1)
        frame = min(int((time.monotonic() - self._began) * self._fps) % (length + self._pause), length - 1)
        if self._drawn != (state := (frame, self._window.get_size())):
            self._drawn = state
            self._draw(frame)

    def _draw(self, frame: int) -> None:
        width, height = self._window.get_size()
        pyglet.gl.glClearColor(*_PAPER)
        self._window.clear()
        room = height - _ABOVE - _BELOW
        heights = {
            "heading": height - _ABOVE // 2,
            "notice": _BELOW + room // 2,
            "keys": _BELOW - 38,
            "footer": 12,
        }
        for name, line in self._lines.items():
            if name != "notice" or not self._clips:
                _place(line, width // 2, heights[name], width - 2 * _MARGIN)
        n, border = len(self._clips), self._border
        for i, (clip, sprite, caption) in enumerate(zip(self._clips, self._sprites, self._captions, strict=False)):
            picture = clip[min(frame, len(clip) - 1)]
            rows, columns = picture.shape[:2]
            # Arrays run from the top down, and OpenGL from the bottom up.
            pixels = picture[::-1].tobytes()
            if (sprite.image.width, sprite.image.height) != (columns, rows):
                sprite.image = _texture(columns, rows)
            sprite.image.blit_into(pyglet.image.ImageData(columns, rows, "RGB", pixels), 0, 0, 0)
            scale, n_rows, n_columns = _grid(n, picture.shape, width, room)
            sprite.scale = max(0.01, scale)
            row, column = divmod(i, n_columns)
            centre = round(width / 2 + (column - (n_columns - 1) / 2) * (sprite.width + _MARGIN))
            above_middle = round(((n_rows - 1) / 2 - row) * (sprite.height + _CAPTION))
            sprite.position = centre - sprite.width // 2, _BELOW + (room - sprite.height) // 2 + above_middle, 0
            border.color, edge = (_MARK, _MARK_BORDER) if i == self._marked else (_EDGE, _BORDER)
            border.position = sprite.x - edge, sprite.y - edge
            border.width, border.height = sprite.width + 2 * edge, sprite.height + 2 * edge
            border.draw()
            sprite.draw()
            _place(caption, centre, sprite.y - 6, max(sprite.width, 120))
        self._window.flip()

    def close(self) -> None:
        self._window.close()


def _texture(width: int, height: int) -> Any:
    return pyglet.image.Texture.create(width, height, min_filter=pyglet.gl.GL_LINEAR, mag_filter=pyglet.gl.GL_NEAREST)


def _text(size: int, colour: tuple[int, ...], anchor: str) -> Any:
    """A plain `Label`, which reads no markup."""
    return pyglet.text.Label(
        font_size=size,
        color=colour,
        anchor_x="center",
        anchor_y=anchor,
        align="center",
        multiline=True,
        width=99,
    )


def _place(label: Any, x: int, y: int, width: int) -> None:
    if (label.x, label.y, label.width) != (x, y, max(width, 1)):
        label.width = max(width, 1)
        label.position = x, y, 0
    label.draw()
