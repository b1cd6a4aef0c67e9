"""The source of the user's functions, beside what of it ran in the first call and later."""

import ast
import linecache
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from .name_flow import Function, inner_statements, parameters, scope_locals

# For each function, the offsets of the instructions that ran. Lines would not do: `if a: b` is one.
Coverage = dict[CodeType, set[int]]
Code = Sequence[ast.stmt | ast.expr]


class Choice(NamedTuple):
    """After a `test`, later calls passed over the `unused` code, all or part of these `lines`."""

    test: Code
    unused: Code
    lines: Code


class RanFunction:
    """`running` is the part of it that later calls ran."""

    def __init__(self, node: Function, code: CodeType, coverage: Sequence[Coverage]) -> None:
        self.node, self.code = node, code
        scope_locals(node, set(code.co_varnames) - {"self", *parameters(node)}, code.co_name)
        places = [(line or 0, column or 0) for line, _, column, _ in code.co_positions()]
        self._first, self._later = (
            sorted({places[offset // 2] for call in calls for offset in call.get(code, ())})
            for calls in (coverage[:1], coverage[1:])
        )
        parts = (part for part in ast.walk(node) if isinstance(part, ast.stmt | ast.expr))
        self.running = [part for part in parts if _covers(self._later, part)]

    def ran_first_only(self, code: Code) -> bool:
        return any(_covers(self._first, node) for node in self._skipped(code))

    def choices(self) -> Iterator[Choice]:
        for line in self.running:
            if isinstance(line, ast.FunctionDef) or not isinstance(line, ast.stmt | ast.Lambda):
                continue
            if not (inner := inner_statements(line)):
                yield from self._choices_within(line)
                continue
            ran = [part for part in inner if _covers(self._later, part)]
            if any(isinstance(part, ast.Return) for part in ran):
                inner += [part for part in inner_statements(self.node) if part.lineno > line.lineno]
            unused = self._skipped(inner)
            yield Choice([line.test] if hasattr(line, "test") else ran, unused, unused)

    def _choices_within(self, line: ast.stmt | ast.expr) -> Iterator[Choice]:
        for node in ast.walk(line):
            match node:
                case ast.IfExp(test, body, orelse):
                    yield Choice([test], self._skipped([body, orelse]), [line])
                case ast.BoolOp(values=[test, *others]):
                    yield Choice([test], self._skipped(others), [line])
                case ast.Call(ast.Attribute(cache, "setdefault"), [key, default]):
                    yield Choice([cache, key], [default], [node])

    def _skipped(self, code: Code) -> Code:
        return [node for node in code if not _covers(self._later, node)]


def _covers(positions: list[tuple[int, int]], node: ast.stmt | ast.expr) -> bool:
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    return bisect_left(positions, start) < bisect_left(positions, end)


def ran_functions(code: CodeType, coverage: Sequence[Coverage]) -> list[RanFunction]:
    """One, unless several lambdas share a line; none if the code has no source."""
    return [
        RanFunction(node, code, coverage)
        for node in _functions_in("".join(linecache.getlines(code.co_filename)))
        if getattr(node, "name", "<lambda>") == code.co_name
        and [*getattr(node, "decorator_list", ()), node][0].lineno == code.co_firstlineno
    ]


@lru_cache(maxsize=32)
def _functions_in(source: str) -> list[Function]:
    try:
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, Function)]
    except SyntaxError:  # a file that has changed since it was imported
        return []
