"""Put outer variables back as they were before their first use, for the length of some calls."""

import ast
import copy
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from ....core.tables import is_table, take_rows
from .name_flow import name_of
from .outer_names import Variable

CONTAINERS = (dict, list, set, deque)
# About so many items leave a large cache, as each must be computed again.
_MOST_FORGOTTEN = 100


class Emptier:
    """The way that source `nodes` ask about a name tells what it was at first."""

    def __init__(self, nodes: Iterable[ast.AST]) -> None:
        self._absent, self._none = set[object](), set[object]()
        self._fields, self._assigned = set[object](), set[object]()
        for node in nodes:
            match node:
                case (
                    ast.Call(ast.Name("hasattr" | "getattr"), [_, ast.Constant(name), *_])
                    | ast.Call(ast.Attribute(attr="get" | "setdefault"), [ast.Constant(name), *_])
                    | ast.Compare(ast.Constant(name), [ast.In() | ast.NotIn()])
                ):
                    self._absent.add(name)
                case ast.Compare(ast.Subscript(slice=ast.Constant(name)), _, [ast.Constant(None)]):
                    self._none.add(name)
                case ast.Compare(ast.Name() | ast.Attribute() as left, _, [ast.Constant(None)]):
                    self._none.add(name_of(left))
                case ast.Subscript(_, ast.Constant(name), context):
                    (self._assigned if isinstance(context, ast.Store) else self._fields).add(name)

    @contextmanager
    def emptied(self, variables: Iterable[Variable]) -> Iterator[None]:
        with ExitStack() as stack:
            for variable in variables:
                stack.enter_context(self._emptied(variable))
            yield

    def _emptied(self, variable: Variable) -> AbstractContextManager[None]:
        name, owner = variable.name, variable.owner
        if name not in self._absent or not isinstance(owner, dict):
            return variable.bound_to(self._blank(name, variable.value))
        assign = lambda v: owner.pop(name, None) if v is owner else variable.assign(v)  # noqa: E731
        return replace(variable, assign=assign).bound_to(owner)

    def _blank(self, name: object, value: Any) -> Any:
        match value:
            case _ if name in self._none:
                return None
            case Number():
                return 0
            case np.ndarray():
                return np.zeros_like(value)
            case BaseEstimator():
                with suppress(Exception):  # the user's own may break the rules for parameters
                    return clone(value)
            case dict():
                return self._thinned(copy.copy(value))
            case list() | set() | deque():
                (value := copy.copy(value)).clear()
                return value
        return take_rows(value, np.arange(0)) if is_table(value) else None

    def _thinned(self, value: dict[Any, Any]) -> dict[Any, Any]:
        """The keys that the source spells out are fields, which stay."""
        for key in list(value)[:: len(value) // _MOST_FORGOTTEN + 1]:
            if key in self._absent or key not in self._fields:
                del value[key]
            elif key in self._assigned or isinstance(value[key], CONTAINERS):
                value[key] = self._blank(key, value[key])
        return value
