"""Signals and faults, against the real processes."""

import json
import os
import pty
import signal
import socket
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest

from examples.teach_from_videos import Client
from rlhp.storage import checkpoints
from tests.support.runs import TRAIN, Run, assert_no_doubled_step, labels, metrics, rlhp, summary, wait_for
from tests.support.toys import LINE

ENDLESS = [LINE, "--test_mode", "--million_timesteps", 100, "--ckpt_seconds", 1000, "--policy_ckpt_interval", 10**6]


def last_step(folder):
    return metrics(folder).get("policy/entropy", [(0, 0)])[-1][0]


def saved_step(folder):
    return checkpoints.read(folder / "policy_checkpoints" / "last").values["progress"]["steps"]


def training(run, folder):
    """Waits until the run has got further than ever before."""
    before = max(last_step(folder), summary(folder)["steps"] if (folder / "summary.json").exists() else 0)
    run.until(lambda: last_step(folder) > before, "training")
    return run


def test_each_signal_saves_and_the_run_goes_on_from_there(start, tmp_path):
    run = start(TRAIN, *ENDLESS, "--synthetic_prefs", "--log_dir", tmp_path)
    for number, send, status in [
        (signal.SIGINT, os.killpg, 130),
        (signal.SIGTERM, os.kill, 143),
        (signal.SIGTERM, os.killpg, 143),
    ]:
        training(run, tmp_path)
        send(run.process.pid, number)
        output = run.ends(status, 30)
        assert "Traceback" not in output and f"resume {tmp_path}" in output
        assert summary(tmp_path)["status"] == "interrupted"
        assert saved_step(tmp_path) == summary(tmp_path)["steps"] >= last_step(tmp_path)
        run = start("resume", tmp_path)
    assert_no_doubled_step(tmp_path)
    assert set(np.diff([step for step, _ in metrics(tmp_path)["policy/entropy"]])) == {200}


def test_a_dropped_terminal_saves(start, tmp_path, request):
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # or under nohup, the run would inherit its deafness
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, before))
    terminal, far_end = pty.openpty()
    streams = {"stdout": far_end, "stderr": far_end, "env": {"TERM": "xterm", "COLUMNS": "100"}}
    run = start(TRAIN, *ENDLESS, "--synthetic_prefs", "--log_dir", tmp_path, **streams)
    os.close(far_end)
    shown = b""
    while b" left" not in shown:
        shown += os.read(terminal, 65536)
    assert "━".encode() in shown
    os.close(terminal)
    os.killpg(run.process.pid, signal.SIGHUP)
    run.ends(143, 30)
    assert saved_step(tmp_path) == summary(tmp_path)["steps"] > 0


def test_ctrl_c_while_starting(start, tmp_path):
    run = start(TRAIN, *ENDLESS, "--synthetic_prefs", "--log_dir", tmp_path)
    run.until(run.children, "a child")
    os.killpg(run.process.pid, signal.SIGINT)
    assert "Traceback" not in run.ends(130, 30)


def test_a_second_ctrl_c_does_not_wait_for_a_stuck_child(start, tmp_path):
    run = start(TRAIN, *ENDLESS, "--synthetic_prefs", "--log_dir", tmp_path)
    children = run.until(lambda: len(run.children()) == 3 and run.children(), "the children")
    children["policy"].suspend()
    os.kill(run.process.pid, signal.SIGINT)
    wait_for(lambda: children["reward"] not in run.family(), "the others to stop")
    wait_for(lambda: run.process.send_signal(signal.SIGINT) or run.process.poll() is not None, "the exit")
    assert "did not stop" not in run.ends(130)


def test_a_killed_supervisor_takes_everything_with_it(start, tmp_path):
    shared_memory = set(Path("/dev/shm").glob("[!.]*"))
    run = start(TRAIN, *ENDLESS, "--log_dir", tmp_path)
    next(Client(run.link).queries("a"))
    assert len(run.family()) >= 5
    run.process.kill()
    run.ends(-signal.SIGKILL)
    socket.create_server(("127.0.0.1", urlsplit(run.link).port)).close()
    assert not [
        path for path in set(Path("/dev/shm").glob("*")) - shared_memory if "mp-" in path.name or "psm_" in path.name
    ]


