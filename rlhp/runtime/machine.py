"""What this machine offers, found afresh at every start."""

import contextlib
import ctypes
import gc
import itertools
import math
import os
import platform
import re
import shlex
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

CGROUP, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # the processes already fill the cores
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    "SDL_NO_SIGNAL_HANDLERS": "1",  # or a process that has rendered ignores SIGTERM
    "SDL_AUDIODRIVER": "dummy",  # pygame only ever draws into arrays here
    "SDL_VIDEODRIVER": "offscreen",  # under the dummy one, some environments draw nothing
}


def _control_groups(controller: str) -> list[Path]:
    """This process's and all above it, in cgroup v2 and v1. A container, Slurm or systemd may limit any of them."""
    own = [PurePosixPath("/")]
    with contextlib.suppress(OSError):
        entries = (line.split(":", 2) for line in OWN_CGROUPS.read_text().splitlines())
        own += [PurePosixPath(path) for _, names, path in entries if not names or controller in names.split(",")]
    groups = {group for path in own for group in (path, *path.parents)}
    return [root / group.relative_to("/") for root in (CGROUP, CGROUP / controller) for group in groups]


def cores() -> int:
    """Those that this process may use, by its affinity and by its control groups' quotas."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    files = ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
    for group, names in itertools.product(_control_groups("cpu"), files):
        with contextlib.suppress(OSError, ValueError):  # without a quota, the first is "max" or −1
            quota, period = (int(word) for name in names for word in (group / name).read_text().split())
            count = min(count, math.ceil(quota / period)) if quota > 0 else count
    return count


def gpu() -> str | None:
    """The first NVIDIA GPU that this process may use, with its memory. Found without loading TensorFlow."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip()
    if first in ("", "-1"):
        return None
    if first.startswith("MIG-"):  # a part of a GPU, which --id does not take
        found = re.search(rf"(MIG \S+).*{re.escape(first)}", _nvidia_smi("-L"))
        return f"NVIDIA {found[1]}" if found else None
    answer = _nvidia_smi(f"--id={first}", "--query-gpu=name,memory.total", "--format=csv,noheader,nounits")
    name, _, mib = answer.strip().rpartition(", ")
    return f"{name}, {int(mib) / 1024:.0f} GiB" if mib.isdecimal() else name or None


def _nvidia_smi(*words: str) -> str:
    try:
        return subprocess.run(["nvidia-smi", *words], capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def memory_bytes() -> int:
    """Physical memory, or a control group's limit where that is lower."""
    total = int(psutil.virtual_memory().total)
    for group, name in itertools.product(_control_groups("memory"), ("memory.max", "memory.limit_in_bytes")):
        with contextlib.suppress(OSError, ValueError):
            total = min(total, int((group / name).read_text()))
    return total


def hardware() -> str:
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = found[1]
    return f"{processor}, {cores()} cores, {memory_bytes() / 2**30:.0f} GiB, {platform.system()}"


def prepare_libraries() -> None:
    """Call before they load. Every child inherits this."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    # glibc otherwise gives each thread a heap of its own, whose free space no other can use: 170 MB on Pong.
    os.environ.setdefault("MALLOC_ARENA_MAX", str(max(1, cores() // 2)))


@contextlib.contextmanager
def libraries_prepared() -> Iterator[None]:
    """For a user's own process, whose later windows must not get pygame's offscreen driver."""
    unset = [name for name in (*_ENVIRONMENT, "MALLOC_ARENA_MAX", "RLHP_DEBUG") if name not in os.environ]
    prepare_libraries()
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


def release_memory() -> None:
    """Hands freed memory back to the system, for other processes. glibc would keep it for this one."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def has_display() -> bool:
    if sys.platform.startswith("linux"):
        return bool(os.environ.get("DISPLAY"))
    return "SSH_CONNECTION" not in os.environ


def is_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def be_verbose() -> None:
    """Turns on --debug, here and in every child."""
    os.environ["RLHP_DEBUG"] = "1"
    warnings.resetwarnings()


def is_verbose() -> bool:
    return bool(os.environ.get("RLHP_DEBUG"))


@contextlib.contextmanager
def muted_stderr() -> Iterator[None]:
    """Silences what native libraries write to standard error, unless --debug is on."""
    if is_verbose():
        yield
        return
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as sink:
            os.dup2(sink.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def quoted(word: str) -> str:
    """For this system's shell."""
    return subprocess.list2cmdline([word]) if sys.platform == "win32" else shlex.quote(word)
