"""A model's settings as JSON, to freeze them in a protocol and, where that is safe, rebuild it."""

import hashlib
import inspect
import math
from importlib import import_module
from types import CodeType, FunctionType
from typing import Any

import joblib
import numpy as np

from ..core.parallel import is_user_file

# A store is data, and may come from a stranger: it must not name arbitrary code to run.
_TRUSTED_LIBRARIES = ("sklearn", "xgboost")


class NotRebuildable(Exception):
    """The description holds something that only the user can supply."""


def describe(value: Any) -> Any:
    """Equal settings give equal JSON, in any process."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list):
        return [describe(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": describe(list(value))}
    if isinstance(value, dict):
        return {"dict": sorted((describe(list(pair)) for pair in value.items()), key=repr)}
    if isinstance(value, np.ufunc):
        return {"ufunc": value.__name__}
    if isinstance(value, FunctionType) and is_user_file(value.__code__.co_filename):
        return {"name": value.__qualname__, "hash": _function_hash(value)}
    if isinstance(value, FunctionType | type):
        return {"name": _full_name(value)}
    # A frozen estimator is its fitted state, not its settings.
    if hasattr(value, "get_params") and type(value).__name__ != "FrozenEstimator":
        params = {key: describe(item) for key, item in value.get_params(deep=False).items()}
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


def _function_hash(function: FunctionType) -> str:
    """Two lambdas share a name, and two closures their code."""
    reads = inspect.getclosurevars(function)
    constants = {
        name: value
        for name, value in {**reads.globals, **reads.nonlocals}.items()
        if isinstance(value, int | float | str)
    }
    defaults = describe([function.__defaults__, function.__kwdefaults__])
    parts = _code_parts(function.__code__), sorted(constants.items()), defaults
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _code_parts(code: Any) -> Any:
    if isinstance(code, CodeType):
        return code.co_code, code.co_names, [_code_parts(item) for item in code.co_consts]
    return sorted(map(repr, code)) if isinstance(code, frozenset) else code


def _object_hash(value: object) -> str:
    try:
        return str(joblib.hash(value))
    except Exception:  # whatever an object that cannot be pickled raises
        return hashlib.sha256(repr(value).encode()).hexdigest()
