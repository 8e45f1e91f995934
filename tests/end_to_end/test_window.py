"""Real keys in the real window, judged from screenshots."""

import numpy as np

from rlhp.core.labels import BestWorst
from rlhp.storage.database import Database
from tests.support.runs import TRAIN, labels, summary
from tests.support.screen import Screen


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
    screen = Screen(display, "^rlhp")
    run.until(lambda: screen.window, "the window")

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

    with Database(tmp_path / "preferences.db") as database:
        run.until(lambda: [query for query in database.open_queries() if shows(query)], "the next pair")
    screen.press("ctrl+r")  # no answer, or the undo would leave eight
    screen.press("u")
    run.until(lambda: len(labels(tmp_path)) == 7, "the undo")
    assert answer("L").query == given[-1].query

    screen.press("f")
    run.ends()
    assert (summary(tmp_path)["status"], summary(tmp_path)["labels"]) == ("finished", 8)


def test_episodes_get_a_window_and_closing_the_labelling_window_saves_and_stops(start, display, tmp_path):
    run = start(TRAIN, "--render_episodes", "--log_dir", tmp_path, env={"DISPLAY": display})
    episodes, labelling = Screen(display, "Latest episode"), Screen(display, "^rlhp")
    run.until(lambda: episodes.window and labelling.window, "both windows")
    episodes.xdotool("windowmove", episodes.window, "0", "0", "windowraise", episodes.window)
    run.until(lambda: len(episodes.dots()) == 1, "an episode")
    labelling.close()
    assert "the window was closed" in run.ends()
    assert summary(tmp_path)["status"] == "interrupted"


def test_four_clips_are_picked_by_keys_and_clicks_with_undo(start, display, tmp_path):
    options = ["--test_mode", "--query_size", 4, "--n_initial_prefs", 3, "--n_envs", 12, "--steps_per_update", 25]
    run = start("gather_initial_prefs", *options, "--zoom", 1, "--log_dir", tmp_path, env={"DISPLAY": display})
    screen = Screen(display, "^rlhp")
    run.until(lambda: screen.window, "the window")

    def corners(query):
        """Of the clips in the window, as (x, y), if they are this query's and in its order."""
        if (grey := screen.grey()) is None:
            return None
        columns = np.flatnonzero((grey < 40).sum(0) > 190)
        if len(columns) != 4 * 160:
            return None
        top = ((grey < 40).sum(1) > 4 * 150).argmax()
        for name, left in zip(query.clips, columns[::160], strict=True):
            lit = np.argwhere(grey[top : top + 210, left : left + 160] > 128)
            if not len(lit) or np.hypot(*(path_of(tmp_path, name) - lit.mean(0)[::-1] - 0.5).T).min() > 1.5:
                return None
        return [(left, top) for left in columns[::160]]

    def next_query():
        with Database(tmp_path / "preferences.db") as database:
            query = run.until(database.open_queries, "a query")[0]
        return query, run.until(lambda: corners(query), "its clips, each in its place")

    def stored(count):
        run.until(lambda: len(labels(tmp_path)) == count, f"{count} labels")
        return [(label.query, label.answer) for label in labels(tmp_path)]

    first, _ = next_query()
    for key in ("l", "5", "1", "u", "3", "2"):  # no side, no such clip, and a pick that is undone
        screen.press(key)
    assert stored(1) == [(first.id, BestWorst(2, 1))]
    next_query()
    screen.press("u")
    stored(0)
    again, places = next_query()
    for x, y in (places[3], places[0]):
        screen.xdotool("mousemove", "--window", screen.window, str(x + 80), str(y + 100), "click", "1")
    assert again == first and stored(1) == [(first.id, BestWorst(3, 0))]
    for count, key in ((2, "e"), (3, "Return")):
        next_query()
        screen.press(key)
        stored(count)
    run.ends()
    assert [label.answer for label in labels(tmp_path)[1:]] == ["equal", "skip"]
