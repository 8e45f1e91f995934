import mmap
import os

import numpy as np
import psutil
import pytest

from rlhp.config.settings import Settings
from rlhp.core.errors import UsageError
from rlhp.runs.setup.devices import choose_gpu
from rlhp.runtime import machine
from rlhp.runtime.profiling import Profiler
from tests.support.runs import ROOT, TRAIN, rlhp, summary, wait_for
from tests.support.toys import LINE


@pytest.fixture
def control_groups(tmp_path, monkeypatch):
    def write(files):
        for name, text in {"own": "0::/slurm/job\n4:memory:/old/job\n", **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    return write


@pytest.mark.parametrize("name", ["memory.max", "slurm/memory.max", "memory/old/job/memory.limit_in_bytes"])
def test_memory_follows_the_lowest_limit_above_the_process(control_groups, name):
    control_groups({"slurm/job/memory.max": "max", "other/memory.max": "5", name: "1000000"})
    assert machine.memory_bytes() == 1_000_000


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"slurm/cpu.max": "200000 100000", "slurm/job/cpu.max": "max 100000"}, 2),
    ],
)
def test_cores_follow_a_control_groups_quota(control_groups, monkeypatch, files, cores):
    control_groups(files)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8), raising=False)
    assert machine.cores() == cores


@pytest.mark.slow
def test_a_gpu_that_tensorflow_cannot_use_fails_only_a_run_that_insists(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Made-up GPU, 16384'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")  # so TensorFlow finds none, on any machine
    assert choose_gpu(Settings().with_flat(device="cpu")) is None
    output = rlhp("train_policy_with_original_rewards", LINE, "--device", "gpu", "--log_dir", tmp_path / "a", status=2)
    assert "TensorFlow cannot use the Made-up GPU, 16 GiB" in output and not (tmp_path / "a").exists()
    (tmp_path / "nvidia").mkdir()  # as PyTorch's wheels bring it
    words = ["--env_kwargs", '{"shape": [20, 20, 3]}', "--test_mode", "--no_video", "--log_dir", tmp_path / "b"]
    output = rlhp(
        "train_policy_with_original_rewards",
        "tests.support.toys:Colours-v0",
        *words,
        env={"PYTHONPATH": f"{ROOT}{os.pathsep}{tmp_path}"},
    )
    assert output.count("so this run uses the CPU") == 1
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\n[ $1 = -L ] && echo '  MIG 1g.10gb  Device  0: (UUID: MIG-ab-12)'")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-ab-12")
    assert machine.gpu() == "NVIDIA MIG 1g.10gb"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(UsageError, match="shows none"):
        choose_gpu(Settings().with_flat(device="gpu"))


@pytest.mark.slow
def test_profile_tells_where_each_process_spent_its_time(tmp_path):
    output = rlhp(
        TRAIN,
        LINE,
        "--synthetic_prefs",
        "--test_mode",
        "--profile",
        "--no_video",
        "--n_workers",
        2,
        "--log_dir",
        tmp_path,
    )
    profile = summary(tmp_path)["profile"]
    assert profile.keys() == {"policy", "preferences", "reward"} and "Profile of reward: " in output
    assert {"starting", "environments", "policy updates"} <= profile["policy"]["seconds"].keys()
    assert "waiting" in profile["preferences"]["seconds"]


def test_a_profile_has_the_peak_of_memory():
    profiler, before = Profiler("test"), psutil.Process().memory_info().rss
    held = np.frombuffer(mmap.mmap(-1, 320_000_000))  # the allocator might keep what it is given back
    held[:] = 1
    wait_for(lambda: profiler._peak > before + 0.9 * 320e6, "a sample")
    del held
    assert profiler.stop().megabytes > Profiler("later").stop().megabytes + 250
