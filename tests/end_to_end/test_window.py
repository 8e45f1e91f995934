"""Real keys in the real window, judged from screenshots."""

import ctypes
import ctypes.util
import os
import subprocess

import numpy as np
from PIL import ImageGrab

from rlhp.storage.database import Database
from tests.support.runs import TRAIN, labels, summary


class Screen:
    def __init__(self, display, run, title="^rlhp"):
        self._display, self._run = display, run
        self.window = run.until(lambda: self._xdotool("search", "--onlyvisible", "--name", title), "the window")

    def _xdotool(self, *words):
        env = {**os.environ, "DISPLAY": self._display}
        return subprocess.run(["xdotool", *words], env=env, capture_output=True, text=True).stdout.strip()

    def press(self, key):
        self._xdotool("windowfocus", "--sync", self.window, "key", key)

    def dots(self):
        """Where each clip on show has its dot, as (x, y) in the environment's pixels, from left to right."""
        box = dict(line.split("=") for line in self._xdotool("getwindowgeometry", "--shell", self.window).split())
        x, y, width, height = (int(box[name]) for name in ("X", "Y", "WIDTH", "HEIGHT"))
        grey = np.asarray(ImageGrab.grab((x, y, x + width, y + height), xdisplay=self._display).convert("L"))
        dark = np.flatnonzero((grey < 60).sum(0) > 380)
        dots = []
        for columns in np.split(dark, np.flatnonzero(np.diff(dark) > 1) + 1):
            if len(columns) == 320:  # 160 pixels at the preset's zoom
                clip = grey[:, columns]
                lit = np.argwhere(clip[(clip < 60).sum(1) > 300] > 128)
                dots += [(lit.mean(0)[::-1] + 0.5) / 2] if len(lit) else []
        return dots

    def close(self):
        """Sends WM_DELETE_WINDOW, as a window manager's close button does."""
        x11 = ctypes.CDLL(ctypes.util.find_library("X11"))
        x11.XOpenDisplay.restype = ctypes.c_void_p
        server = ctypes.c_void_p(x11.XOpenDisplay(self._display.encode()))
        protocols, delete = (x11.XInternAtom(server, name, 0) for name in (b"WM_PROTOCOLS", b"WM_DELETE_WINDOW"))
        client_message = (ctypes.c_long * 24)(33, 0, 1, 0, int(self.window), protocols, 32, delete)
        x11.XSendEvent(server, ctypes.c_ulong(int(self.window)), 0, ctypes.c_long(0), client_message)
        x11.XCloseDisplay(server)


def path_of(folder, segment_id):
    """[step, (x, y)] of a stored segment's dot."""
    with Database(folder / "preferences.db") as database:
        frames = database.segment(segment_id).observations[4:].astype(float)
    centres = np.arange(84) + 0.5
    return (
        np.stack([frames.sum(1) @ centres * 160, frames.sum(2) @ centres * 210], 1) / 84 / frames.sum((1, 2))[:, None]
    )


def test_keys_are_stored_for_the_sides_shown_and_f_finishes(start, display, tmp_path):
    options = ["--test_mode", "--n_prefs", 30, "--n_initial_prefs", 20, "--n_envs", 12, "--steps_per_update", 25]
    run = start(TRAIN, *options, "--log_dir", tmp_path, env={"DISPLAY": display})
    screen = Screen(display, run)

    def shows(label):
        dots = screen.dots()
        paths = [path_of(tmp_path, name) for name in (label.left, label.right)]
        return len(dots) == 2 and all(np.hypot(*(p - dot).T).min() < 1.5 for p, dot in zip(paths, dots, strict=True))

    def answer(key):
        count = len(labels(tmp_path))
        with Database(tmp_path / "preferences.db") as database:
            query = run.until(database.open_queries, "a pair")[0]
        run.until(lambda: shows(query), "that pair, each clip on its side")
        screen.press(key)
        label = run.until(lambda: labels(tmp_path)[count:], "the label")[0]
        assert (label.query, label.source) == (query.id, "human")
        return label

    keys = {"l": "left", "Left": "left", "r": "right", "Right": "right"}
    keys |= {"e": "equal", "Up": "equal", "Return": "skip", "Down": "skip"}
    screen.press("f")  # too early: there is nothing to finish on
    given = [answer(key) for key in keys]
    assert [label.choice for label in given] == list(keys.values())

    screen.press("u")
    run.until(lambda: len(labels(tmp_path)) == 7, "the undo")
    assert answer("L").query == given[-1].query

    screen.press("f")
    run.ends()
    assert (summary(tmp_path)["status"], summary(tmp_path)["labels"]) == ("finished", 8)


def test_episodes_get_a_window_and_closing_the_labelling_window_saves_and_stops(start, display, tmp_path):
    run = start(TRAIN, "--render_episodes", "--log_dir", tmp_path, env={"DISPLAY": display})
    episodes, labelling = Screen(display, run, "Latest episode"), Screen(display, run)
    episodes._xdotool("windowmove", episodes.window, "0", "0", "windowraise", episodes.window)
    run.until(lambda: len(episodes.dots()) == 1, "an episode")
    labelling.close()
    assert "the window was closed" in run.ends()
    assert summary(tmp_path)["status"] == "interrupted"
