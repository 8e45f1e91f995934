import json

from tests.support.runs import rlhp

OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}


def test_the_manuals_lines_for_wandb_and_mlflow_store_every_point(tmp_path):
    folders = {f"WANDB_{kind}_DIR": str(tmp_path) for kind in ("CONFIG", "CACHE", "DATA")}
    rlhp("found.json", script="tests/support/tracked.py", cwd=tmp_path, env=OFFLINE | folders)
    found = json.loads((tmp_path / "found.json").read_text())
    for name, points in found["results"].items():
        assert len(points["given"]) > 20 and points["stored"] == points["given"], name
    assert (len(found["results"]), found["mlflow_runs"]) == (6, 3)
