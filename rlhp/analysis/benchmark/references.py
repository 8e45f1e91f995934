"""What a module refers to, read from its source. Nothing is run, so an import inside a function counts too."""

import ast
import contextlib
import importlib.machinery
import importlib.util
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path

_IMPORTERS = ("import_module", "__import__")


@dataclass(frozen=True)
class References:
    """modules: dotted names that it may import. texts: its string constants, any of which may name a file."""

    modules: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)


def module_in(text: object) -> str | None:
    """Of `module:name`, as an entry point or a setting gives it."""
    found = re.fullmatch(r"(\w[\w.]*):[\w./-]+", text) if isinstance(text, str) else None
    return found[1] if found else None


def specs_along(name: str) -> Iterator[ModuleSpec]:
    """The packages that importing `name` runs, and the module itself, as far as they exist."""
    top, *parts = name.split(".")
    spec = None
    with contextlib.suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(top)
    while spec:
        yield spec
        if not (parts and spec.submodule_search_locations):
            return
        # By its last part alone, since a namespace package would look for its parent among the imported modules.
        places, part = list(spec.submodule_search_locations), parts.pop(0)
        if not (inner := importlib.machinery.PathFinder.find_spec(part, places)):
            return
        spec = ModuleSpec(f"{spec.name}.{part}", inner.loader, origin=inner.origin)
        spec.has_location = inner.has_location
        if inner.submodule_search_locations is not None:
            spec.submodule_search_locations = [str(Path(place, part)) for place in places]


def references(path: Path, package: str) -> References:
    """package: where its relative imports start."""
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):  # a compiled module, or a broken one that is never imported
        return References()
    found, written = References(), set()
    for node in nodes:
        if isinstance(node, ast.Import):
            found.modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                found.modules.update(f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            found.texts.add(node.value)
        elif isinstance(node, ast.Call):
            called = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
            given = [*node.args, *(keyword.value for keyword in node.keywords)]
            texts = [each.value for each in given if isinstance(each, ast.Constant) and isinstance(each.value, str)]
            if called in _IMPORTERS:
                found.modules.update(package + text if text.startswith(".") else text for text in texts[:1])
            elif called == "open" and texts[1:] and re.fullmatch(r"[wax][bt+]*", texts[1]):
                written.add(texts[0])
    return References(found.modules | set(filter(None, map(module_in, found.texts))), found.texts - written)
