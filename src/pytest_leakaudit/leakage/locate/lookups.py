"""Look up expressions such as `self.means` or `y[train]` without running the user's code.

Attributes and NumPy's subscripts raise no trace event, yet `y[train]` owes nothing to the rest
of `y`.
"""

import ast
import inspect
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Number
from types import MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from ...core.tables import Array, is_tensor

Variables = Mapping[str, Any]

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
}
_BUILTINS: dict[str, Callable[..., Any]] = {"len": len, "min": min, "max": max}
_PLAIN = (np.ndarray, list, tuple, dict, slice, str, type(None))


def variable_in(node: ast.expr, variables: Variables) -> tuple[str, Any] | None:
    """The text and value of the longest start of a chain that takes only stored attributes."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        attributes = [node.attr, *attributes] if isinstance(node, ast.Attribute) else []
        node = node.value
    if not isinstance(node, ast.Name) or node.id not in variables:
        return None
    text, value = node.id, variables[node.id]
    with suppress(LookupError, AttributeError):
        for name in attributes:
            text, value = f"{text}.{name}", _attribute(value, name)
    return text, value


def subscript_in(node: ast.expr, variables: Variables) -> tuple[Any, Any, ast.Subscript] | None:
    """The value, index and syntax of the longest start of a chain that is a safe subscript."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Subscript):
            with suppress(Exception):
                return _evaluate(node, variables), _evaluate(node.slice, variables), node
        node = node.value
    return None


def rows_taken(index: Any) -> Array | slice | None:
    """The slice, mask or positions by which an index takes rows."""
    rows = index[0] if isinstance(index, tuple) and index else index
    if isinstance(rows, np.ndarray) and rows.ndim == 1 and rows.dtype.kind in "biu":
        return rows.astype(bool if rows.dtype == bool else np.int32)
    return rows if isinstance(rows, slice) else None


def _evaluate(node: ast.expr | None, variables: Variables) -> Any:
    def value(inner: ast.expr | None) -> Any:
        found = _evaluate(inner, variables)
        # The operators of any other type may be the user's code.
        if type(found) in _PLAIN or isinstance(found, Number) or is_tensor(found):
            return found
        raise LookupError

    match node:
        case None:
            return None
        case ast.Name():
            return variables[node.id]
        case ast.Constant():
            return node.value
        case ast.Slice():
            return slice(value(node.lower), value(node.upper), value(node.step))
        case ast.Tuple():
            return tuple(map(value, node.elts))
        case ast.List():
            return list(map(value, node.elts))
        case ast.BinOp():
            return _OPERATORS[type(node.op)](value(node.left), value(node.right))
        case ast.UnaryOp():
            return _OPERATORS[type(node.op)](value(node.operand))
        case ast.Attribute():
            return _attribute(_evaluate(node.value, variables), node.attr)
        case ast.Subscript():
            return value(node.value)[value(node.slice)]
        case ast.Call(func=ast.Name(id=name), keywords=[]) if name not in variables:
            return _BUILTINS[name](*map(value, node.args))
    raise LookupError


def _attribute(owner: Any, name: str) -> Any:
    if isinstance(owner, ModuleType):
        return vars(owner)[name]
    found = inspect.getattr_static(owner, name)
    if isinstance(found, MemberDescriptorType):
        return found.__get__(owner)
    if hasattr(type(found), "__get__"):  # A method or a property may read all of its owner.
        raise LookupError
    return found
