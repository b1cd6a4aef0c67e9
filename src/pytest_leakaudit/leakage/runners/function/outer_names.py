"""The variables that a function can reach without its arguments: globals, closures, attributes."""

import copy
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from ....core.tables import is_table
from ....core.user_code import is_user_file

# A container of settings or data sets is small; a larger one is itself data.
_MOST_KEYS, _MOST_ITEMS = 100, 20


@dataclass(frozen=True, eq=False)
class Variable:
    """`owner` is the object that stores it."""

    name: str
    owner: object
    value: Any
    assign: Callable[[Any], object]

    @property
    def code(self) -> CodeType | None:
        """That of the user's function which it holds, behind any decorator."""
        value = self.value.func if isinstance(self.value, cached_property) else self.value
        value = inspect.getattr_static(value, "__wrapped__", value)
        is_users = isinstance(value, FunctionType) and is_user_file(value.__code__.co_filename)
        return value.__code__ if is_users else None

    @property
    def is_cache(self) -> bool:
        """Whether it holds a function that `functools` or joblib has given a cache."""
        methods = ("cache_clear", "check_call_in_cache")
        kind = type(self.value)
        return kind is cached_property or any(hasattr(kind, method) for method in methods)

    @contextmanager
    def bound_to(self, value: Any) -> Iterator[None]:
        self.assign(value)
        try:
            yield
        finally:
            with suppress(IndexError):  # the call has emptied the list that held it
                self.assign(self.value)


def outer_variables(fn: Any, *, defaults: bool = True) -> list[Variable]:
    """Those that `fn` names, and those of the user's own functions and objects among them."""
    variables: dict[tuple[int, str], Variable] = {}
    queue, seen = [fn], set()
    for value in queue:
        if id(value) in seen:
            continue
        seen.add(id(value))
        queue += _callables_in(value)
        for variable in _with_parts(_variables_of(value, value is fn, defaults)):
            variables.setdefault((id(variable.owner), variable.name), variable)
            queue.append(variable.value)
    return list(variables.values())


def _callables_in(value: Any) -> list[Any]:
    match value:
        case MethodType():
            return [value.__func__, value.__self__]
        case partial() | cached_property():
            return [value.func]
        case property():
            return [value.fget]
        case staticmethod() | classmethod():
            return [value.__func__]
    classes = (value if isinstance(value, type) else type(value)).__mro__
    return [inspect.getattr_static(value, "__wrapped__", None), *filter(_is_users, classes)]


def _variables_of(value: Any, is_audited: bool, defaults: bool) -> Iterator[Variable]:
    if isinstance(value, FunctionType):
        if is_audited or is_user_file(value.__code__.co_filename):
            yield from _variables_of_function(value)
            yield from _defaults_of(value) if defaults else ()
    elif isinstance(value, partial):
        yield from _items(value.keywords)
        yield Variable("args", value, value.args, partial(_set_arguments, value))
    elif isinstance(value, dict | list):
        if len(value) <= (_MOST_KEYS if isinstance(value, dict) else _MOST_ITEMS):
            yield from _items(value)
    elif isinstance(value, type):
        for name, member in vars(value).items() if _is_users(value) else ():
            yield Variable(name, value, member, partial(setattr, value, name))
    elif isinstance(value, SimpleNamespace) or _is_users(type(value)):
        yield from _items(getattr(value, "__dict__", {}))
        for name, slot in inspect.getmembers_static(type(value), inspect.ismemberdescriptor):
            with suppress(AttributeError):  # not yet assigned
                yield Variable(name, value, slot.__get__(value), partial(slot.__set__, value))
    elif hasattr(type(value), "set_label"):  # XGBoost's and LightGBM's data sets
        yield Variable("label", value, copy.copy(value.get_label()), value.set_label)
    elif isinstance(value, Sized) and not is_table(value):  # a library's data set or loader
        yield from (v for v in _items(getattr(value, "__dict__", {})) if v.name[0] != "_")


def _variables_of_function(fn: FunctionType) -> Iterator[Variable]:
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            yield Variable(name, cell, cell.cell_contents, partial(setattr, cell, "cell_contents"))
    yield from _items(vars(fn))
    names = set(_names_in(fn.__code__))
    for variable in _items(fn.__globals__, names):
        yield variable
        module = variable.value
        if isinstance(module, ModuleType) and _is_users_module(vars(module)):
            yield from _items(vars(module), names)


def _defaults_of(fn: FunctionType) -> list[Variable]:
    code, values = fn.__code__, fn.__defaults__ or ()
    names = code.co_varnames[code.co_argcount - len(values) : code.co_argcount]
    positional = Variable("defaults", fn, values, partial(setattr, fn, "__defaults__"))
    return [*_tuple_items(positional, names), *_items(fn.__kwdefaults__ or {})]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _items(holder: Any, names: set[str] | None = None) -> list[Variable]:
    keys = holder if isinstance(holder, dict) else range(len(holder))
    return [
        Variable(str(key), holder, holder[key], partial(holder.__setitem__, key))
        for key in keys
        if names is None or key in names
    ]


def _with_parts(variables: Iterable[Variable]) -> Iterator[Variable]:
    """Each variable, and the items of a tuple, or the values of a dict as long as data."""
    for variable in variables:
        yield variable
        value = variable.value
        if (type(value) is tuple or hasattr(type(value), "_make")) and len(value) <= _MOST_ITEMS:
            yield from _with_parts(_tuple_items(variable, range(len(value))))
        elif type(value) is dict and len(value) > _MOST_KEYS:
            yield Variable(
                f"{variable.name}.values()",
                value,
                list(value.values()),
                partial(_set_values, value, list(value)),
            )


def _tuple_items(variable: Variable, names: Iterable[object]) -> Iterator[Variable]:
    """A tuple cannot change, so to assign an item is to assign its variable a new tuple."""
    items = list(variable.value)
    for place, name in enumerate(names):
        yield Variable(str(name), items, items[place], partial(_set_item, variable, items, place))


def _set_values(mapping: dict[Any, Any], keys: list[Any], values: list[Any]) -> None:
    mapping.update(zip(keys, values, strict=True))


def _set_item(variable: Variable, items: list[Any], place: int, item: Any) -> None:
    items[place], original = item, variable.value
    restored = all(a is b for a, b in zip(items, original, strict=True))
    variable.assign(original if restored else tuple.__new__(type(original), items))


def _set_arguments(function: Any, arguments: tuple[Any, ...]) -> None:
    function.__setstate__((function.func, arguments, function.keywords, vars(function)))


def _is_users(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return module is None or _is_users_module(vars(module))


def _is_users_module(namespace: dict[str, Any]) -> bool:
    path = namespace.get("__file__")
    return is_user_file(path) if path else namespace.get("__name__") == "__main__"
