import csv
import json
import signal

from tests.support.runs import ROOT, rlhp, summary
from tests.support.toys import LINE

SMALL = f"""
envs = ["{LINE}"]
seeds = [3]
teacher = ["mistake", "inverted"]
n_prefs = 30
n_rounds = 3
million_timesteps = 0.012
steps_per_update = 50
ppo_epochs = 4
segment_length = 10
eval_episodes = 20
"""


def rows_of(out):
    return list(csv.DictReader((out / "runs.csv").read_text().splitlines()))


def outcomes(out):
    return [{name: value for name, value in row.items() if name != "seconds"} for row in rows_of(out)]


def test_shards_and_a_ray_cluster_that_loses_a_node_give_the_same_results(start, tmp_path, cluster):
    file, local, remote = tmp_path / "small.toml", tmp_path / "local", tmp_path / "remote"
    file.write_text(SMALL)
    assert rlhp("benchmark", file, "--out", local, "--dry_run").count("to do  ") == 4
    assert not local.exists()
    for shard in [start("benchmark", file, "--out", local, "--shard", f"{i}/2", "--cores", 1) for i in (1, 2)]:
        shard.ends()
    written = {path: path.stat().st_mtime_ns for path in local.glob("results/*")}
    assert "4 done, 0 to do" in rlhp("benchmark", file, "--out", local)
    assert {path: path.stat().st_mtime_ns for path in local.glob("results/*")} == written
    curves = [json.loads(path.read_text()).get("curve") for path in written]
    assert sum(0 < curve[0][1] < curve[-1][1] < 600 for curve in curves if curve) == 3
    for row in rows_of(local):
        if row["teacher"] == "mistake":
            assert float(row["score"]) > 0.8 and float(row["teacher_error_rate"]) < 0.3
        elif row["teacher"] == "inverted":
            assert float(row["score"]) < -0.5 and float(row["teacher_error_rate"]) == 1

    cluster, add_node, client_address = cluster
    doomed = add_node()
    run = start("benchmark", file, "--out", remote, "--ray", cluster.address)
    run.until(lambda: list(tmp_path.glob("rlhp-*/run/metrics.jsonl")), "a run under way")
    cluster.remove_node(doomed, allow_graceful=False)
    add_node()
    run.ends()
    assert outcomes(remote) == outcomes(local)
    assert [summary(folder)["status"] for folder in remote.glob("runs/*")] == ["finished"] * 3

    (lost,) = remote.glob("results/*random*")
    lost.unlink()
    assert "3 done, 1 to do" in rlhp("benchmark", file, "--out", remote, "--ray", client_address)
    assert outcomes(remote) == outcomes(local)


def test_a_stopped_benchmark_resumes_and_a_failed_run_stops_no_other(start, tmp_path):
    file, out = tmp_path / "b.toml", tmp_path / "out"
    broken = json.dumps(json.dumps({"fault": "raise", "trigger": str(ROOT), "grace": 5}))
    lines = SMALL.replace('"mistake", "inverted"', '"skip"').replace("0.012", "0.04")
    file.write_text(f"{lines}policy_ckpt_interval = 1\nenv_kwargs = [{broken}, {{}}]")
    first = start("benchmark", file, "--out", out, "--cores", 1)
    (checkpoints,) = first.until(lambda: list(out.glob("runs/*skip*/policy_checkpoints")), "a checkpoint")
    first.process.send_signal(signal.SIGINT)
    assert "The same command carries on" in first.ends(130)
    stopped = summary(checkpoints.parent)
    assert stopped["status"] == "interrupted" and stopped["steps"] > 0
    earliest = (checkpoints.parent / "metrics.jsonl").read_text().splitlines()[0]

    output = rlhp("benchmark", file, "--out", out, "--cores", 1, status=1)
    assert "2 done, 4 to do" in output and "3 of 4 runs failed" in output and "the wheel came off" in output
    assert (checkpoints.parent / "metrics.jsonl").read_text().startswith(earliest)
    assert [row["status"] for row in rows_of(out)] == ["failed"] * 3 + ["finished"] * 3
    (out / "report.html").unlink()
    assert "0 of 1" in rlhp("report", out)
    assert "the wheel came off" in (out / "report.html").read_text()
