"""Measures what the definitions ask for, stores each result, and writes the manual's tables from the stored results.

python -m benchmarks [NAME ...] [--out FOLDER] [--seeds S ...] [--folder FOLDER]

A NAME is a table of learning.toml or speed.toml, or TABLE/ROW. `all` is every table. With none, nothing is measured.
A result that is stored for this very source is not measured again, so the same command carries on where it stopped.
"""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import definitions, results, tables
from benchmarks.definitions import ROOT, Row
from benchmarks.measures.commands import FailedError
from rlhp.analysis.benchmark.provenance import own_source
from rlhp.runtime import machine


def measure(row: Row, seed: int, out: Path, made: results.Origin) -> bool:
    try:
        figures = row.measure(seed, out / made.source)
    except FailedError as error:
        print(f"{row}, seed {seed}: {error}", flush=True)
        return False
    results.store(results.Result(row.table, row.name, seed, *made, figures))
    print(f"{row}, seed {seed}: {figures}", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"), help="where the runs go")
    parser.add_argument("--seeds", type=int, nargs="+", help="in place of the definitions' own")
    parser.add_argument("--folder", type=Path, help="holds tasks and labels that are not part of rlhp")
    options = parser.parse_args()
    rows = [row for table in definitions.read().values() for row in table.rows]
    for name in set(options.names) - {"all", *(row.table for row in rows), *map(str, rows)}:
        parser.error(f"There is no {name}. The tables are {', '.join(definitions.read())}.")
    paths = [str(path.absolute()) for path in (ROOT, options.folder) if path]
    os.environ["PYTHONPATH"], sys.path[:0] = os.pathsep.join(paths), paths

    done = {(one.table, one.row, one.seed) for one in results.read() if one.source == own_source()}
    asked = [row for row in rows if {"all", row.table, str(row)} & {*options.names}]
    for row in (row for row in asked if row.lack):
        print(f"{row} is left out: it needs {row.lack}.")
    jobs = [(row, seed) for row in asked if not row.lack for seed in options.seeds or row.seeds]
    jobs = sorted(((row, seed) for row, seed in jobs if (row.table, row.name, seed) not in done), key=lambda j: j[1])
    succeeded: list[bool] = []
    if jobs:
        made, out = results.origin(), options.out.absolute()
        for is_alone in (False, True):
            with ThreadPoolExecutor(1 if is_alone else machine.cores()) as pool:
                own = [job for job in jobs if job[0].is_alone == is_alone]
                succeeded += pool.map(lambda job: measure(job[0], job[1], out, made), own)
    tables.write()
    if older := sum(one.source != own_source() for one in results.read()):
        print(f"{older} stored results are from other source than this.")
    return int(not all(succeeded))


if __name__ == "__main__":
    sys.exit(main())
