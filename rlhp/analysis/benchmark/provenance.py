"""All that decides a run's result besides its settings: rlhp's source, the user's code and files, and libraries."""

import contextlib
import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from importlib import metadata
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from rlhp.analysis.benchmark.references import module_in, references, specs_along
from rlhp.core.imports import users_module
from rlhp.core.model_files import is_model_file
from rlhp.runs.setup import plugins
from rlhp.storage.run_folder import POLICY_CHECKPOINTS, REWARD_CHECKPOINTS

# A digest or a version, by a name that a person can be told.
Fingerprints = dict[str, str]

_PACKAGE = Path(__file__).parents[2]
_SOURCE_SUFFIXES = (".py", ".toml", ".sql")
# Those that compute, simulate or draw. Any environment may use Gymnasium's simulators without importing them.
_LIBRARIES = ("tensorflow", "jax", "numpy", "scipy", "pillow", "gymnasium", "ale-py", "mujoco", "box2d", "pygame-ce")
_NAMING_CODE = ("env", "entry_point", "teacher", "start_policy", *plugins.FLAGS)
# Looking at a run adds reports and clips to its folder, so only the part that is loaded counts.
_LOADED_PARTS = {
    "load_prefs_dir": "preferences.db",
    "load_policy_ckpt_dir": POLICY_CHECKPOINTS,
    "load_reward_predictor_ckpt_dir": REWARD_CHECKPOINTS,
}
_MODULE = "the module "


def local_modules(fingerprints: Fingerprints) -> list[str]:
    """The user's own, which are no part of an installed library."""
    return [name.removeprefix(_MODULE) for name in fingerprints if name.startswith(_MODULE)]


class Provenance:
    """Reads each file once, so one of these gives the files as they were when it first met them."""

    def __init__(self) -> None:
        self._content, self._code = cache(_content), cache(self._of_modules)

    def of(self, settings: Mapping[str, Any], env_modules: Iterable[str]) -> Fingerprints:
        """env_modules: those that its environment's registration leads to."""
        wrappers = [wrapper.partition("=") for wrapper in settings.get("wrapper") or ()]
        in_json = filter(None, [settings.get("reset_options"), *(arguments for _, _, arguments in wrappers)])
        arguments = list(_texts([settings.get("env_kwargs"), *map(json.loads, in_json)]))
        files = {f"the file {text}": Path(text) for text in arguments if _is_data(text)}
        if is_model_file(env := str(settings.get("env"))):
            files[f"the file {env}"] = Path(env)
        for name, part in _LOADED_PARTS.items():
            for path in map(Path, _texts(settings.get(name))):
                files[f"{name} {path}"] = path / part if (path / part).exists() else path
        for name in ("dataset", "demonstrations"):
            files |= {f"the data set {text}": _data_set(text) for text in _texts(settings.get(name))}
        code = [*map(settings.get, _NAMING_CODE), *(name for name, _, _ in wrappers), *arguments]
        modules = frozenset([*filter(None, map(module_in, code)), *env_modules])
        return self._common | self._code(modules) | {name: self._content(path) for name, path in files.items()}

    def changed_code(self, then: Fingerprints) -> list[str]:
        """Which of rlhp and the user's modules are not as `then`."""
        now = {"rlhp": own_source()}
        for name in local_modules(then):
            specs = list(specs_along(name))
            now[_MODULE + name] = self._content(Path(str(specs[-1].origin))) if specs else ""
        return [name for name in now if now[name] != then[name]]

    @cached_property
    def _common(self) -> Fingerprints:
        python = f"{sys.version_info.major}.{sys.version_info.minor}"
        return {"rlhp": own_source(), "Python": python} | _versions(_LIBRARIES, with_requirements=False)

    def _of_modules(self, names: frozenset[str]) -> Fingerprints:
        """Follows imports through the user's own modules, as far as the installed libraries."""
        users_module("rlhp")  # puts the current folder on the path
        found: Fingerprints = {}
        libraries, waiting = set[str](), list(names)
        while waiting:
            specs = list(specs_along(waiting.pop()))
            if not specs or specs[0].name == "rlhp" or specs[0].name in sys.stdlib_module_names:
                continue
            if installed := _installed_by(specs[-1]):
                libraries.update(installed)
                continue
            for spec in (spec for spec in specs if spec.has_location and _MODULE + spec.name not in found):
                path = Path(str(spec.origin))
                refers = references(path, spec.parent or "")
                waiting += refers.modules
                found[_MODULE + spec.name] = self._content(path)
                for text in refers.texts:
                    if named := [each for each in (path.parent / text, Path(text)) if _is_file(each)]:
                        found[f"the file {text} of {spec.name}"] = "".join(dict.fromkeys(map(self._content, named)))
        return found | _versions(libraries - set(_LIBRARIES), with_requirements=True)


