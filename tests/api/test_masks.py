"""A mask that does not fit the actions is never passed over."""

import json
import re

import pytest

import rlhp
from tests.support.clutch import MISFIT, Misfit
from tests.support.runs import here

BRIEF = {"synthetic_prefs": True, "test_mode": True, "lockstep": True, "video": False}
PLACES = {"info": 'info["action_mask"]', "observation": 'observation["action_mask"]', "method": "action_masks()"}


@pytest.mark.parametrize(("place", "flags"), [("info", 3), ("observation", 3), ("observation", 4), ("method", 1)])
def test_a_mask_of_the_wrong_size_is_refused_by_name(tmp_path, place, flags):
    with pytest.raises(rlhp.UsageError, match=re.escape(f"{PLACES[place]}, the mask has {flags} flags") + ".*needs 2"):
        rlhp.train(MISFIT, env_kwargs={"place": place, "flags": flags}, log_dir=tmp_path / "run", **BRIEF)
    assert not (tmp_path / "run").exists()


def test_check_refuses_it_too():
    report = json.loads(here("check", MISFIT, "--env_kwargs", '{"place": "info", "flags": 3}', "--json", status=2))
    assert [(problem["kind"], problem["handled"]) for problem in report["problems"]] == [("mask", False)]


def test_a_mask_that_stops_fitting_stops_the_run(tmp_path, monkeypatch):
    def spoil(event):
        if event["event"] == "label":
            monkeypatch.setattr(Misfit, "extra", 1)

    with pytest.raises(rlhp.RunError, match="the mask has 3 flags"):
        rlhp.train(MISFIT, env_kwargs={"place": "info", "flags": 2}, callback=spoil, log_dir=tmp_path, **BRIEF)
