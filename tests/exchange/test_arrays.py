"""Labels with their segments, as .npz files."""

import contextlib
import io
import zipfile
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhp.core.errors import UsageError
from rlhp.envs.moving_dot import ID
from rlhp.exchange import arrays, exporting, importing
from rlhp.storage.database import Database
from tests.support.parts import record, spec_of
from tests.support.telling import TELLING
from tests.support.toys import LINE

SPEC = spec_of(LINE)
LEAST = {
    "observations": np.arange(12).reshape(3, 4, 1) / 16,
    "actions": [[0, 1, 1], [1, 0, 0], [1, 1, 1]],
    "steps": [3, 1, 2],
    "length": [3, 3, 2],
    "left": [0, 2],
    "right": [1, 0],
    "choice": ["left", "equal"],
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("arrays") / "labels.npz"


@pytest.fixture
def database():
    with Database(None, create=True) as database:
        yield database


def read(path, spec=SPEC, **changes):
    np.savez(path, **{name: values for name, values in (LEAST | changes).items() if values is not None})
    return arrays.read(path, spec)


def told(database):
    return [(label.left, label.right, label.choice, label.labeller, label.source) for label in database.labels()]


@pytest.mark.parametrize(
    ("env", "kwargs"),
    [
        ("Pendulum-v1", {}),
        ("CartPole-v1", {}),
        ("Blackjack-v1", {}),
        (ID, {}),
        ("tests.support.toys:Colours-v0", {"shape": [3, 20, 22]}),
        ("tests.support.awkward:Fenced-v0", {"by": "observation"}),
    ],
)
def test_an_export_comes_back_the_same_in_another_run_and_adds_nothing_to_its_own(env, kwargs, path, database):
    spec = spec_of(env, kwargs)
    names = [database.add_segment(recording) for recording in record(spec, 6, 15)]
    for i, choice in enumerate(["left", "right", "equal", "skip"]):
        database.add_label(database.add_query(names[i], names[i + 2]).id, choice, f"Zoë {i % 3}", "synthetic", 0)
    path.write_bytes(exporting.as_arrays(database, spec))
    found = arrays.read(path, spec)
    assert importing.store_with_segments(found, database, "unused", 0) == 0
    with Database(None, create=True) as other:
        assert importing.store_with_segments(found, other, "unused", 0) == 4
        assert told(other) == told(database)  # a segment's id is a digest of its arrays and length
        assert other.counts().new == 0 and other.true_rewards() == {}


def surroundings(segment):
    past = segment.past and (segment.past.observations.tolist(), segment.past.actions.tolist())
    infos = [{key: values.tolist() for key, values in one.info.items()} for one in (segment, segment.past) if one]
    return past, infos, segment.origin


def test_pasts_origins_and_named_entries_outlast_an_export_and_a_copy(path, database):
    spec = replace(spec_of(TELLING), info_keys=("far", "inner.twice"))
    recordings = record(spec, 12, 15, n_envs=2)  # each episode's last reaches back into the one before
    names = [database.add_segment(recording) for recording in recordings]
    for i in range(6):
        database.add_label(database.add_query(names[i], names[i + 6]).id, "left", "someone", "synthetic", 0)
    path.write_bytes(exporting.as_arrays(database, spec))
    with Database(None, create=True) as imported, Database(None, create=True) as copied:
        importing.store_with_segments(arrays.read(path, spec_of(TELLING)), imported, "", 0)
        copied.copy_labels_from(imported)
        found = [copied.segment(name) for name in names]
    assert {segment.past.steps for segment in found if segment.past} == {15, 30, 35}
    assert list(map(surroundings, found)) == [surroundings(recording.segment) for recording in recordings]


def test_an_export_with_no_labels_is_read(path, database):
    path.write_bytes(exporting.as_arrays(database, SPEC))
    assert arrays.read(path, SPEC).answers == []


def test_the_least_is_enough_and_padding_is_not_read(path, database):
    observations = LEAST["observations"].copy()
    observations[1, 2:] = np.nan
    found = read(path, observations=observations, actions=[[0, 1, 1], [1, -1, -1], [1, 1, 9]], notes=np.array([{}]))
    importing.store_with_segments(found, database, "a study", 0)
    first = database.labels()[0]
    assert (first.choice, first.labeller, first.source) == ("left", "a study", "imported")
    ended = database.segment(first.right)
    assert (ended.observations.tolist(), ended.actions.tolist(), ended.length) == ([[0.25], [0.3125]], [1], 3)


def test_other_ordinary_types_mean_the_same(path):
    floats = {name: np.array(LEAST[name], float) for name in ("steps", "length", "left", "right")}
    found = read(path, **floats, actions=np.array(LEAST["actions"], bool), choice=[b" L", b"Tie"], labeller=[7, 8])
    assert [(a.left, a.right, a.choice) for a in found.answers] == [
        (a.left, a.right, a.choice) for a in read(path).answers
    ]
    assert [answer.labeller for answer in found.answers] == ["7", "8"]


def test_every_answer_to_one_pair_counts_once(path, database):
    found = read(path, left=[0, 0, 0], right=[1, 1, 1], choice=["left", "right", "left"])
    assert [importing.store_with_segments(found, database, "many", 0) for _ in range(2)] == [3, 0]
    found = read(path, left=[0, 0, 0], right=[1, 1, 1], choice=["left", "left", "left"])
    assert importing.store_with_segments(found, database, "many", 0) == 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        *(({name: None}, f"{name} is missing") for name in LEAST),
        ({"observations": np.zeros((3, 3, 1))}, r"observations has the shape \[3, 3, 1\], and needs \[3, 4, 1\]"),
        ({"observations": np.zeros((3, 4, 2))}, "observations has the shape"),
        ({"observations": np.zeros((2, 4, 1))}, "observations has the shape"),
        ({"observations": np.full((3, 4, 1), np.nan)}, r"observations\[0\] has a value that is NaN"),
        ({"observations": np.full((3, 4, 1), 1e200)}, r"observations\[0\] has a value that is not in"),
        ({"observations": np.full((3, 4, 1), "1")}, "observations holds <U1"),
        ({"actions": [[0, 0, 0], [2, 0, 0], [0, 0, 0]]}, r"actions\[1\] has a value that is not in Discrete\(2\)"),
        ({"actions": np.full((3, 3), 0.5)}, r"actions\[0\]"),
        ({"actions": 1}, r"actions has the shape \[\]"),
        ({"steps": [3, 0, 2]}, r"steps\[1\] is not a whole number from 1"),
        ({"length": [3, 3, 1]}, r"length\[2\] is less than its steps"),
        ({"length": [3, 3, 10**9]}, r"length\[2\] is not a whole number from 1 to 10,000"),
        ({"steps": np.ones(60_000), "length": np.full(60_000, 10_000)}, "length makes the segments larger"),
        ({"left": [0, 3]}, r"left\[1\] is not a whole number from 0 to 2"),
        ({"left": np.zeros(arrays.MOST_LABELS + 1)}, "the limit is 100,000"),
        ({"right": [-1, 0]}, r"right\[0\]"),
        ({"right": [0.5, np.nan]}, r"right\[0\]"),
        ({"right": [1]}, r"right has the shape \[1\], and needs \[2\]"),
        ({"choice": [0, 1]}, r"choice\[0\] is '0'"),
        ({"choice": np.array(["left", "left"], object)}, "choice holds Python objects"),
        ({"labeller": ["a"]}, "labeller has the shape"),
        ({"past": [[-1], [0], [-1]]}, r"past\[1\] needs rows that each end where"),
        ({"past": [[-1], [3], [-1]]}, r"past\[1\] has a value that is not a whole number from -1 to 2"),
        ({"past": [[-1]]}, r"past has the shape \[1, 1\], and needs \[3, 1 to 1000\]"),
        ({"origin": np.zeros((3, 3))}, r"origin has the shape \[3, 3\], and needs \[3, 2\]"),
        ({"info.x": np.full((3, 3), np.inf)}, r"info.x\[0\] has a value that is infinite"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(path, changes, words):
    with pytest.raises(UsageError, match=f"{words}.*Nothing was imported"):
        read(path, **changes)


def test_a_picture_in_other_units_is_refused(path):
    spec = spec_of("tests.support.toys:Colours-v0")
    with pytest.raises(UsageError, match=r"observations\[0\] has a value that is not in Box\(0, 255"):
        read(path, spec, observations=np.full((3, 4, 40, 42, 3), 0.5), actions=np.full((3, 3), 5))


def test_continuous_actions_are_clipped(path):
    found = read(path, spec_of("Pendulum-v1"), observations=np.zeros((3, 4, 3)), actions=np.full((3, 3, 1), 9))
    assert found.segments[0].actions.max() == gym.make("Pendulum-v1").action_space.high


def test_sizes_are_refused_before_they_are_unpacked(path, monkeypatch):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<i8", "fortran_order": False, "shape": (10**15,)})
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("steps.npy", header.getvalue())
    with pytest.raises(UsageError, match="steps is damaged"):
        arrays.read(path, SPEC)
    monkeypatch.setattr(arrays, "MOST_MIB", 1)
    np.savez_compressed(path, steps=np.ones(200_000))
    with pytest.raises(UsageError, match="unpacks to more than the limit of 1 MiB"):
        arrays.read(path, SPEC)


@given(place=st.floats(0, 0.999), byte=st.integers(0, 255), is_cut=st.booleans())
def test_a_damaged_file_is_refused_or_read_rightly(path, place, byte, is_cut):
    whole = read(path).answers
    data = bytearray(path.read_bytes())
    at = int(place * len(data))
    data[at] = byte
    path.write_bytes(data[:at] if is_cut else data)
    with contextlib.suppress(UsageError):
        assert arrays.read(path, SPEC).answers == whole


def test_marks_and_neither_go_out_and_come_back_once(path, database):
    marks = {"mark_clips": [[2, 0], [1, -1]], "mark_start": [1, 0], "mark_stop": [2, 3], "mark_good": [True, False]}
    found = read(path, choice=["neither", "Both bad"], mark_source=["model", ""], **marks)
    importing.store_with_segments(found, database, "=a", 0)
    assert [importing.store_marks(found, database, "=a", 0, SPEC.fps) for _ in range(2)] == [2, 0]
    path.write_bytes(exporting.as_arrays(database, SPEC))
    with Database(None, create=True) as other:
        importing.store_with_segments(again := arrays.read(path, SPEC), other, "b", 0)
        importing.store_marks(again, other, "b", 0, SPEC.fps)
        assert [label.choice for label in other.labels()] == ["neither"] * 2
        assert [(m.clips, m.bounds, m.answer) for m in other.marked_spans()] == [
            (m.clips, m.bounds, m.answer) for m in database.marked_spans()
        ]
        assert b",0.05,0.1,True,'=a,model," in exporting.as_csv(other, marks=True)
    with pytest.raises(UsageError, match=r"mark_stop\[1\] should lie after its start"):
        read(path, **marks | {"mark_stop": [2, 4]})