def own_source() -> str:
    return _digest(_PACKAGE, (path for path in _PACKAGE.rglob("*") if path.suffix in _SOURCE_SUFFIXES))


@cache
def _distributions(search_path: tuple[str, ...]) -> Mapping[str, list[str]]:
    """By top-level module. It takes half a second, so it is kept for each search path."""
    return metadata.packages_distributions()


def _installed_by(spec: ModuleSpec) -> list[str]:
    """The distributions that put it where it is. An editable install's code lies elsewhere, and has none."""
    place = Path(spec.origin or next(iter(spec.submodule_search_locations or [""])))
    return [
        name
        for name in _distributions(tuple(sys.path)).get(spec.name.partition(".")[0], ())
        if (found := metadata.distribution(name)).read_text("PKG-INFO") is None  # which a source folder has
        and place.is_relative_to(str(found.locate_file("")))
    ]


def _versions(names: Iterable[str], with_requirements: bool) -> Fingerprints:
    """Of those that are installed. One that came from a folder or a URL may change and keep its version."""
    found: Fingerprints = {}
    waiting = list(names)
    while waiting:
        name = re.sub(r"[-_.]+", "-", waiting.pop()).lower()
        if name in found or name == "rlhp":
            continue
        with contextlib.suppress(metadata.PackageNotFoundError):
            library = metadata.distribution(name)
            found[name] = library.version
            if library.read_text("direct_url.json"):
                own = (
                    path
                    for path in library.files or ()
                    if path.hash and not re.match(r"\.\.|.*\.dist-info/", str(path))
                )
                found[name] += "+" + _digest(
                    Path(str(library.locate_file(""))), map(Path, (path.locate() for path in own))
                )
            if with_requirements and name not in _LIBRARIES:
                waiting += [re.split(r"[^\w.-]", line)[0] for line in library.requires or () if "extra ==" not in line]
    return found


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113, since Path's raises for text that can be no path


def _is_data(text: str) -> bool:
    """A folder that holds the current one says where to work, not what to read."""
    is_folder = os.path.isdir(text) and not Path.cwd().is_relative_to(Path(text).resolve())  # noqa: PTH112
    return is_folder or _is_file(Path(text))


def _data_set(name: str) -> Path:
    if Path(name).is_absolute():
        return Path(name)
    with contextlib.suppress(ImportError):  # its runs say what to install
        from minari.storage import get_dataset_path

        return Path(get_dataset_path(name))
    return Path(name)


def _content(path: Path) -> str:
    """Of a file or a folder, wherever it lies."""
    return _digest(path, [path] if _is_file(path) else (p for p in path.rglob("*") if "__pycache__" not in p.parts))


def _digest(root: Path, paths: Iterable[Path]) -> str:
    whole = hashlib.sha256()
    for path in sorted(filter(_is_file, paths)):
        with contextlib.suppress(OSError), path.open("rb") as file:  # what cannot be read decides no result
            whole.update(os.fsencode(path.relative_to(root).as_posix()) + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:16]
