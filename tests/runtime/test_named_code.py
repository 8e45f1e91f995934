"""The profiler and the watch for hangs know code by its name, so a rename would blind them in silence."""

import ast
import importlib.util
from pathlib import Path

import pytest

from rlhp.runtime import hangs, profiling

_NAMED = [(module, function) for module, function, _ in profiling._PARTS]
_NAMED += [(module.removesuffix("."), None) for module in (*hangs._CALLERS, hangs._HELPER)]


@pytest.mark.parametrize(("module", "function"), _NAMED)
def test_it_exists(module, function):
    found = importlib.util.find_spec(module)
    assert found is not None
    tree = ast.parse(Path(found.origin).read_bytes())
    assert function is None or function in {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
