"""Stand-ins for the outermost fits and predictions of a run, which a replay spares if it can."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ....core.tables import Table, as_table, is_table, n_rows, take_rows
from . import models
from .calls import Call
from .journal import Function, Journal, NotFollowed

# Training rows on which a model shows what an `eval_set` did to it.
_RESPONSE_ROWS = 200


def fit(journal: Journal, original: Function, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    X, y, extras = data_arguments(args, kwargs)
    if not (models.is_model(model) and is_table(X) and is_table(y) and n_rows(X) == n_rows(y)):
        if models.is_model(model) and is_table(X) and y is None:  # such as an outlier detector
            models.mark_fitted(model, ("a fit without labels",))
        return journal.unfollowed(original, model, *args, **kwargs)
    try:
        call = journal.begin("fit", type(model).__name__)
    except NotFollowed:
        models.mark_fitted(model, ())
        raise
    setup = models.Setup(journal.is_users)
    journal.identify_rows(call, [X, y])
    key = journal.keep(call, "X", X) + journal.keep(call, "y", y)
    if is_table(weights := extras.pop("sample_weight", None)):
        journal.keep(call, "weights", weights)
    journal.keep(call, "settings", [setup.settings(model)])
    call.values["extras"] = setup.describe(extras)
    call.origin = journal.origin(call, journal.lineage.of_fit, as_table(X), as_table(y), key)
    continues = original.__name__ == "partial_fit"
    fits = (*(models.fits_of(model) if continues else ()), *setup.earlier_fits, call.key)

    reusable = setup.is_self_contained and not continues
    wanted, recorded = journal.plan.reuse.get(call.key), journal.recorded.get(call.key, call)
    if reusable and wanted is not None and wanted.items() <= call.values.items():
        call.is_reused = recorded.is_reused and recorded.name == call.name
    if call.is_reused:
        fitted, setup.random_states = journal.store[call.key]
        models.restore(outcome := model, fitted)
        if "response" in recorded.values:
            call.values["response"] = recorded.values["response"]
    else:
        outcome = original(model, *args, **kwargs)
        if _holds_table(list(extras.values())):
            respond = getattr(model, "predict_proba", model.predict)
            rows = np.arange(min(call.n_rows, _RESPONSE_ROWS))
            journal.keep(call, "response", respond(take_rows(X, rows)))
        if journal.is_recording and reusable and outcome is model:
            with suppress(Exception):  # a model that cannot be pickled is fitted every time
                journal.store[call.key] = model, setup.random_states
                call.is_reused = True
    models.mark_fitted(model, fits, call.is_reused)
    journal.end(call)
    return outcome


def predict(journal: Journal, original: Function, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    X = data_arguments(args, kwargs)[0]
    setup = models.Setup(journal.is_users)
    setup.describe(type(model))
    # A library's model counts also if its fit was not seen, as with a booster or a loaded one.
    is_opaque = setup.is_self_contained and not hasattr(model, "transform")
    if not (is_table(X) and n_rows(X) and (models.fits_of(model) or is_opaque)):
        return journal.unfollowed(original, model, *args, **kwargs)
    work = partial(outermost, journal, partial(original, model, *args, **kwargs))
    return predicting(journal, journal.begin("predict", original.__name__), model, X, work)


def predicting(journal: Journal, call: Call, model: Any, X: Table, work: Callable[[], Any]) -> Any:
    """Note what `work` predicts for `X`, be that its whole task or part of a score."""
    call.fits = models.fits_of(model)
    journal.identify_rows(call, [X])
    key = journal.keep(call, "X", X)
    settings = models.Setup(journal.is_users).settings(model)
    journal.keep(call, "model", [{"fit": repr(call.fits), **settings}])
    recorded = journal.recorded.get(call.key, call)
    recalls = (
        call.key in journal.plan.recalled
        and models.is_as_recorded(model)
        and (call.index == recorded.index or not call.trusts_index)
        and (recorded.n_rows, recorded.values["model"]) == (call.n_rows, call.values["model"])
    )
    made: list[Any] = []
    with journal.inside(made=made, recalled=journal.store[call.key] if recalls else ()):
        outcome = work()
    if made and is_table(made[-1]) and n_rows(made[-1]) == call.n_rows:
        journal.keep(call, "prediction", made[-1])
    if journal.is_recording:
        journal.store[call.key], journal.predictions[id(outcome)] = made, outcome
    call.origin = journal.origin(call, journal.lineage.of_features, as_table(X), key)
    journal.end(call)
    return outcome


def outermost(journal: Journal, predict: Callable[[], Any]) -> Any:
    """One of the outermost predictions of the call under way: the recorded one, or a new one."""
    made, recalled = journal.state.made, journal.state.recalled
    if made is None:
        return predict()
    with journal.inside(made=None):
        made.append(recalled[len(made)] if len(made) < len(recalled) else predict())
    return made[-1]


def data_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any, Any]:
    """The features, the labels, and all else that a method was given."""
    rest = {str(position): value for position, value in enumerate(args)} | kwargs
    found = []
    for usual in (["0", "X", "x"], ["1", "y", "Y"]):
        tables = [n for n in rest if is_table(rest[n]) and "weight" not in n and "eval" not in n]
        found.append(next((rest.pop(name) for name in usual + tables if name in rest), None))
    return found[0], found[1], rest


def _holds_table(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_table, value))
    return is_table(value)
