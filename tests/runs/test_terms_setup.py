"""What the user's terms change as a run is set up: the clips' length, and the entries of `info` that it records."""

import pytest

from rlhp.config.modes import Mode
from rlhp.core.errors import UsageError
from rlhp.runs.setup.new import new_run
from rlhp.runs.setup.resume import resumed_run
from tests.support.parts import add_query, given, job_in
from tests.support.telling import TELLING


@pytest.mark.parametrize(
    ("formula", "values", "length"),
    [
        ("prev(action[0])", {}, 25),
        ("swing(obs[0], 0.5)", {}, 25),
        ("swing(obs[0], 2)", {}, 100),  # two periods are 80 steps, and an episode holds two such clips
        ("smooth(obs[0], 1) * swing(obs[0], 0.1)", {}, 40),
        ("ever(obs[0] > 0)", {}, 200),
        ("since(obs[0] > 0)", {"env_kwargs": {"max_episode_steps": 1000}}, 333),  # at most 20 seconds
        ("smooth(obs[0], 1000)", {"train_episode_steps": 60}, 60),
        ("ever(obs[0] > 0)", {"segment_length": 10}, 10),
    ],
)
def test_clips_show_what_the_terms_remember(tmp_path, formula, values, length):
    values = {"env_kwargs": {"max_episode_steps": 200}, "max_segs": 500} | values
    with job_in(tmp_path / "run", env=TELLING, teacher="oracle", term=[formula], **values) as job:
        labels = job.settings.labels
    assert (labels.segment_length, labels.max_segs) == (length, 500)
    assert labels.min_segments_to_test == max(256 * 25 // max(length, 25), 64)


def test_an_entry_that_is_no_number_is_refused_and_one_never_seen_is_warned_of(tmp_path):
    with pytest.raises(UsageError, match=r"info\.word must be one number"):
        job_in(tmp_path / "a", env=TELLING, teacher="oracle", term=["info.word"]).__enter__()
    said, values = [], given(env=TELLING, teacher="oracle", term=["info.inner.twise"], log_dir=tmp_path / "b")
    with new_run(Mode.PREFERENCES, values, [], said.append):
        assert "random play never gave" in said[0] and said[0].endswith("Did you mean info.inner.twice?")


def test_an_entry_that_is_named_later_is_recorded_from_then_on(tmp_path):
    first, said = tmp_path / "first", []
    with job_in(first, env=TELLING, teacher="oracle") as job, job.folder.open_database() as database:
        database.add_label(add_query(database, 0).id, "left", "someone", "synthetic", 0)
        assert job.spec.info_keys == ()
    with resumed_run(first, given(term=["info.x"]), said.append) as job:
        assert job.spec.info_keys == ("x",) and job.folder.record()["info_keys"] == ["x"]
    values = given(env=TELLING, teacher="oracle", term=["info.x"], load_prefs_dir=[first], log_dir=tmp_path / "next")
    with new_run(Mode.PREFERENCES, values, [], said.append):
        assert said == 2 * ["The clips of 1 earlier label have no info.x, so only other labels can weigh it."]