def test_a_killed_child_is_named_and_a_live_run_can_be_read_but_not_written(start, tmp_path):
    run = training(start(TRAIN, *ENDLESS, "--synthetic_prefs", "--log_dir", tmp_path), tmp_path)
    assert "Another rlhp is writing" in rlhp("resume", tmp_path, status=2)
    browser = start("show_prefs", tmp_path)
    client = Client(browser.link)
    assert json.loads(client.send("GET", "/api/labels")[1])["total"] >= 4
    assert client.send("DELETE", "/api/labels/1")[0] == 409

    run.children()["reward"].kill()
    output = run.ends(1, 30)
    assert "The reward process failed. It was killed by SIGKILL" in output and f"resume {tmp_path}" in output
    assert summary(tmp_path)["status"] == "failed"
    assert saved_step(tmp_path) == summary(tmp_path)["steps"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("raise", "ValueError: the wheel came off"), ("nan", "observation that is NaN"), ("hang", "It hung")],
)
def test_an_environments_fault_ends_the_run_with_its_cause(start, tmp_path, fault, cause):
    folder, trigger = tmp_path / "run", tmp_path / "trigger"
    kwargs = json.dumps({"fault": fault, "trigger": str(trigger)})
    options = ["--env_kwargs", kwargs, "--policy_ckpt_interval", 2, "--hang_timeout", 12]
    run = start(TRAIN, *ENDLESS, "--synthetic_prefs", *options, "--log_dir", folder)
    run.until((folder / "policy_checkpoints" / "last" / checkpoints.FILE_NAME).exists, "a checkpoint")
    trigger.touch()
    output = run.ends(1)
    assert "The policy process failed" in output and cause in output and f"resume {folder}" in output
    assert "Traceback" not in output
    arrays = checkpoints.read(folder / "policy_checkpoints" / "last").arrays
    assert all(np.isfinite(array).all() for array in arrays.values() if array.dtype.kind != "U")


def test_a_loss_that_overflows_never_reaches_a_checkpoint(tmp_path):
    options = ["--value_loss_coef", 1e38, "--policy_ckpt_interval", 1]
    assert "loss became NaN or infinite" in rlhp(
        "train_policy_with_original_rewards", *ENDLESS, *options, "--log_dir", tmp_path, status=1
    )
    assert not (tmp_path / "policy_checkpoints").exists()


def limit_files(run: Run, size):
    """Makes every write past `size` bytes fail, as on a full disk, even for root. Python ignores SIGXFSZ."""
    for process in run.children().values():
        process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))


def test_a_full_disk_keeps_the_last_checkpoint_and_acknowledges_no_label(start, tmp_path):
    run = start(TRAIN, *ENDLESS, "--policy_ckpt_interval", 2, "--log_dir", tmp_path)
    client = Client(run.link)
    for _ in range(4):
        client.answer(next(client.queries("a"))["id"], "left", "a")
    run.until((tmp_path / "policy_checkpoints" / "last" / checkpoints.FILE_NAME).exists, "a checkpoint")
    client.send("POST", "/api/control", {"action": "keep_labelling"})
    query = next(client.queries("a"))["id"]

    limit_files(run, 100)
    run.says("Cannot write a checkpoint .* The last good one is kept")
    kept = saved_step(tmp_path)
    status, reply = client.send("POST", "/api/labels", {"query": query, "choice": "left", "labeller": "a"})
    assert (status, b"Cannot write" in reply, len(labels(tmp_path))) == (507, True, 4)

    limit_files(run, psutil.RLIM_INFINITY)
    assert client.answer(query, "right", "a") == 5
    run.until(lambda: saved_step(tmp_path) > kept, "checkpoints again")


def test_a_final_policy_that_cannot_be_saved_fails_the_run_and_resume_makes_it_up(start, tmp_path):
    folder, blocker = tmp_path / "run", tmp_path / "run" / "policy_checkpoints"
    run = start(TRAIN, LINE, "--test_mode", "--synthetic_prefs", "--no_video", "--log_dir", folder)
    run.until(lambda: len(run.children()) == 3, "the children")
    blocker.write_text("a file where the folder should be")
    output = run.ends(1)
    assert "The policy of step 2,000 was not saved" in output and "True return" not in output
    assert summary(folder)["status"] == "failed"
    blocker.unlink()
    rlhp("resume", folder)
    assert (summary(folder)["status"], saved_step(folder), len(labels(folder))) == ("finished", 2000, 12)


def test_points_that_a_killed_supervisor_had_not_written_come_back(start, tmp_path):
    options = ["--policy_ckpt_interval", 2, "--log_dir", tmp_path]
    run = training(start("train_policy_with_original_rewards", *ENDLESS, *options), tmp_path)
    psutil.Process(run.process.pid).suspend()
    run.until((tmp_path / "policy_checkpoints" / "last" / checkpoints.FILE_NAME).exists, "a checkpoint")
    run.until(lambda: saved_step(tmp_path) > last_step(tmp_path) + 1000, "checkpoints past the logs")
    run.process.kill()
    run.ends(-signal.SIGKILL)
    total = saved_step(tmp_path) + 1000
    rlhp("resume", tmp_path, "--million_timesteps", total / 1e6)
    assert [step for step, _ in metrics(tmp_path)["policy/entropy"]] == list(range(200, total + 1, 200))
