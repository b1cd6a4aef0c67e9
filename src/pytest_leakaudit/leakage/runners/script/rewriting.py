"""Compile the user's code so that we see what no hook can reach: operators, and its own loaders."""

import ast
import builtins
from collections.abc import Callable, Collection
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from ....core.user_code import is_user_file

# A builtin of the run, which another process or a compiler such as Numba does not know.
OPERATE = "_leakaudit_operate"
# By their names in `operator`. Scores and thresholds are written with these.
_OPERATORS = {ast.Sub: "sub", ast.Eq: "eq", ast.NotEq: "ne"}
_OPERATORS |= {ast.Gt: "gt", ast.GtE: "ge", ast.Lt: "lt", ast.LtE: "le"}


class Rewriter(ast.NodeTransformer):
    """Turns `a > b` into `operate("gt", a, b, number)` on some `lines`, or on all.

    The number tells the operators apart. Functions named in `loaders` get the decorator `loader`.
    """

    def __init__(self, lines: set[int] | None, loaders: Collection[str]) -> None:
        self._lines, self._loaders, self._number = lines, loaders, 0
        self.defined: set[str] = set()  # the loaders that the script itself has

    def install(self, operate: Callable[..., Any], loader: Callable[..., Any]) -> None:
        """Also for the user's modules, which are then never taken from their cached bytecode."""
        vars(builtins).update({OPERATE: operate, "_leakaudit_loader": loader})
        usual = SourceFileLoader.get_code

        def get_code(module: SourceFileLoader, name: str) -> CodeType | None:
            if self._lines == set() or not is_user_file(module.path):
                return usual(module, name)
            return self._compile(ast.parse(module.get_data(module.path), module.path), module.path)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]

    def compile_script(self, source: str | bytes, file: str, mode: str, flags: int = 0) -> CodeType:
        pending: list[ast.AST] = [tree := ast.parse(source, file, mode)]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                if node.name in self._loaders:
                    self.defined.add(node.name)
                    decorator = ast.Name("_leakaudit_loader", ast.Load())
                    ast.copy_location(decorator, (*node.decorator_list, node)[0])
                    node.decorator_list.insert(0, decorator)
            elif not isinstance(node, ast.ClassDef | ast.expr):
                pending += ast.iter_child_nodes(node)
        return self._compile(tree, file, flags)

    def _compile(self, tree: Any, file: str, flags: int = 0) -> CodeType:
        if self._lines != set():
            # A condition is about single values, and most of the operators that a tight loop runs.
            self._conditions = {getattr(node, "test", None) for node in ast.walk(tree)}
            self.visit(tree)
        code: CodeType = compile(ast.fix_missing_locations(tree), file, "exec", flags)
        return code

    def visit_Compare(self, node: Any) -> Any:
        self.generic_visit(node)
        is_sum = isinstance(node, ast.BinOp)
        signs, right = ([node.op], node.right) if is_sum else (node.ops, node.comparators[0])
        name, is_offset = _OPERATORS.get(type(signs[0])), is_sum and isinstance(right, ast.Constant)
        is_wanted = self._lines is None or node.lineno in self._lines
        if not (name and is_wanted) or signs[1:] or is_offset or node in self._conditions:
            return node
        self._number += 1
        given = [ast.Constant(name), node.left, right, ast.Constant(self._number)]
        return ast.copy_location(ast.Call(ast.Name(OPERATE, ast.Load()), given, []), node)

    visit_BinOp = visit_Compare
