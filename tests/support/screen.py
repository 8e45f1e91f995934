"""Eyes and fingers for a window on an X server."""

import ctypes
import ctypes.util
import os
import subprocess

import numpy as np
from PIL import ImageGrab

_ZOOM = 2


class Screen:
    def __init__(self, display: str, title: str) -> None:
        self._display = display
        self._title = title

    def xdotool(self, *words: str) -> str:
        env = {**os.environ, "DISPLAY": self._display}
        return subprocess.run(["xdotool", *words], env=env, capture_output=True, text=True, timeout=60).stdout.strip()

    @property
    def window(self) -> str:
        """Its id, or nothing while there is none."""
        return self.xdotool("search", "--onlyvisible", "--name", self._title)

    def press(self, key: str) -> None:
        self.xdotool("windowfocus", "--sync", self.window, "key", key)

    def grey(self) -> np.ndarray | None:
        """The window's pixels, if there is one."""
        lines = self.xdotool("search", "--onlyvisible", "--name", self._title, "getwindowgeometry", "--shell").split()
        if not lines:
            return None
        box = dict(line.split("=") for line in lines)
        x, y, width, height = (int(box[name]) for name in ("X", "Y", "WIDTH", "HEIGHT"))
        return np.asarray(ImageGrab.grab((x, y, x + width, y + height), xdisplay=self._display).convert("L"))

    def dots(self) -> list[np.ndarray]:
        """Where each MovingDot clip on show has its dot, as (x, y) in the environment's pixels, from left to right."""
        if (grey := self.grey()) is None:
            return []
        dark = np.flatnonzero((grey < 60).sum(0) > 190 * _ZOOM)
        dots = []
        for columns in np.split(dark, np.flatnonzero(np.diff(dark) > 1) + 1):
            if len(columns) == 160 * _ZOOM:
                clip = grey[:, columns]
                lit = np.argwhere(clip[(clip < 60).sum(1) > 150 * _ZOOM] > 128)
                dots += [(lit.mean(0)[::-1] + 0.5) / _ZOOM] if len(lit) else []
        return dots

    def close(self) -> None:
        """Sends WM_DELETE_WINDOW, as a window manager's close button does."""
        x11, window = ctypes.CDLL(ctypes.util.find_library("X11")), int(self.window)
        x11.XOpenDisplay.restype = ctypes.c_void_p
        server = ctypes.c_void_p(x11.XOpenDisplay(self._display.encode()))
        protocols, delete = (x11.XInternAtom(server, name, 0) for name in (b"WM_PROTOCOLS", b"WM_DELETE_WINDOW"))
        client_message = (ctypes.c_long * 24)(33, 0, 1, 0, window, protocols, 32, delete)
        x11.XSendEvent(server, ctypes.c_ulong(window), 0, ctypes.c_long(0), client_message)
        x11.XCloseDisplay(server)
