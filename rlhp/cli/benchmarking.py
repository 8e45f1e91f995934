"""`benchmark` and `report`."""

import argparse
import contextlib
import time
from collections.abc import Sequence

from rlhp.analysis.benchmark import definition
from rlhp.analysis.benchmark.absent import absent_envs, planned_elsewhere
from rlhp.analysis.benchmark.cluster import RayCluster
from rlhp.analysis.benchmark.folder import BenchmarkFolder, Result
from rlhp.analysis.benchmark.local import LocalCores
from rlhp.analysis.benchmark.plan import Run, changed_since, plan, shard
from rlhp.core.errors import UsageError
from rlhp.runs.output.terminal import Terminal, duration, say
from rlhp.runtime import machine, signals
from rlhp.runtime.spawning import exit_status


def benchmark(arguments: argparse.Namespace) -> int:
    if arguments.out is None and not arguments.dry_run:
        raise UsageError("benchmark needs --out DIR, the folder for its runs and its report.")
    combinations = definition.read(arguments.file.expanduser())

    terminal = Terminal()
    absent = absent_envs(combinations, terminal.warn)
    runs = plan([each for each in combinations if each.given["env"].value not in absent], terminal.warn)
    mine = shard(runs, arguments.shard) if arguments.shard is not None else runs
    folder = BenchmarkFolder(arguments.out.expanduser().absolute()) if arguments.out else None
    missing = [run for run in mine if not folder or folder.result(run)["status"] != "finished"]
    if arguments.dry_run:
        to_do = {run.name for run in missing}
        for run in mine:
            say(f"{'to do' if run.name in to_do else 'done '}  {run}")
    say(f"{len(mine):,} runs, controls included: {len(mine) - len(missing):,} done, {len(missing):,} to do.")
    with contextlib.suppress(UsageError):  # a new folder has no plan
        if folder and (changed := changed_since(folder.stored_plan()[1], missing)):
            say(f"Earlier results are not used, because of changes to {', '.join(changed)}.")
    if arguments.dry_run:
        return 0
    assert folder is not None
    folder.store_plan(arguments.file.stem, [*planned_elsewhere(folder, arguments.file.stem, absent), *runs])
    status = _work_through(missing, folder, arguments, terminal) if missing else 0
    if status in (0, 1):
        _report(folder)
    return status


def report(arguments: argparse.Namespace) -> int:
    _report(BenchmarkFolder(arguments.folder.expanduser().absolute()))
    return 0


def _report(folder: BenchmarkFolder) -> None:
    folder.stored_plan()  # a wrong folder is named before the slow imports
    from rlhp.analysis.benchmark.report import write_report

    say(f"\n{write_report(folder)}")
    plots = ", plots/" if (folder.path / "plots").is_dir() else ""
    say(f"In {folder.path}: report.html, report.md, runs.csv{plots}")


def _work_through(
    runs: Sequence[Run], folder: BenchmarkFolder, arguments: argparse.Namespace, terminal: Terminal
) -> int:
    cores = arguments.cores or machine.cores()
    executor = RayCluster(runs, folder, arguments.ray) if arguments.ray else LocalCores(runs, folder, cores)
    statuses: dict[str, str] = {}
    sizes = {run.name: max(1.0, run.steps) for run in runs}

    def take(ended: Sequence[tuple[Run, Result]]) -> None:
        for run, result in ended:
            folder.store_result(run, result)
            statuses[run.name] = result["status"]
            for text in result.get("warnings", []):
                terminal.warn(text)
            if result["status"] == "failed":
                say(f"error: {run} failed. {result['error']}", error=True)
            elif result["status"] == "finished":
                say(f"{run}: true return {result['true_return']:.1f}, {duration(result['seconds'])}")

    started = time.monotonic()
    with signals.listening() as heard, terminal.progress():
        try:
            while len(statuses) < len(runs) and not heard.signal:
                take(executor.poll())
                shares = executor.progress | dict.fromkeys(statuses, 1.0)
                share = sum(sizes[name] * done for name, done in shares.items()) / sum(sizes.values())
                left = duration((time.monotonic() - started) * (1 - share) / share) if share > 0.002 else ""
                terminal.show_share(share, f"{len(statuses):,}/{len(runs):,} runs" + (left and f", about {left} left"))
        finally:
            take(executor.stop())
    if heard.signal:
        say("Stopped and saved. The same command carries on.")
        return exit_status(heard.signal)
    if failures := list(statuses.values()).count("failed"):
        say(f"error: {failures:,} of {len(runs):,} runs failed. The same command tries them again.", error=True)
    return 1 if failures else 0
