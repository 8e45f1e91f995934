"""Commands and flags. The training flags derive from `Settings`.

A command is named as `module:function`, and imported only once its flags are found good, so that errors come at once.
"""

import argparse
import pkgutil
import re
import time
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from pydantic.fields import FieldInfo

from rlhp.cli.help import OVERVIEW, common_flags, examples
from rlhp.config.modes import Mode
from rlhp.config.run import DEFAULT_ENV, ENV_HELP, EnvSettings
from rlhp.config.section import Group, Names, Paths, Sizes, is_list
from rlhp.config.settings import FLAT, RESUME_SETTINGS, SEAMS, FlatSetting, known_settings
from rlhp.core.errors import UsageError
from rlhp.core.imports import NOTHING, Supplied, users_function
from rlhp.core.model_files import is_model_file
from rlhp.core.version import VERSION
from rlhp.runs.setup import plugins
from rlhp.runs.setup.settings import layered, nearest, validate
from rlhp.runtime import machine
from rlhp.storage.settings_migrations import CHANGES, fate_of

Command = Callable[[argparse.Namespace], int]

_MAKING = [name for name in EnvSettings.fields() if name != "env"]
_METAVARS = {
    "terms": "FILE",
    "term": "FORMULA",
    "model": "URL",
    "model_name": "NAME",
    "chart": "SIGNAL",
    "metric": "KEY",
}
_MODES = {
    Mode.PREFERENCES: "the same as train",
    Mode.ORIGINAL_REWARDS: "train the same learner on the environment's own reward: the baseline",
    Mode.GATHER: "only collect --n_initial_prefs labels on an untrained policy",
    Mode.PRETRAIN: "only train the ensemble on the labels in --load_prefs_dir",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


def _add_settings(
    parser: Any, names: Iterable[str], shown: bool = True, known: Mapping[str, FlatSetting] = FLAT
) -> None:
    """Values stay text here: `Settings` converts and checks them, as it does a file's."""
    for name in names:
        field = known[name].field
        options: dict[str, Any] = {"dest": _dest(name), "default": argparse.SUPPRESS}
        text = meaning(name, field).replace("%", "%%") if shown else argparse.SUPPRESS
        if field.annotation is bool:
            parser.add_argument(f"--{name}", action="store_true", help=text, **options)
            parser.add_argument(f"--no_{name}", action="store_false", help=argparse.SUPPRESS, **options)
        else:
            options |= {"nargs": "+", "action": "extend"} if is_list(field.annotation) else {}
            parser.add_argument(f"--{name}", metavar=metavar(field.annotation, name), help=text, **options)


def _dest(name: str) -> str:
    """A plug-in's setting may have any name, also that of another attribute of the parsed arguments."""
    return name if name in FLAT else f"--{name}"


def meaning(name: str, field: FieldInfo) -> str:
    text = field.description or f"by default {field.default}"
    return f"{text}: {SEAMS[name].choices()}" if name in SEAMS else text


def metavar(annotation: Any, name: str = "") -> str:
    if name in _METAVARS:
        return _METAVARS[name]
    kinds = [annotation, *typing.get_args(annotation)]
    for kind in kinds:
        if typing.get_origin(kind) is typing.Literal:
            return "|".join(typing.get_args(kind))
    names = {dict[str, Any]: "JSON", Path: "DIR", Paths: "DIR", Names: "MODULE:NAME", Sizes: "N", int: "N", float: "X"}
    return next((names[kind] for kind in kinds if kind in names), "TEXT")


def _whole_number(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.strip().lstrip("-").isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(
                f"{text!r} should be a whole number, at least {least} and at most {most:,}"
            )
        return int(text)

    return read


def _add_factory(parser: _Parser) -> None:
    parser.add_argument(
        "--factory",
        type=lambda name: Supplied(env=users_function(name)),
        default=NOTHING,
        dest="supplied",
        metavar="MODULE:FUNCTION",
        help="makes the environment, for a run that was given it from Python",
    )


def _add_playing(parser: _Parser) -> None:
    seeds = _whole_number(0, 2**32 - 1)
    parser.add_argument("--seed", type=seeds, metavar="S", dest="first_seed", help="episode i starts from seed S + i")
    parser.add_argument("--random", action="store_true", help="a random policy instead")
    for flag, action, text in (
        ("--deterministic", "store_true", "take the likeliest action (the default, except on Atari)"),
        ("--no_deterministic", "store_false", "sample actions"),
    ):
        parser.add_argument(flag, action=action, dest="deterministic", default=None, help=text)


def _add_training(parser: _Parser, name: str, mode: Mode, all_flags: bool) -> None:
    """Every setting is accepted. `all_flags` shows each that the mode uses, and not only the common ones."""
    parser.description = f"{parser.description}\n\n{examples(name, mode)}"
    parser.epilog = "Defaults come from the environment's preset. --no_NAME turns a switch off."
    parser.set_defaults(mode=mode)
    parser.add_argument("env", nargs="?", metavar="ENV", help=f"{ENV_HELP} (default: {DEFAULT_ENV})")
    parser.add_argument("--help_all", action="help", help="show every setting")
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings; flags win over it")
    used = [name for name, setting in FLAT.items() if setting.group in mode.groups and name != "env"]
    if all_flags:
        sections = {group.value: [name for name in used if FLAT[name].group is group] for group in Group}
    else:
        sections = {"common settings": [name for name in common_flags(mode) if name in used]}
    for title, names in sections.items():
        _add_settings(parser.add_argument_group(title), names)
    shown = {name for names in sections.values() for name in names} | {"env"}
    _add_settings(parser, [name for name in FLAT if name not in shown], shown=False)


def _build(all_flags: bool) -> tuple[_Parser, dict[str, _Parser]]:
    root = _Parser(prog="rlhp", description=OVERVIEW, epilog="rlhp COMMAND --help tells more of each.")
    root.add_argument("--help_all", action="help", help=argparse.SUPPRESS)
    root.add_argument("--version", action="version", version=f"rlhp {VERSION}")
    commands = root.add_subparsers(metavar="COMMAND")

    def add(name: str, text: str, command: str, **options: Any) -> _Parser:
        parser = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.", **options)
        parser.set_defaults(command=command)
        return parser

    trainers = {"train": (Mode.PREFERENCES, "learn a policy from preferences: the main job")}
    for name, (mode, text) in (trainers | {mode.value: (mode, text) for mode, text in _MODES.items()}).items():
        parser = add(name, text, "training:train", usage=f"rlhp {name} [ENV] [--config FILE] [--SETTING VALUE ...]")
        _add_training(parser, name, mode, all_flags)

    parser = add("check", "try, in seconds, whether a person could teach an environment", "checking:check")
    parser.epilog = "It takes every setting of train."
    parser.set_defaults(mode=Mode.PREFERENCES)
    parser.add_argument("env", nargs="?", metavar="ENV", help=ENV_HELP)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings; flags win over it")
    _add_settings(parser, _MAKING)
    _add_settings(parser, [name for name in FLAT if name not in ("env", *_MAKING)], shown=False)

    parser = add("suggest", "turn a sentence into terms, through any chat or a model's server", "suggesting:suggest")
    parser.add_argument("env", nargs="?", metavar="ENV", help=ENV_HELP)
    parser.add_argument("--out", type=Path, metavar="FILE", help="with --model: a new file, for --terms")
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings; flags win over it")
    _add_settings(parser, shown := ["instructions", "model", "model_name", "model_timeout", *_MAKING])
    _add_settings(parser, [name for name in FLAT if name not in ("env", *shown)], shown=False)

    def add_for_run(name: str, text: str, command: str, settings: Iterable[str] = ()) -> _Parser:
        parser = add(name, text, command)
        parser.add_argument("run", type=Path, metavar="RUN", help="a run folder, or a checkpoint folder inside one")
        _add_settings(parser, dict.fromkeys([*settings, "debug"]))
        _add_factory(parser)
        return parser

    totals = "--million_timesteps and --n_prefs give new totals"
    add_for_run("resume", f"continue a run; {totals}", "training:resume", RESUME_SETTINGS)
    add_for_run("show_prefs", "browse and correct a run's labels", "browsing:show_prefs", ("host", "port"))
    parser = add("ui", "serve the page for every run in a folder, live or finished", "browsing:ui")
    parser.add_argument("folder", type=Path, nargs="?", default=Path("runs"), metavar="DIR", help="by default runs")
    _add_settings(parser, ["host", "port", "debug"])
    parser = add_for_run(
        "evaluate", "score a run's policy on the true reward", "inspection:evaluate", ["metric", "n_workers"]
    )
    parser.add_argument(
        "--episodes", type=_whole_number(1, 10**7), metavar="N", help="by default the run's eval_episodes"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    _add_playing(parser)

    parser = add("watch", "play an episode beside its predicted reward, or preview an environment", "watching:watch")
    parser.add_argument("run", metavar="RUN|ENV", help="a run folder or a checkpoint; with --random, an id will do")
    parser.add_argument("--video", type=Path, metavar="FILE", dest="video_file", help="an .mp4 or .gif, and no window")
    parser.add_argument("--no_plot", action="store_false", dest="plot", help="one episode's bare frames")
    _add_playing(parser)
    _add_factory(parser)
    _add_settings(parser, [*_MAKING, "segment_length", "debug"])

    for name, what, files in (
        ("export_policy", "the policy as", "FILE.onnx"),
        ("export_reward", "the learned reward as a Python file,", "FILE.py|FILE.onnx"),
    ):
        parser = add_for_run(name, f"write {what} an ONNX model or a SavedModel", f"inspection:{name}")
        parser.add_argument("target", type=Path, metavar=f"{files}|DIR", help="any other name is a SavedModel's folder")

    parser = add_for_run("audit", "say what the labels support, and whether the run can be trusted", "reporting:audit")
    parser.add_argument("--json", action="store_true", help="print one JSON object, and write no page")
    parser = add_for_run("explain", "say what the learned reward pays for", "reporting:explain")
    parser.add_argument("--json", action="store_true", help="print one JSON object, and write no file")

    parser = add_for_run("export_prefs", "write the labels to a file", "exchanging:export_prefs")
    parser.add_argument("file", type=Path, metavar="FILE", help=".csv or .jsonl; .npz adds the segments")
    parser.add_argument("--marks", action="store_true", help="a table of the marks instead. An .npz file has both")
    parser = add_for_run(
        "export_queries", "write queries for labelling elsewhere", "exchanging:export_queries", ["query_size"]
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new folder, for the clips and queries.csv")
    parser.add_argument("--n", type=_whole_number(1, 10_000), default=50, metavar="N", help="queries (default: 50)")
    parser.add_argument("--format", choices=("mp4", "gif"), default="mp4", help="of the clips")
    parser = add_for_run(
        "import_prefs", "read a filled-in sheet, or labels with their segments", "exchanging:import_prefs"
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="the queries.csv of export_queries, or an .npz file")
    parser.add_argument("--labeller", default="imported", metavar="NAME", help="for rows that name none")

    parser = add("benchmark", "run every combination in a file, with controls, and report", "benchmarking:benchmark")
    parser.add_argument("file", type=Path, metavar="FILE", help="a TOML file of envs, seeds and lists of settings")
    parser.add_argument("--out", type=Path, metavar="DIR", help="what is done there already is not done again")
    parser.add_argument("--dry_run", action="store_true", help="only list the runs")
    parser.add_argument(
        "--cores", type=_whole_number(1, 2**16), metavar="N", help="by default all that this command may use"
    )
    parser.add_argument("--shard", metavar="I/N", help="do only the I-th of N parts, beside others in one --out")
    parser.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster")
    _add_settings(parser, ["debug"])
    parser = add("report", "write a benchmark's tables and plots again", "benchmarking:report")
    parser.add_argument("folder", type=Path, metavar="DIR", help="a benchmark's --out")
    _add_settings(parser, ["debug"])
    return root, commands.choices


def _underscored(word: str) -> str:
    found = re.fullmatch(r"--([\w-]+)(=.*)?", word, re.DOTALL)
    return f"--{found[1].replace('-', '_')}{found[2] or ''}" if found else word


def _with_formulas_shielded(words: Sequence[str]) -> Iterator[str]:
    """A formula or an angle may begin with one minus sign. A space keeps argparse from seeing a flag."""
    flag = ""
    for word in words:
        flag = word if word.startswith("--") else flag
        is_value = re.match(r"-[^-]", word) and (flag == "--term" or (flag == "--camera" and "," in word))
        yield f" {word}" if is_value else word


def _add_plugins(parser: _Parser, words: Sequence[str]) -> dict[str, FlatSetting]:
    """Adds the flags of the plug-ins that these words name, or their settings file. Returns all that are then known."""
    first = _Parser(prog=parser.prog, add_help=False)
    first.add_argument("--config", type=Path)
    _add_settings(first, plugins.FLAGS)
    flags = vars(first.parse_known_args(words)[0])
    config = flags.pop("config")
    known = known_settings(plugins.among(layered(flags, config)))
    _add_settings(parser.add_argument_group("Plug-ins"), [name for name in known if name not in FLAT], known=known)
    return known


def parse(argv: Sequence[str]) -> tuple[Command, argparse.Namespace]:
    spelled = list(_with_formulas_shielded([_underscored(word) for word in argv]))
    root, parsers = _build("--help_all" in spelled)
    if not argv or argv[0].startswith("-"):
        if not {"-h", "--help", "--help_all", "--version"} & set(spelled):
            raise UsageError("Give a command first, such as train. rlhp --help lists them.")
        root.parse_args(spelled)
    name = argv[0].replace("-", "_")
    if name not in parsers:
        raise UsageError(f"There is no command {argv[0]!r}. {nearest(name, parsers)}")
    parser, words = parsers[name], spelled[1:]
    known = _add_plugins(parser, words) if "--config" in parser._option_string_actions else FLAT
    flags = [flag.removeprefix("--") for action in parser._actions for flag in action.option_strings]
    for word in words:
        if (found := re.fullmatch(r"--(\w+)(=.*)?", word, re.DOTALL)) and found[1] not in flags:
            fate = fate_of(found[1], CHANGES)
            mend = f": {fate}" if fate else f". {nearest(found[1], flags, '--')}"
            raise UsageError(f"{name} has no flag --{found[1]}{mend}")
    arguments = parser.parse_intermixed_args(words)
    for values in [value for value in vars(arguments).values() if isinstance(value, list)]:
        is_id = values[1:] and re.search(r"-v\d+$", values[-1]) and not Path(values[-1]).exists()
        is_id = is_id or (values[1:] and is_model_file(values[-1]))
        if is_id and getattr(arguments, "env", "") is None:
            arguments.env = values.pop()  # it came last, and was taken for one more value
    if hasattr(arguments, "term"):
        arguments.term = [formula.strip() for formula in arguments.term]
    arguments.argv = ["rlhp", *argv]
    parsed = vars(arguments)
    arguments.given = layered({n: parsed[_dest(n)] for n in known if _dest(n) in parsed}, parsed.get("config"))
    if validate(arguments.given).run.debug:
        machine.be_verbose()
    arguments.started = time.monotonic()
    return pkgutil.resolve_name(f"rlhp.cli.{arguments.command}"), arguments
