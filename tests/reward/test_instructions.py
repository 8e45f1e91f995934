"""New instructions rule. Earlier labels count as far as they agree with the new ones."""

import shutil

import numpy as np
import pytest

from rlhp.core.answer_model import AnswerModel
from rlhp.core.labels import Instructions
from rlhp.exchange import arrays, exporting, importing
from rlhp.reward.feedback.labellers import LabellerFit
from rlhp.reward.gradients.network_fitter import agreement
from rlhp.runtime.messages import Notice
from rlhp.storage.database import Database
from rlhp.storage.query_tables import EXPORTED
from tests.support.parts import add_query, record, spec_of
from tests.support.stored import STORED
from tests.support.toys import LINE

WEST, EAST = Instructions("West.", "person"), Instructions("East.", "person")


def under(database):
    known = database.instructions()
    return [known.get(label.instructions) for label in database.labels()]


def test_a_label_keeps_the_instructions_that_it_was_given_under():
    with Database(None, create=True) as database, Database(None, create=True) as copy:
        first, second, exported, later = (add_query(database, n).id for n in range(4))
        assert database.instruct(WEST) == database.instruct(WEST)
        database.add_label(first, "left", "a", "human", 0)
        database.add_label(second, "left", "a", "human", 0)
        database.set_state(EXPORTED, [exported])
        assert database.awaits_first_label(EAST) and not database.awaits_first_label(WEST)
        database.instruct(EAST)
        database.add_label(exported, "left", "a", "imported", 0, loaded=True)
        database.add_label(later, "right", "a", "human", 0)
        database.correct(2, "right")
        assert under(database) == [WEST, EAST, WEST, EAST]

        database.instruct(WEST)
        copy.copy_labels_from(database)
        for each in (database, copy):
            assert under(each) == [WEST, EAST, WEST, EAST] and list(each.instructions().values()) == [EAST, WEST]


def test_labels_that_were_overruled_stay_so_in_another_run(tmp_path):
    spec = spec_of(LINE)
    with Database(None, create=True) as own, Database(None, create=True) as other:
        query = own.add_query(*map(own.add_segment, record(spec, 2, 5)))
        for instructions, answer in ((WEST, "left"), (EAST, "right")):
            own.instruct(instructions)
            own.add_label(query.id, answer, instructions.text, "synthetic", 0)
        assert [row.split(b",")[-1] for row in exporting.as_csv(own).splitlines()] == [b"earlier", b"1", b"0"]
        (tmp_path / "labels.npz").write_bytes(exporting.as_arrays(own, spec))
        present = other.instruct(Instructions("Anything.", "person"))
        assert importing.store_with_segments(arrays.read(tmp_path / "labels.npz", spec), other, "", 0) == 2
        assert [label.instructions for label in other.labels()] == [-1, present]


def test_stored_labels_get_their_runs_instructions(tmp_path):
    folder = shutil.copytree(STORED / "format_4_corrected", tmp_path / "run")
    with Database(folder / "preferences.db") as database:
        text = "Pick the clip in which the pendulum is more upright and still."
        assert set(under(database)) == {Instructions(text, "oracle")}


def test_agreement():
    """Three sure predictions, and an expectation of 0.5 that counts for three more."""
    sure, targets = np.array([1.0, 1.0, 0.0, 1.0]), np.array([1.0, 1.0, 0.0, 0.5])
    assert (agreement(sure, targets), agreement(1 - sure, targets)) == (0.75, -0.25)


@pytest.mark.slow
@pytest.mark.parametrize(("instructions", "named"), [(WEST, ["later"]), (EAST, [])], ids=["the same", "other"])
def test_a_labeller_looks_random_only_beside_one_with_the_same_instructions(rig, instructions, named):
    run = rig(segments=8, n_preds=1)
    for under, name in ((WEST, "earlier"), (instructions, "later")):
        run.database.instruct(under)
        run.label(2, labeller=name)
    training = run.component.training
    training.dataset.sync()
    training.fitter.verdict = LabellerFit({"earlier": AnswerModel(), "later": AnswerModel(random_share=0.9)}, 10.0)
    assert training.careless == named


def notices(run):
    return [message.text for message in run.sent if isinstance(message, Notice)]


@pytest.mark.slow
@pytest.mark.parametrize("network", ["sparse", "mlp"])
def test_fewer_new_labels_overturn_the_earlier_ones(rig, network):
    run = rig(env="Pendulum-v1", reward_network=network, n_preds=2)
    run.label(60, lambda recording: -recording.true_return, "earlier")
    run.tell()
    assert run.correlations().max() < -0.8
    run.database.instruct(EAST)
    run.label(20, labeller="later")
    run.tell()
    training = run.component.training
    assert run.correlations().min() > 0.7 and not run.warnings and not training.careless
    assert "60 labels from earlier instructions do not agree" in notices(run)[-1]
    assert run.database.counts().labels == 80

    saved = run.component.state()
    training.dataset.weigh({})
    run.component.restore(saved)
    assert len(training.dataset.comparisons) == 20

    run.database.set_withdrawn(range(61, 81), True)
    run.tell()
    assert run.correlations().max() < -0.8


@pytest.mark.slow
@pytest.mark.parametrize("network", ["sparse", "mlp"])
def test_after_a_rewording_the_earlier_labels_still_help(rig, network):
    def wish(recording):
        """Too much for a few labels to show."""
        return recording.segment.observations.mean(0) @ [1, -1, 0.3] + 2 * recording.segment.actions.mean()

    correlations = []
    for earlier in (0, 60):
        run = rig(str(earlier), env="Pendulum-v1", reward_network=network, n_preds=2)
        run.database.instruct(WEST)
        run.label(earlier, wish)
        run.database.instruct(Instructions("To the west.", "person"))
        run.label(6, wish)
        run.tell()
        correlations.append(run.correlations(wish).mean())
    assert 1 - correlations[1] < (1 - correlations[0]) / 2
    assert notices(run) == ["The 60 labels from earlier instructions agree with the new ones so far, and count."]
