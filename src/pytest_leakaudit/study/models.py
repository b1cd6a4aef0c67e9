"""A model's settings as JSON, to freeze them in a protocol and, where that is safe, rebuild it."""

import dis
import hashlib
import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from types import CodeType, FunctionType
from typing import Any

import joblib
import numpy as np

from ..core.parallel import is_user_file
from ..core.tables import is_table

# A store is data, and may come from a stranger: it must not name arbitrary code to run.
_TRUSTED_LIBRARIES = ("sklearn", "xgboost")
_SETTINGS = (int, float, str, dict, set, range, slice, np.generic, np.ufunc, FunctionType, partial)


class NotRebuildable(Exception):
    """The description holds something that only the user can supply."""


def describe(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Equal settings give equal JSON, in any process. `within` guards against cycles."""
    if id(value) in within:
        return {"name": "itself"}
    inner = partial(describe, within=(*within, id(value)))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list):
        return [inner(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": inner(list(value))}
    if isinstance(value, dict):
        return {"dict": sorted((inner(list(pair)) for pair in value.items()), key=repr)}
    if isinstance(value, np.ufunc):
        return {"ufunc": value.__name__}
    if isinstance(value, FunctionType) and is_user_file(value.__code__.co_filename):
        # Two lambdas share a name, and two closures their code.
        settings = [dict(_values_read(value)), value.__defaults__, value.__kwdefaults__]
        parts = _code_parts(value.__code__), inner(settings)
        return {"name": value.__qualname__, "hash": _text_hash(parts)}
    if isinstance(value, partial):
        return {
            "name": "partial",
            "hash": _text_hash(inner([value.func, value.args, value.keywords])),
        }
    if isinstance(value, FunctionType | type):
        return {"name": _full_name(value)}
    # A frozen estimator is its fitted state, not its settings.
    if hasattr(value, "get_params") and type(value).__name__ != "FrozenEstimator":
        params = {key: inner(item) for key, item in value.get_params(deep=False).items()}
        return {"estimator": _full_name(type(value)), "params": params}
    return {"name": _full_name(type(value)), "hash": _object_hash(value)}


def rebuild(description: Any) -> Any:
    """The inverse of `describe`, for estimators of scikit-learn and XGBoost."""
    match description:
        case list():
            return [rebuild(item) for item in description]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(rebuild(items))
        case {"dict": pairs}:
            return dict(rebuild(pairs))
        case {"ufunc": name} if isinstance(getattr(np, name, None), np.ufunc):
            return getattr(np, name)
        case {"estimator": name, "params": params}:
            kind = _imported(name)
            if not (isinstance(kind, type) and hasattr(kind, "get_params")):
                raise NotRebuildable(f"{name} is not an estimator")
            try:
                return kind(**{key: rebuild(item) for key, item in params.items()})
            except TypeError as error:
                raise NotRebuildable(f"the installed {name} takes other parameters") from error
        case {"name": name} if (
            name.startswith("sklearn.feature_selection.") and len(description) == 1
        ):
            return _imported(name)
        case {"name": name} | {"ufunc": name}:
            raise NotRebuildable(f"the protocol only names {name}")
    return description


def _imported(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    if module.partition(".")[0] not in _TRUSTED_LIBRARIES:
        raise NotRebuildable(f"{name} is not from scikit-learn or XGBoost")
    try:
        return getattr(import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise NotRebuildable(f"{name} is not installed") from error


def _full_name(named: Any) -> str:
    return f"{named.__module__}.{named.__qualname__}"


def _values_read(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """The data and helpers that it names. Other objects, such as a lock, differ in each process."""
    code, scope = function.__code__, function.__globals__
    found = {name: scope[name] for name in _global_names(code) if name in scope}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            found[name] = cell.cell_contents
    for name, value in found.items():
        if isinstance(value, _SETTINGS) or is_table(value) or hasattr(value, "get_params"):
            yield name, value


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for nested in code.co_consts:
        if isinstance(nested, CodeType):
            yield from _global_names(nested)


def _code_parts(code: Any) -> Any:
    if isinstance(code, CodeType):
        return code.co_code, code.co_names, [_code_parts(item) for item in code.co_consts]
    return sorted(map(repr, code)) if isinstance(code, frozenset) else code


def _object_hash(value: object) -> str:
    try:
        return str(joblib.hash(value))
    except Exception:  # whatever an object that cannot be pickled raises
        return _text_hash(value)


def _text_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
