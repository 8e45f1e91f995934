"""Commands that judge a run's learned reward: `audit` and `explain`."""

import argparse
import json
from collections.abc import Iterator

from rlhp.analysis import reports
from rlhp.cli.stored import opened
from rlhp.reward.model.listing import Listed, Listing
from rlhp.runs.output.terminal import say
from rlhp.runs.stored.run import StoredRun
from rlhp.runtime.machine import quoted
from rlhp.storage.files import write_atomically
from rlhp.storage.reports import basis_of, write_report
from rlhp.storage.run_folder import REWARD_CHECKPOINTS

_LISTED_INPUTS = 10


def _with_reward(arguments: argparse.Namespace) -> StoredRun:
    run = opened(arguments)
    run.checkpoint(REWARD_CHECKPOINTS)  # its absence is named before TensorFlow is loaded
    return run


def audit(arguments: argparse.Namespace) -> int:
    run = _with_reward(arguments)
    with run.folder.open_database() as database:
        basis, found = basis_of(run.folder, database), reports.audited(run, database)
        if arguments.json:
            say(json.dumps(reports.audit_values(found)))
            return 0
        from rlhp.analysis.audit import page

        say("\n".join(filter(None, (found.verdict.verdict, found.verdict.advice, found.verdict.command))) + "\n")
        for measure in found.measures:
            say(f"  {measure.mark:<2}{measure.name:<48}{measure.value:<10}{measure.limit}".rstrip())
        report = {"basis": basis} | reports.audit_report(run, database, found)
        if run.folder.path.samefile(arguments.run.expanduser()):  # the page shows no older checkpoint
            write_report(run.folder, "audit", report)
        write_atomically(run.folder.audit, page.write(run, database, report))
    say(f"\nPlots, clips and disputed labels: {run.folder.audit}")
    say(f"To correct labels: rlhp ui {quoted(str(run.folder.path))}")
    return 0


def _lines_of(found: Listing) -> Iterator[str]:
    def described(term: Listed, share: str) -> Iterator[str]:
        words = f"{term.name}: {term.words}" if term.name else term.words
        interval = "fixed" if term.source == "fixed" else f"{term.low:.3g} to {term.high:.3g}"
        weight = f"weight {term.weight:.3g}" + f" ({interval})" * (term.low < term.high or term.source == "fixed")
        yield f"  {share:>4}  {words}. {term.note}".rstrip()
        yield f"        {term.formula}    {weight}{', before your edit' * term.pending}"

    yield "Terms, with 90% intervals:"
    for term in found.terms:
        yield from described(term, f"{term.importance:.0%}")
    yield from [f"  {found.hidden_layer}"] * bool(found.hidden_layer)
    yield from ["", "Not paid:"] * bool(found.unpaid_terms)
    for term in found.unpaid_terms:
        yield from described(term, "")
    yield from ["", "Your edits count from the next fit. If the run has stopped, resume it."] * found.pending


def explain(arguments: argparse.Namespace) -> int:
    from rlhp.analysis.explain.plots import draw

    run = _with_reward(arguments)
    with run.folder.open_database() as database:
        found = reports.explained(run, database)
    if arguments.json:
        say(json.dumps(reports.explanation_values(found)))
        return 0
    say(f"{found.summary}\n")
    if found.terms:
        say("\n".join([*_lines_of(found.terms), "", "Inputs:"]))
    listed = found.influences[:_LISTED_INPUTS]
    width = max(len(one.input.name) for one in listed)
    for one in listed:
        pays = f"pays most when it {one.pays}" if one.pays and one.importance >= 0.005 else ""
        say(f"  {one.importance:>4.0%}  {one.input.name:<{width}}  {pays}".rstrip())
    write_atomically(run.folder.explanation, draw(found))
    say(f"\nPlots: {run.folder.explanation}\nWith the best and worst clips: rlhp ui {quoted(str(run.folder.path))}")
    return 0
