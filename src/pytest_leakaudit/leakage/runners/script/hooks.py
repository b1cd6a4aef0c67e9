"""Hand the calls that we follow to their stand-ins. Only the sandbox installs these hooks.

A stand-in gets the journal of the run and the original function, and then the call's arguments.
"""

import builtins
import fnmatch
import functools
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

import narwhals

from ..sandbox import on_import
from . import estimators, metrics, splits
from .databases import query
from .journal import Function, Journal, NotFollowed
from .loads import exists, load

# That of the run under way.
journal: Journal | None = None


def _cross_validate(journal: Journal, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Its folds count as the script's own."""
    followed = splits.split, estimators.fit, estimators.predict, metrics.score, _cross_validate
    with journal.inside(busy=False, delegated=followed, in_folds=True):
        return original(*args, **kwargs)


def _delegate(journal: Journal, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A library's function that makes a call or two on the script's behalf."""
    followed = splits.duplicated, estimators.predict, metrics.metric, _delegate
    with journal.inside(busy=False, delegated=followed, in_folds=False):
        return original(*args, **kwargs)


# The stand-ins for the functions of a module or class.
_STAND_INS: dict[str, dict[str, Function]] = {
    "posixpath": {"exists": exists, "isfile": exists},
    "pathlib:Path": {"exists": exists, "is_file": exists},
    "numpy": {"load": load, "loadtxt": load, "genfromtxt": load},
    "pandas": {"read_*": load, "read_sql*": query, "concat": splits.concat, "merge": splits.merge},
    "pandas:DataFrame": {
        "sample": splits.sample,
        "duplicated": splits.duplicated,
        "drop_duplicates": _delegate,
        "merge": splits.merge,
        "join": splits.merge,
        "reset_index": splits.reset_index,
    },
    "pandas:Series": {"sample": splits.sample, "map": splits.merge},
    "pandas.core.groupby:GroupBy": {"sample": splits.sample_groups},
    "polars": {"read_*": load, "scan_*": load, "read_database*": query},
    "polars:DataFrame": {
        "unique": splits.choose_polars,
        "sample": splits.choose_polars,
        "join": splits.merge,
    },
    "pyarrow.parquet": {"read_table": load},
    "pyarrow.csv": {"read_csv": load},
    "seaborn": {"load_dataset": load},
    "sklearn.datasets": {"load_*": load, "fetch_*": load, "make_*": load},
    "sklearn.metrics": {"*": metrics.metric},
    "sklearn.metrics._scorer:_BaseScorer": {"__call__": metrics.scorer},
    "sklearn.model_selection": {"train_test_split": splits.divide, "cross_val*": _cross_validate},
    "sklearn.model_selection._validation": {"_score": metrics.score},
    "sklearn.utils": {"resample": splits.divide, "shuffle": splits.divide},
}
# In every class, whoever defines it.
_METHODS: dict[str, Function] = {
    **dict.fromkeys(["fit", "partial_fit"], estimators.fit),
    **dict.fromkeys(["predict", "predict_proba", "decision_function"], estimators.predict),
    **dict.fromkeys(["from_estimator", "from_predictions"], _delegate),
    "score": metrics.score,
    "fit_resample": splits.resample,
    "split": splits.split,
}


@functools.cache
def install() -> None:
    for place in _STAND_INS:
        on_import(place.partition(":")[0], functools.partial(_hook_place, place))
    # Its first use reads the metadata of every installed package, which no run need repeat.
    narwhals.from_native(object(), pass_through=True)
    for kind in set(_subclasses(object)):
        _hook_class(kind)
    build_class = builtins.__build_class__
    builtins.__build_class__ = lambda *args, **kwargs: _hook_class(build_class(*args, **kwargs))


def hooked(original: Function, stand_in: Function) -> Function:
    @functools.wraps(original)
    def hook(*args: Any, **kwargs: Any) -> Any:
        return _dispatch(stand_in, original, *args, **kwargs)

    return hook


def _dispatch(stand_in: Function, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    # A function of its own, so that a user's class can be pickled by value without the journal.
    if journal is not None and journal.state.busy and stand_in is estimators.predict:
        return estimators.outermost(journal, functools.partial(original, *args, **kwargs))
    if journal is None or not journal.follows(stand_in):
        return original(*args, **kwargs)
    with journal.inside(busy=True):
        with suppress(NotFollowed):
            outcome = stand_in(journal, original, *args, **kwargs)
            journal.stop_if_done()
            return outcome
        return original(*args, **kwargs)


def _hook_place(place: str, module: ModuleType) -> None:
    """Replace each function where it is published and where it is defined."""
    owner = pkgutil.resolve_name(place) if ":" in place else module
    stand_ins = {  # a later pattern overrides an earlier one
        name: stand_in
        for pattern, stand_in in _STAND_INS[place].items()
        for name in (fnmatch.filter(vars(owner), pattern) if "*" in pattern else [pattern])
    }
    for name, stand_in in stand_ins.items():
        original = getattr(owner, name)
        if (metrics.is_metric if stand_in is metrics.metric else inspect.isroutine)(original):
            setattr(owner, name, hook := hooked(original, stand_in))
            home = sys.modules.get(getattr(original, "__module__", ""))
            if getattr(home, name, None) is original:
                setattr(home, name, hook)
                with suppress(AttributeError, TypeError):  # lets a scorer be pickled
                    original.__qualname__ += ".__wrapped__"  # type: ignore[union-attr]


def _hook_class(kind: Any) -> Any:
    for name in _METHODS.keys() & vars(kind).keys() if isinstance(kind, type) else ():
        method, stand_in = vars(kind)[name], _METHODS[name]
        is_splitter = hasattr(kind, "get_n_splits") or kind.__module__.startswith("sklearn.model_")
        if name == "split" and not is_splitter:
            continue
        if stand_in is _delegate:
            if isinstance(method, classmethod) and kind.__module__.startswith("sklearn.metrics"):
                setattr(kind, name, classmethod(hooked(method.__func__, stand_in)))
        elif isinstance(method, FunctionType):
            setattr(kind, name, hooked(method, stand_in))
        elif isinstance(getattr(method, "fn", None), FunctionType):  # scikit-learn's `available_if`
            method.fn = hooked(method.fn, stand_in)
    return kind


def _subclasses(kind: type) -> Iterator[type]:
    subclass: type
    for subclass in type.__subclasses__(kind):
        yield subclass
        yield from _subclasses(subclass)
