"""A model's settings as JSON, to freeze them in a protocol and, where that is safe, rebuild it."""

import inspect
import math
import re
from contextlib import suppress
from functools import partial
from importlib import import_module
from types import FunctionType
from typing import Any

import joblib
import numpy as np
import sklearn

from ..core.user_code import is_user_file

# A store may come from a stranger, so it chooses only among the modules that define estimators.
_WITH_SIDE_EFFECTS = {"callback", "datasets", "experimental", "externals", "feature_extraction"}
_SKLEARN_PACKAGES = "|".join(sorted(set(sklearn.__all__) - _WITH_SIDE_EFFECTS))
_TRUSTED_MODULE = re.compile(
    rf"(?P<xgboost>xgboost)\.sklearn|(?P<package>sklearn\.({_SKLEARN_PACKAGES}))(\.(?!test)\w+)*"
)


class NotRebuildable(Exception):
    """The description holds something that only the user can supply."""


def describe(value: Any) -> Any:
    """Equal settings give equal JSON, in any process.

    Code is only named: what it does is checked by running it.
    """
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
        return {"name": value.__qualname__}
    if isinstance(value, partial):
        return {"name": "partial", "of": describe([value.func, value.args, value.keywords])}
    if isinstance(value, FunctionType | type):
        return {"name": _full_name(value)}
    # A frozen estimator is its fitted state, not its settings.
    if hasattr(value, "get_params") and type(value).__name__ != "FrozenEstimator":
        params = {key: describe(item) for key, item in value.get_params(deep=False).items()}
        return {"estimator": _full_name(type(value)), "params": params}
    description = {"name": _full_name(type(value))}
    with suppress(Exception):  # whatever an object that cannot be pickled raises
        description["hash"] = joblib.hash(value)
    return description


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
            if any(str(key).endswith("memory") for key, _ in pairs):  # as in a search's grid
                raise NotRebuildable("the protocol names a folder of pickles")
            return dict(rebuild(pairs))
        case {"ufunc": name} if isinstance(vars(np).get(name), np.ufunc):
            return getattr(np, name)
        case {"estimator": name, "params": params}:
            kind = _imported(name)
            if not (isinstance(kind, type) and hasattr(kind, "get_params")):
                raise NotRebuildable(f"{name} is not an estimator")
            # `memory` is a folder to load pickles from and write them to. It changes no result.
            taken = (key for key in params if key != "memory" and _takes(kind, key))
            return kind(**{key: rebuild(params[key]) for key in taken})
        case {"name": name} if name in _score_functions():
            return _score_functions()[name]
        case {"name": name} | {"ufunc": name}:
            raise NotRebuildable(f"the protocol only names {name}")
    return description


def _imported(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    if not (trusted := _TRUSTED_MODULE.fullmatch(module)):
        raise NotRebuildable(f"{name} is not an estimator of scikit-learn or XGBoost")
    # The private module may have moved since, while the public name stays.
    for home in (module, trusted["xgboost"] or trusted["package"]):
        with suppress(ImportError, AttributeError):
            return getattr(import_module(home), attribute)
    raise NotRebuildable(f"{name} is not installed")


def _takes(kind: type, parameter: str) -> bool:
    """Other versions have other parameters. The rerun shows whether one mattered."""
    known = inspect.signature(kind).parameters
    return parameter in known or any(each.kind is each.VAR_KEYWORD for each in known.values())


def _score_functions() -> dict[str, FunctionType]:
    """Those that selectors take, such as `f_classif`."""
    public = vars(import_module("sklearn.feature_selection")).values()
    return {_full_name(value): value for value in public if isinstance(value, FunctionType)}


def _full_name(named: Any) -> str:
    return f"{named.__module__}.{named.__qualname__}"
