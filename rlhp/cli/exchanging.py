"""`export_prefs`, `export_queries` and `import_prefs`."""

import argparse

from rlhp.analysis import queries
from rlhp.cli.stored import opened, write_chosen
from rlhp.core.errors import UsageError
from rlhp.exchange import arrays, exporting, importing, sheet
from rlhp.runs.output.terminal import Terminal, say
from rlhp.runs.setup.resume import stored_settings
from rlhp.runs.setup.settings import validate, with_plugins
from rlhp.storage.files import empty_folder
from rlhp.storage.run_folder import RunFolder


def export_prefs(arguments: argparse.Namespace) -> int:
    path = arguments.file.expanduser().absolute()
    ending = path.suffix.lower()
    if ending not in (".csv", ".jsonl", ".ndjson", ".npz"):
        raise UsageError(f"{arguments.file} should end in .csv, .jsonl or .npz, which decides its form.")

    folder = RunFolder.find(arguments.run)
    if path.resolve() in (folder.metrics.resolve(), folder.events.resolve()):
        raise UsageError(f"{arguments.file} is one of the run's own files. Choose another name.")
    with folder.open_database() as database:
        if ending == ".npz":
            data = exporting.as_arrays(database, stored_settings(folder, supplied=arguments.supplied)[1])
        else:
            data = (exporting.as_csv if ending == ".csv" else exporting.as_json_lines)(database, arguments.marks)
        counts = database.counts()
    write_chosen(path, data)
    labels, marks, is_whole = f"{counts.labels:,} labels", f"{counts.marks:,} marks", ending == ".npz"
    written = marks if arguments.marks and not is_whole else labels + f" and {marks}" * bool(is_whole and counts.marks)
    say(f"Wrote {written} to {arguments.file}.")
    if counts.marks and not (is_whole or arguments.marks):
        say(f"The run also has {marks}. --marks writes those, and an .npz file holds both.")
    return 0


def export_queries(arguments: argparse.Namespace) -> int:
    run, terminal = opened(arguments), Terminal()
    settings = with_plugins(run.settings, arguments.supplied, "query")  # one that is missing is named before any work
    size = validate(arguments.given, settings.flat()).selection.query_size
    if not run.spec.has_clips:
        raise UsageError(f"{run.spec.id} has no rgb_array among its render_modes, so there are no clips to export.")
    with run.folder.writing(), run.folder.open_database() as database, terminal.progress():
        folder = empty_folder(arguments.folder)
        count = queries.export(
            run,
            database,
            folder,
            arguments.n,
            size,
            arguments.format,
            lambda share: terminal.show_share(share, "of the clips"),
        )
    sheet = arguments.folder / queries.SHEET
    noun, task = "pairs", "Fill in the column choice with left, right, equal, neither or skip."
    if size > 2:
        noun, task = "queries", "Fill in best and worst with clips' numbers, or choice with equal, neither or skip."
    say(f"Wrote {count:,} {noun} to {arguments.folder}. Answer them in index.html there, which saves answers.csv.")
    say(f"Or use {sheet}. {task}")
    say(f"Then: rlhp import_prefs {arguments.run} FILE.csv")
    return 0


def import_prefs(arguments: argparse.Namespace) -> int:
    folder, path = RunFolder.find(arguments.run), arguments.file.expanduser()
    found: sheet.Sheet | arrays.Labelled
    if path.suffix.lower() == ".npz":
        found = arrays.read(path, spec := stored_settings(folder, supplied=arguments.supplied)[1])
    else:
        found = sheet.read(path)
    with folder.writing(), folder.open_database() as database, database.transaction():
        step, marks = folder.policy_checkpoints.progress().get("steps", 0), 0
        if isinstance(found, arrays.Labelled):
            added, unanswered = importing.store_with_segments(found, database, arguments.labeller, step), 0
            marks = importing.store_marks(found, database, arguments.labeller, step, spec.fps)
        else:
            added = importing.store(found.answers, path, database, arguments.labeller, step)
            unanswered = found.unanswered
    others = {"there already": len(found.answers) - added, "unanswered": unanswered}
    imported = f"Imported {added:,} labels" + f" and {marks:,} marks" * bool(marks)
    say("; ".join([imported, *(f"{n:,} {what}" for what, n in others.items() if n)]) + ".")
    if added or marks:
        say("`resume` and --load_prefs_dir train on them.")
    return 0
