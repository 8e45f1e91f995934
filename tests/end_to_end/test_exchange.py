"""Labels go out as videos and a sheet, and come back."""

import csv
import json

import numpy as np
from PIL import Image

from rlhp.storage.database import Database
from rlhp.video import mp4
from tests.support.runs import TRAIN, here, labels, summary
from tests.support.toys import LEAN, LINE, SHORT


def test_the_whole_way_round(tmp_path):
    gathered, out, trained = (tmp_path / name for name in ("gathered", "for a colleague", "trained"))
    # The run's own labels are all ties, so whatever is learned came in by the sheet.
    ties = ["--teacher", "equal", "--equal_margin", 99, "--n_initial_prefs", 2, "--segment_length", 10]
    here("gather_initial_prefs", LINE, *ties, "--lockstep", "--log_dir", gathered)
    here("export_queries", gathered, out, "--n", 20)
    assert "is not empty" in here("export_queries", gathered, out, status=2)
    with Database(gathered / "preferences.db") as database:
        assert database.open_queries() == []

    rows = list(csv.DictReader((out / "queries.csv").read_text().splitlines()))
    assert len(rows) == 20 and {row["choice"] for row in rows} == {""}
    for row in rows[1:]:
        left, right = (
            mp4.decode((out / row[side]).read_bytes())[..., 0].mean() for side in ("left_clip", "right_clip")
        )
        row["choice"] = " L" if left > right else "Right"
    lines = ["My answers", *(";".join(cells) for cells in [rows[0].keys(), *(row.values() for row in rows)])]
    (out / "queries.csv").write_text("\r\n".join(lines), encoding="utf-16")
    assert "Imported 19 labels; 1 unanswered." in here("import_prefs", gathered, out / "queries.csv")
    assert "Imported 0 labels; 19 there already" in here("import_prefs", gathered, out / "queries.csv")

    here(TRAIN, *SHORT, *LEAN, "--n_prefs", 0, "--load_prefs_dir", gathered, gathered, LINE, "--log_dir", trained)
    assert summary(trained)["true_return"] > 20 and summary(trained)["labels"] == 21

    here("export_prefs", trained, tmp_path / "a.jsonl")
    here("export_prefs", trained, tmp_path / "a.npz")
    exported = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert [(row["id"], row["choice"]) for row in exported] == [(label.id, label.choice) for label in labels(trained)]
    arrays = np.load(tmp_path / "a.npz", allow_pickle=False)
    assert arrays["observations"].shape[1:] == (11, 1) and arrays["actions"].shape[1:] == (10,)
    places, answered = arrays["observations"][:, 1:].mean((1, 2)), arrays["source"] == "imported"
    is_further = places[arrays["left"]] > places[arrays["right"]]
    assert (is_further == (arrays["choice"] == "left"))[answered].mean() > 0.9

    empty = tmp_path / "empty"
    here("gather_initial_prefs", LINE, "--n_initial_prefs", 0, "--lockstep", "--log_dir", empty)
    assert "Imported 21 labels." in here("import_prefs", empty, tmp_path / "a.npz")
    assert [(one.left, one.choice) for one in labels(empty)] == [(one.left, one.choice) for one in labels(trained)]

    # A trained run chooses its pairs with the ensemble, and `resume` trains on the answers.
    here("export_queries", trained, tmp_path / "more", "--n", 2, "--format", "gif")
    assert Image.open(next((tmp_path / "more").glob("*.gif"))).is_animated
    sheet = tmp_path / "more" / "queries.csv"
    sheet.write_text(sheet.read_text().replace(".gif,\n", ".gif,e\n"))
    here("import_prefs", trained, sheet, "--labeller", "a script")
    here("resume", trained)
    assert summary(trained)["steps"] > 16_000 and labels(trained)[-1].latest_prediction is not None
