"""The window's teacher, over a window that only hands it keys."""

import contextlib

import numpy as np
import pyglet

from rlhp.preferences.progress import Progress
from rlhp.preferences.query_queue import QueryQueue
from rlhp.storage.database import Database
from tests.support.parts import add_query, settings_for
from tests.support.runs import wait_for
from tests.support.toys import LINE


class HeldKeyWindow:
    """As the real one, it hands over the keys that wait before it draws."""

    def __init__(self, title, fps, zoom, on_key, *callbacks):
        self._on_key, self._clips, self._is_drawn = on_key, [], False

    def play(self, clips, *others):
        self._clips = clips

    def tick(self):
        self._on_key(ord("r" if self._is_drawn else "l"))
        self._is_drawn = bool(self._clips)

    def write(self, **texts):
        pass

    def close(self):
        pass


def test_a_key_that_comes_before_the_first_picture_answers_nothing(monkeypatch):
    monkeypatch.setattr(pyglet.options, "shadow_window", False)  # or the import would need a display
    from rlhp.preferences.teachers import window

    monkeypatch.setattr(window, "ClipWindow", HeldKeyWindow)
    monkeypatch.setattr(window, "side_by_side", lambda clips: [np.zeros((1, 2, 2, 3), np.uint8) for _ in clips])
    settings, spec = settings_for(LINE)
    with Database(None, create=True) as database:
        add_query(database, 0, b"a clip")
        queue = QueryQueue(database, Progress("gathering", n_prefs=1, allowed=1), 60)
        with contextlib.closing(window.WindowTeacher(queue, spec, settings.person, settings.window)) as teacher:
            wait_for(lambda: teacher.poll() or queue.counts.new, "an answer", 60)
        assert [label.choice for label in database.labels()] == ["right"]
