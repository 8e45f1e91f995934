"""From text to a formula. Python's parser reads the text, and only a few of its kinds of node are allowed."""

import ast
import difflib
import math
import warnings
from collections.abc import Mapping
from functools import reduce

from rlhp.core.errors import UsageError
from rlhp.terms.formula import ENDED, FUNCTIONS, Formula, call, number

MOST_CHARACTERS, MOST_DEPTH = 2000, 60
_STORED_DEPTH = 2 * MOST_DEPTH  # rlhp builds larger formulas around a person's
_MOST_REPEATED = 200  # parts. Else nested chains of comparisons would double in size with each level
_LONGEST_COMPARED = 60  # characters of an unknown name
_TYPESET = str.maketrans({"−": "-", "–": "-", "×": "*", "≤": "<=", "≥": ">="})
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}


class FormulaError(UsageError):
    """It says what is wrong, and where."""


def parse(text: str, signals: Mapping[str, Formula]) -> Formula:
    """What a person or a model wrote. signals: by every name that they may go by."""
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(f"A formula may have {MOST_CHARACTERS:,} characters, and this one has {len(text):,}.")
    return _Reader(" ".join(text.translate(_TYPESET).split()), signals).formula(MOST_DEPTH)


def parse_stored(text: str) -> Formula:
    """What `Formula.text` wrote, with every signal by its place."""
    return _Reader(text, None).formula(_STORED_DEPTH)


class _Reader:
    def __init__(self, text: str, signals: Mapping[str, Formula] | None) -> None:
        self._text, self._signals = text, signals
        self._bytes = text.encode(errors="replace")

    def formula(self, depth: int) -> Formula:
        if "#" in self._text:  # Python would drop all that follows, though that may have been on further lines
            raise self._error("a formula has no comments. Give the term a name", self._text.index("#"))
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self._text, mode="eval")
        except SyntaxError as error:
            raise self._error(error.msg, max(min(error.offset or len(self._text), len(self._text)) - 1, 0)) from None
        except (ValueError, RecursionError, MemoryError):
            raise self._error("this is not a formula", 0) from None
        return self._read(tree.body, depth)

    def _error(self, cause: str, place: int | ast.expr) -> FormulaError:
        if not isinstance(place, int):  # a node's place is in bytes
            place = len(self._bytes[: place.col_offset].decode())
        return FormulaError(
            f"In {self._text!r}, at character {place + 1}: {cause.rstrip('.')}" + "." * (cause[-1] != "?")
        )

    def _read(self, node: ast.expr, depth: int) -> Formula:
        if not depth:
            raise self._error(f"a formula may be {MOST_DEPTH} operations deep. Make several terms of it", node)

        def read(inner: ast.expr) -> Formula:
            return self._read(inner, depth - 1)

        match node:
            case ast.Constant(int() | float() as value):
                if abs(value) >= 1e300 or math.isnan(value):
                    raise self._error("this number is too large", node)
                return number(value)
            case ast.Name() | ast.Attribute() | ast.Subscript():
                return self._signal(node)
            case ast.UnaryOp(ast.UAdd(), operand):
                return read(operand)
            case ast.UnaryOp(ast.USub(), operand):
                inner = read(operand)
                return number(-inner.value) if inner.op == "number" else call("negative", inner)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return call(_OPERATORS[type(op)], read(left), read(right))
            case ast.Compare(left, ops, others) if all(type(op) in _COMPARISONS for op in ops) and len(ops) <= 2:
                sides = [read(side) for side in (left, *others)]
                if len(ops) > 1 and self._signals is not None and sides[1].size > _MOST_REPEATED:
                    raise self._error("what lies between two comparisons counts twice, and this is too long", others[0])
                return reduce(Formula.__mul__, map(call, (_COMPARISONS[type(op)] for op in ops), sides, sides[1:]))
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(node, name, [read(argument) for argument in arguments])
        raise self._error("a formula has only numbers, signals, + - * / **, comparisons and functions", node)

    def _call(self, node: ast.expr, name: str, arguments: list[Formula]) -> Formula:
        if name not in FUNCTIONS:
            raise self._error(f"there is no function {name}. There are {', '.join(FUNCTIONS)}", node)
        if (count := FUNCTIONS[name]) != len(arguments) and (count or len(arguments) < 2):
            raise self._error(f"{name} takes {count or 'two or more'} argument{'s' * (count != 1)}", node)
        if name in ("smooth", "swing") and not (arguments[1].op == "number" and arguments[1].value > 0):
            raise self._error(f"{name} takes a number of seconds, above 0, as its second argument", node)
        return call(name, *arguments)

    def _signal(self, node: ast.expr) -> Formula:
        match node:
            case ast.Subscript(ast.Name("obs" | "action" as source), ast.Constant(int(place))) if self._signals is None:
                return Formula(source, value=place)
        # As it is written: the node's own names have been normalised, which changes some letters.
        name = self._bytes[node.col_offset : node.end_col_offset].decode().replace(" ", "")
        if name.startswith("info.") and all(key.isidentifier() for key in name.split(".")):
            return Formula("info", value=name.removeprefix("info."))
        known = {"ended": ENDED, **(self._signals or {})}
        if name not in known:
            nearest = difflib.get_close_matches(name.lower()[:_LONGEST_COMPARED], known, 1, cutoff=0)[0]
            raise self._error(f"there is no signal {name}. Did you mean {nearest}?", node)
        return known[name]
