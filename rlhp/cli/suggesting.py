"""`suggest`."""

import argparse
import json
import sys

import tomli_w

from rlhp.config.preferences import VAGUE_INSTRUCTIONS
from rlhp.core.errors import UsageError
from rlhp.envs.metrics import with_scene
from rlhp.envs.signal_ranges import signal_ranges
from rlhp.language.prompts import for_terms
from rlhp.language.scene import Scene
from rlhp.runs.output.terminal import say
from rlhp.runs.setup.settings import resolve
from rlhp.runs.setup.words import first_terms
from rlhp.storage.database import Database
from rlhp.storage.files import write_atomically
from rlhp.terms.signals import Signals


def suggest(arguments: argparse.Namespace) -> int:
    out, given = arguments.out, arguments.given
    if "env" not in given:
        raise UsageError('Name the environment, as in: rlhp suggest Pendulum-v1 --instructions "Spin fast"')
    if out and (out.exists() or not out.parent.is_dir()):
        raise UsageError(f"{out} exists. Give another name." if out.exists() else f"There is no folder {out.parent}.")
    settings, spec = resolve(given)
    spec = with_scene(spec)
    if spec.is_image:
        raise UsageError(f"Terms are formulas over observed numbers, and {spec.id}'s observations are pictures.")
    if (wish := settings.person.instructions.strip()) in ("", VAGUE_INSTRUCTIONS):
        raise UsageError('Say what you want, with --instructions "…".')
    if not settings.model.url:
        if out:
            raise UsageError("--out takes the terms that a server writes. Give --model, or leave it out for a prompt.")
        say(for_terms(Scene(spec, signal_ranges(spec)), wish))
        _aside("Paste that into any chat. Save its answer to a file, and train with --terms FILE.")
        return 0
    _aside(f"Sent to {settings.model.url}: your instructions, and the signals' names and ranges.")
    with Database(None, create=True) as requests:
        terms, names = first_terms(settings, spec, requests, (), _aside), Signals(spec).names
    entries = [{"formula": t.formula.text(names), "weight": t.weight, "name": t.name} for t in terms]
    if out and out.suffix.lower() != ".json":
        text = "# Model-written.\n" + "".join(f"\n[[term]]\n{tomli_w.dumps(entry)}" for entry in entries)
    else:
        text = json.dumps({"terms": entries}, indent=2) + "\n"
    if out:
        write_atomically(out, text.encode())
    say(f"Wrote {len(terms)} term{'s' * (len(terms) != 1)} to {out}. Train with --terms {out}" if out else text.strip())
    return 0


def _aside(text: str) -> None:
    """So that the output can go to a file or a clipboard."""
    print(text, file=sys.stderr)
