"""A whole run on queries of four clips, and what can be done with it afterwards."""

import csv
import json

import numpy as np

import rlhp
from rlhp.core.labels import BestWorst
from tests.support.parts import QUICK_LINE
from tests.support.runs import here, labels
from tests.support.toys import LINE, further_right
from tests.support.written import content_of


def test_it_learns_and_goes_through_a_sheet_a_resume_and_an_audit(tmp_path):
    folder, events = tmp_path / "run", []
    settings = QUICK_LINE | {"n_prefs": 16, "query_size": 4, "million_timesteps": 0.008}
    run = rlhp.train(LINE, teacher=further_right, callback=events.append, log_dir=folder, **settings)
    assert run.summary["labels"] == 16 and run.summary["true_return"] > 20
    with run._stored.folder.open_database() as database:
        for label, event in zip(labels(folder), (e for e in events if e["event"] == "label"), strict=True):
            places = [database.segment(name).observations[1:].mean() for name in label.clips]
            assert len(set(label.clips)) == 4 and (event["best"], event["worst"]) == (label.best, label.worst)
            assert (places[label.best], places[label.worst]) == (max(places), min(places))
    assert np.mean([(label.latest_prediction > 0.5) == (label.choice == "left") for label in labels(folder)]) > 0.9

    here("export_queries", folder, tmp_path / "out", "--n", 2, "--query_size", 3)
    sheet = tmp_path / "out" / "queries.csv"
    row = next(csv.DictReader(sheet.read_text().splitlines()))
    assert list(row) == ["query", "clip_1", "clip_2", "clip_3", "best", "worst", "choice"]
    assert (sheet.parent / row["clip_3"]).exists() and row["clip_3"] in (sheet.parent / "index.html").read_text()
    sheet.write_text(sheet.read_text().replace(",,,\n", ",3,1,\n", 1))
    here("import_prefs", folder, sheet)
    imported = labels(folder)[-1]
    assert imported.clips[imported.best] in row["clip_3"] and imported.clips[imported.worst] in row["clip_1"]

    run = run.resume(n_prefs=18)
    assert [len(label.clips) for label in labels(folder)[16:]] == [3, 4, 4]
    with run._stored.folder.open_database() as database:
        wrong = max(database.labels(), key=lambda label: abs(label.latest_prediction - 0.5) * (len(label.clips) == 4))
        database.correct(wrong.id, BestWorst(wrong.worst, wrong.best))
    here("audit", folder)
    disputed = [dispute["id"] for dispute in json.loads((folder / "audit.json").read_text())["disputed"]]
    assert disputed[0] == wrong.id and len(set(disputed)) == len(disputed)
    assert [list(clip) for clip in content_of(folder / "audit.html")["clips"][str(wrong.id)]] == [["mp4"]] * 4
