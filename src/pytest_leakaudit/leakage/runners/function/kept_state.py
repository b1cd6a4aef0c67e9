"""Find code that reads the data in one call only, and keeps the result for later calls.

Such state saw the true held-out rows, and no probe can reach it: a selector that is fitted if not
yet fitted, a file that is loaded if it exists, a cache keyed on the features alone.
"""

import ast
import dis
import inspect
import linecache
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from types import CodeType, ModuleType
from typing import NamedTuple

from .name_flow import (
    derived_names,
    files_shared,
    names_read,
    objects_read,
    outer_writes,
    scope_locals,
    scoped,
)
from .observing import Coverage
from .outer_names import Variable

_FILE_CHECKS = {"exists", "isfile", "is_file"}

Code = Sequence[ast.stmt | ast.expr]


class _Instruction(NamedTuple):
    position: tuple[int, int]
    code: CodeType
    loads: frozenset[object]
    ran_first: bool
    ran_later: bool


def stale_lines(
    coverage: Sequence[Coverage],
    inputs: Collection[str],
    keys: Collection[str],
    variables: Sequence[Variable],
) -> list[tuple[str, int]]:
    """The lines that read `inputs`, or values made from them, and that later calls passed over.

    Either they ran in the first call, or they fill the very one of the outer `variables` whose
    presence skips them. A cache may be keyed on the inputs, or on `keys`.
    """
    first, later = coverage[0], set().union(*coverage[1:])
    steps = [step for code in {code for code, _ in first} for step in _steps(code, first, later)]
    # One that ran in no call was cached before the audit, and counts as run in the first.
    loaded, ran = set().union(*(s.loads for s in steps if s.ran_later)), {code for code, _ in later}
    for code in (_cached_once(variable.value) for variable in variables if variable.name in loaded):
        if code is not None and code not in ran:
            steps += [step._replace(ran_first=True) for step in _steps(code, set(), set())]
    if all(step.ran_later and "setdefault" not in step.loads for step in steps if step.loads):
        return []
    paths = {step.code.co_filename for step in steps}
    functions = [function for path in paths for function in _parsed(path, steps)]
    tainted = derived_names(inputs, [node for f in functions for node in ast.walk(f.node)])
    running = [node for function in functions for node in function.running]
    keyed, in_use = derived_names([*inputs, *keys], running), objects_read(running)
    state = {v.name for v in variables if not isinstance(v.value, ModuleType | None)}
    stale = [step for step in steps if step.ran_first and not step.ran_later]
    stale += [step for function in functions for step in function.cache_fills(keyed, state, in_use)]
    return sorted({(s.code.co_filename, s.position[0]) for s in stale if s.loads & tainted})


def _cached_once(value: object) -> CodeType | None:
    """The code behind a cache of `functools` that has no argument to be keyed on."""
    if isinstance(value, cached_property):
        return getattr(value.func, "__code__", None)
    function = inspect.getattr_static(value, "__wrapped__", None)
    code = getattr(function, "__code__", None) if hasattr(type(value), "cache_clear") else None
    return code if code and code.co_varnames[: code.co_argcount] in ((), ("self",)) else None


def _steps(code: CodeType, first: Coverage, later: Coverage) -> Iterator[_Instruction]:
    for instruction in dis.get_instructions(code):
        where, name, key = instruction.positions, instruction.argval, (code, instruction.offset)
        if where is not None and where.lineno is not None:
            loads = instruction.opname.startswith("LOAD") and "CONST" not in instruction.opname
            names = [] if not loads else name if isinstance(name, tuple) else [name]
            if "FAST" in instruction.opname:
                names = [scoped(one, code) for one in names]
            position = where.lineno, where.col_offset or 0
            yield _Instruction(position, code, frozenset(names), key in first, key in later)


def _parsed(path: str, steps: list[_Instruction]) -> Iterator["_Function"]:
    """The functions of a file that ran."""
    try:
        tree = ast.parse("".join(linecache.getlines(path)))
    except SyntaxError:  # a file that has changed since
        return
    in_file = sorted((s for s in steps if s.code.co_filename == path), key=lambda s: s.position)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            name = getattr(node, "name", "<lambda>")
            if own := [step for step in _within([node], in_file) if step.code.co_name == name]:
                scope_locals(node, own[0].code)
                yield _Function(node, tree, own)


def _within(code: Code, steps: list[_Instruction]) -> Iterator[_Instruction]:
    for node in code:
        ends = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
        start, stop = (bisect_left(steps, end, key=lambda step: step.position) for end in ends)
        yield from steps[start:stop]


class _Function:
    """A function's source beside its instructions. `running` is the part that later calls ran."""

    def __init__(
        self, node: ast.FunctionDef | ast.Lambda, file: ast.Module, steps: list[_Instruction]
    ) -> None:
        self.node, self.file, self.steps = node, file, steps
        parts = (p for p in ast.walk(node) if isinstance(p, ast.stmt | ast.Call | ast.Lambda))
        self.running = [part for part in parts if not self._skipped([part])]

    def cache_fills(
        self, keyed: set[str], state: set[str], in_use: set[str]
    ) -> Iterator[_Instruction]:
        """The code that went unused because what it would have stored was there already."""
        for test, unused, stores in self._choices():
            if not unused:
                continue
            filled = state & outer_writes(stores, self.node, self.file, in_use)
            tested = names_read(*test)
            is_there = tested & derived_names(filled | _FILE_CHECKS, self.running)
            if (is_there or files_shared(test, unused)) and not tested & (keyed - filled):
                yield from _within(unused, self.steps)

    def _choices(self) -> Iterator[tuple[Code, Code, Code]]:
        """For each choice that was made: its test, the code not chosen, and what that stores by."""
        for node in self.running:
            match node:
                case ast.If(test, body, orelse):
                    unused = self._skipped([*body, *orelse, *self._after_return(node)])
                    yield [test], unused, unused
                case ast.Try(body, handlers):
                    handling = [line for handler in handlers for line in handler.body]
                    unused = self._skipped([*handling, *self._after_return(node)])
                    yield body, unused, unused
                case ast.Assign(value=ast.IfExp(test, body, orelse)):
                    yield [test], self._skipped([body, orelse]), [node]
                case ast.Assign(value=ast.BoolOp(values=[test, *others])):
                    yield [test], self._skipped(others), [node]
                case ast.Call(ast.Attribute(cache, "setdefault"), [key, default]):
                    yield [cache, key], [default], [ast.Expr(node)]

    def _after_return(self, branch: ast.If | ast.Try) -> Code:
        returns = isinstance(branch.body[-1], ast.Return) and not self._skipped(branch.body[-1:])
        body = self.node.body if returns and isinstance(self.node, ast.FunctionDef) else []
        return [line for line in body if line.lineno > branch.lineno]

    def _skipped(self, code: Code) -> Code:
        return [n for n in code if not any(step.ran_later for step in _within([n], self.steps))]
