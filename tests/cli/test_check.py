import json
import re

import pytest

from rlhp.core.errors import UsageError
from tests.support.awkward import named
from tests.support.parts import job_in
from tests.support.runs import here, rlhp
from tests.support.telling import TELLING
from tests.support.toys import AWKWARD, LINE


@pytest.mark.parametrize(
    ("env", "kwargs", "kinds", "status"),
    [
        (LINE, {}, [], 0),
        (AWKWARD, {"hidden": True, "cut": 30}, ["unseeded", "own_time_limit"], 0),
        (named("Shared"), {}, ["shared_state"], 0),
        (named("Worded"), {}, [], 0),
        (named("Slow"), {"seconds": 0.4}, ["slow_steps"], 0),
        (named("Drawn"), {"form": "channels first"}, ["odd_frames"], 0),
        (named("Drawn"), {"form": "blank"}, ["blank"], 2),
        (named("Drawn"), {"form": "frozen"}, ["frozen"], 2),
        (named("Drawn"), {"form": "nothing"}, ["no_clips"], 2),
        ("Nope-v0", {}, ["unusable"], 2),
    ],
)
def test_each_kind_of_problem_is_found(env, kwargs, kinds, status):
    output = rlhp("check", env, "--env_kwargs", json.dumps(kwargs), "--json", status=status)
    report = json.loads(output.splitlines()[0])
    assert [problem["kind"] for problem in report["problems"]] == kinds
    assert report["ok"] == (status == 0) and ("segment_length" in report["settings"]) == (kinds != ["unusable"])


def test_signals_are_listed_with_their_values_in_random_play():
    words = "check", TELLING, "--synthetic_prefs", "--term", "info.inner.twice"
    signals = json.loads(here(*words, "--json"))["signals"]
    assert [signal["name"] for signal in signals] == ["observation", "action", "info.inner.twice"]
    place, push, twice = ([signal["low"], signal["high"]] for signal in signals)
    assert -1 <= place[0] < place[1] <= 1 and push == pytest.approx([-3, 3], abs=0.2)
    assert twice == pytest.approx([2 * end for end in place], abs=0.01)
    assert re.search(r"\n  pole_angle +-0.2\d* to 0.2\d*\n.*\n  push +0 to 1\n", here("check", "CartPole-v1"))


def test_no_person_is_asked_about_blank_clips_and_a_script_may_be(tmp_path):
    values = {"env": named("Drawn"), "env_kwargs": {"form": "blank"}}
    with (
        pytest.raises(UsageError, match="clips are blank: its 101×15 frame"),
        job_in(tmp_path / "a", ui="web", **values),
    ):
        pass
    assert not (tmp_path / "a").exists()
    with job_in(tmp_path / "b", synthetic_prefs=True, **values) as job:
        assert job.ui is None
