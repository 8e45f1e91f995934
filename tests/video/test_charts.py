"""Charts as clips."""

import csv
import json
from contextlib import closing
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import rlhp
from examples.teach_from_videos import Client
from rlhp.core.errors import UsageError
from rlhp.core.segments import Capture
from rlhp.envs.charts import Readings, shown
from rlhp.video import mp4
from rlhp.video.charts import Chart, attached, axes_of, frames, in_clip, side_by_side
from rlhp.video.clips import Clips
from rlhp.video.renderer import Renderer
from tests.support.parts import record, settings_for, spec_of
from tests.support.robots import GREENHOUSE
from tests.support.runs import here, labels, summary, wait_for


class Market(gym.Env):
    """A window of five readings: a price, twice that, a constant, and a volume."""

    observation_space, action_space = gym.spaces.Box(-99, 99, (5, 4)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.window = np.zeros((5, 4), np.float32)
        return self.step(0)[0], {}

    def step(self, action):
        price, volume = self.np_random.normal(size=2)
        self.window = np.float32([*self.window[1:], [price, 2 * price, 1, volume]])
        return self.window, 0.0, False, False, {}


gym.register("Market-v0", Market, max_episode_steps=40)
MARKET = f"{__name__}:Market-v0"


def is_curve(frame):
    return (frame[..., 2].astype(int) - frame[..., 0]) > 50


def test_axes_are_round_and_hold_every_chart():
    charts = [Chart(1, 2, {"a": a, "b": [3.0, None]}, {}) for a in ([0.013, 0.2], [-0.11, 0.1])]
    assert axes_of(charts) == (2, {"a": pytest.approx((-0.2, 0.2)), "b": (2, 4)})


def test_charts_that_all_end_early_fill_their_width():
    chart = Chart(1, 200, {"a": [0.0, 1.0, 0.5]}, {})
    frame = next(frames(chart, axes_of([chart]), None))
    assert np.nonzero(is_curve(frame))[1].max() > 0.9 * frame.shape[1]


def test_the_usual_signals_are_the_metrics_those_that_tell_something_new_and_the_actions():
    assert shown(settings_for(GREENHOUSE, metric=["cost"])[1]) == ("cost", "inside", "outside", "price", "heater")
    assert shown(settings_for(MARKET)[1]) == ("obs[16]", "obs[19]", "action")
    with pytest.raises(UsageError, match=r"--chart insde is no signal .* Did you mean inside"):
        spec_of(GREENHOUSE, chart=("insde",))


@pytest.mark.parametrize("capture", [Capture.REPLAY, Capture.FRAMES])
def test_a_chart_holds_its_segments_own_numbers_and_the_metrics_totals(capture):
    spec = spec_of(GREENHOUSE, metric=("cost",), chart=("heater", "obs[0]", "cost"), action_repeat=2)
    one = record(spec, 8, 12, capture=capture)[-1]
    clip, segment = Clips(spec).encoded(one.footage, one.segment), one.segment
    chart = in_clip(clip)
    assert (chart["first"], chart["length"], len(mp4.decode(clip))) == (13, 12, 12)
    assert chart["rows"]["obs[0]"] == pytest.approx(segment.observations[1:, 0])
    assert chart["rows"]["heater"] == pytest.approx(segment.actions[:, 0])
    least, most = 2 * 6 * np.outer([0.15, 0.4], segment.actions[:, 0])  # over both repeats
    assert (least - 1e-5 <= chart["rows"]["cost"]).all() and (chart["rows"]["cost"] <= most + 1e-5).all()
    assert chart["totals"] == {"cost": pytest.approx(sum(chart["rows"]["cost"]))}

    bare = in_clip(Clips(spec).encoded(None, segment))
    assert bare["totals"] == {"cost": None} and bare["rows"]["heater"] == chart["rows"]["heater"]


def test_the_window_puts_stored_charts_on_one_axis():
    charts = [Chart(1, 4, {"level": [level] * 4}, {}) for level in (1.0, 9.0)]
    clips = [attached(mp4.encode(frames(one, axes_of([one]), None), 10), one) for one in charts]
    alone = [np.nonzero(is_curve(mp4.decode(clip)[0]))[0].mean() for clip in clips]
    low, high = (np.nonzero(is_curve(clip[0]))[0].mean() for clip in side_by_side(clips))
    assert abs(alone[0] - alone[1]) < 2 and low > high + 30


def test_a_chart_stands_under_a_picture_which_is_as_it_was():
    spec = spec_of("Pendulum-v1", chart=("torque",))
    one = record(spec, 1, 5)[0]
    with (
        closing(Renderer(spec)) as charted,
        closing(Renderer(replace(spec, recipe=replace(spec.recipe, chart=None)))) as plain,
    ):
        both, picture = (renderer.frames(one.footage, one.segment) for renderer in (charted, plain))
    height, width = picture.shape[1:3]
    left = (both.shape[2] - width) // 2
    assert np.array_equal(both[:, :height, left : left + width], picture) and is_curve(both[0, height:]).any()


@pytest.mark.parametrize(("env", "luck"), [(GREENHOUSE, "outside"), (MARKET, "obs[16]")])
def test_a_process_is_labelled_from_charts_whose_sides_share_their_luck(env, luck, start, tmp_path):
    run = start("train", env, "--ui", "web", "--test_mode", "--log_dir", tmp_path / "run")
    client, seen = Client(run.link), []
    for query in client.queries("a script"):
        seen.append([in_clip(client.send("GET", path)[1]) for path in query["clips"]])
        client.answer(query["id"], "left", "a script")
    run.ends()
    assert len(labels(tmp_path / "run")) == len(seen) > 5 and summary(tmp_path / "run")["status"] == "finished"
    assert all(left["rows"][luck] == right["rows"][luck] and left != right for left, right in seen)
    assert luck in in_clip((tmp_path / "run" / "policy.mp4").read_bytes())["rows"]

    here("export_queries", tmp_path / "run", tmp_path / "out", "--n", 2)
    for row in csv.DictReader((tmp_path / "out" / "queries.csv").read_text(encoding="utf-8-sig").splitlines()):
        left, right = (in_clip((tmp_path / "out" / row[side]).read_bytes()) for side in ("left_clip", "right_clip"))
        assert left["rows"][luck] == right["rows"][luck]
    here("watch", tmp_path / "run", "--video", tmp_path / "run.mp4", "--chart", luck, "--no_plot")
    here("watch", env, "--random", "--video", tmp_path / "pairs.mp4")
    assert all(is_curve(mp4.decode((tmp_path / name).read_bytes())[0]).any() for name in ("run.mp4", "pairs.mp4"))


def test_picking_signals_redraws_the_open_query_and_lasts(start, tmp_path):
    run = start("train", GREENHOUSE, "--ui", "web", "--metric", "cost", "--log_dir", tmp_path / "run")
    client = Client(run.link)
    path = next(client.queries("a script"))["left"]
    for body in ({"chart": ["nothing"]}, {"camera": "0,0"}, {"chart": ["price"] * 9}):
        assert client.send("POST", "/api/view", body)[0] == 400
    assert client.send("GET", "/api/joints")[0] == 400
    assert json.loads(client.send("POST", "/api/view", {"chart": ["price", "cost"]})[1])["chart"] == ["price", "cost"]
    wait_for(lambda: [*in_clip(client.send("GET", path)[1])["rows"]] == ["price", "cost"], "the new chart")
    assert in_clip(client.send("GET", path)[1])["totals"]["cost"] > 0
    run.kill()

    client = Client(start("resume", tmp_path / "run", "--chart", "heater").link)
    wait_for(lambda: json.loads(client.send("GET", "/api/status")[1])["redrawn"], "the resumed run's view")
    assert in_clip(client.send("GET", path)[1])["totals"]["cost"] > 0  # which the stored segment does not hold
    later = (in_clip(client.send("GET", query["left"])[1]) for query in answered(client))
    assert next(chart for chart in later if [*chart["rows"]] == ["heater"])["totals"]["cost"] > 0


def answered(client):
    for query in client.queries("a script"):
        yield query
        client.answer(query["id"], "left", "a script")


def test_a_person_sees_a_whole_episode_at_a_glance():
    assert "clips of 96 steps" in here("check", GREENHOUSE)
    assert "clips of 32 steps" in here("check", GREENHOUSE, "--segment_length", 32)


def test_a_signal_that_a_formula_could_not_name_can_be_charted():
    spec = spec_of(GREENHOUSE)
    spec = replace(spec, names=spec.names._replace(observations=["2x", "if", "ended"]))
    assert [Readings(spec).columns[name] for name in ("2x", "if", "ended", "obs[1]")] == [0, 1, 2, 1]


def test_a_learner_of_ones_own_can_be_taught_from_charts(tmp_path):
    with closing(rlhp.PreferenceReward(gym.make(GREENHOUSE), 10**5, ui="web", log_dir=tmp_path / "run")) as env:
        client, loop = Client(env._loop.job.site.link), env._loop
        env.reset(seed=0)
        while (found := client.send("GET", "/api/query?labeller=a"))[0] != 200:
            while loop._guest.may_go_on:
                if env.step(env.action_space.sample())[3]:
                    env.reset()
        assert "inside" in in_clip(client.send("GET", json.loads(found[1])["left"])[1])["rows"]
