"""Checks for state that outlives a call: it has seen the true data, and no probe reaches it."""

import copy
import linecache
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from ...core.text import first_few
from ..probes.row_order import redrawn_rows
from ..runners.function.caller import Caller
from ..runners.function.outer_names import Variable
from ..runners.function.subject import HELD_OUT_NAMES, SPLIT_NAMES, TRAINING_NAMES
from ..trials import Fold, Output, Trial
from .conclusions import Conclusion
from .functions import FunctionInvestigation

# Noise with two outcomes makes this many reruns agree once in 128 times.
_AGREEING_RERUNS = 8
_BUILD_AFRESH = (
    "Build the object afresh in each call, key a cache on all of its inputs, and write files "
    "under the `tmp_path` argument."
)


def carries_held_out_rows(
    investigation: FunctionInvestigation, real: Trial, trials: Sequence[Trial], kinds: Sequence[str]
) -> Conclusion | None:
    """Inconclusive if a call reuses the held-out "labels" or "features" of an earlier one."""
    runner = investigation.runner
    inputs = {name for kind in kinds for name in HELD_OUT_NAMES[kind]}
    redrawn = redrawn_rows(runner.data, real.fold, kinds, runner.seed)
    is_harmless = partial(_is_harmless, investigation, real, [redrawn, *trials])
    stale = kept_state(runner, real, inputs, [redrawn], is_harmless)
    return stale or _remembers(investigation, inputs, [redrawn, real], [real, *trials])


def carries_training_rows(
    investigation: FunctionInvestigation,
    real: Trial,
    trials: Sequence[Trial],
    kinds: Sequence[str],
    folds: Sequence[Fold],
) -> Conclusion | None:
    """The same for the training rows of one fold, which are held out in another."""
    runner, train, test = investigation.runner, folds[0].train, folds[0].test
    inputs = {name for kind in kinds for name in TRAINING_NAMES[kind]}
    redrawn = redrawn_rows(runner.data, real.fold, kinds, runner.seed)
    is_harmless = partial(_is_harmless, investigation, real, [redrawn, *trials])
    # This fold is in no honest cache.
    unseen = Trial("a new fold", Fold(np.r_[test[0], train[1:]], np.r_[train[0], test[1:]]))
    stale = kept_state(runner, unseen, inputs, (), is_harmless, SPLIT_NAMES)
    inputs -= {name for kind in kinds for name in HELD_OUT_NAMES[kind]}  # they have been tried
    return stale or _remembers(investigation, inputs, [Trial("another fold", folds[1])], [real])


def kept_state(
    runner: Caller[Any],
    trial: Trial,
    inputs: Collection[str],
    others: Sequence[Trial] = (),
    is_harmless: Callable[[list[Variable]], bool] | None = None,
    keys: Collection[str] = (),
) -> Conclusion | None:
    """Inconclusive if an earlier call's work on `inputs` is reused, even by these trials."""
    # Other data may just take another branch, and new data is in no honest cache.
    for again in (trial, *others):
        if not runner.stale_lines(inputs, keys):
            return None
        runner.recheck(again)
    stale = runner.stale_lines(inputs, keys)
    guards = [variable for line in stale for variable in line.guard]
    if is_harmless and stale and all(line.guard for line in stale) and is_harmless(guards):
        stale = runner.stale_lines(inputs, keys)
    if not stale:
        return None
    path, line, _ = stale[0]
    return Conclusion(
        "inconclusive",
        f"`{runner.name}` keeps state between calls: {Path(path).name}:{line} is not run again   "
        + linecache.getline(path, line).strip(),
        "What that line made from the true data is reused, so no probe reaches it. "
        + _BUILD_AFRESH,
    )


def _is_harmless(
    investigation: FunctionInvestigation,
    real: Trial,
    trials: Sequence[Trial],
    variables: list[Variable],
) -> bool:
    """Whether every trial gives the same when `variables` are filled anew, as column names do."""
    emptied = partial(investigation.runner.state.emptied, variables)
    for trial in (*trials, real):
        kept = _answer(investigation, trial)
        with emptied():
            fresh = _answer(investigation, trial)
        if investigation.comparer.differences(kept, fresh) if kept and fresh else kept or fresh:
            return False
    with emptied():  # to see that the line does run then
        investigation.runner.recheck(replace(real, may_raise=True))
    return True


def _remembers(
    investigation: FunctionInvestigation,
    inputs: Collection[str],
    asked: Sequence[Trial],
    earlier: Sequence[Trial],
) -> Conclusion | None:
    """Inconclusive if the answer to one of `asked` depends on whether `earlier` trials ran.

    This finds state that every call writes to, such as a vocabulary or a running maximum.
    """
    runner = investigation.runner
    if not (runner.subject.asks_for(inputs) or runner.routes.matches):
        return None
    if not (variables := runner.stores_of(inputs)):
        return None
    emptied = partial(runner.state.emptied, variables)

    def differ(a: Output | None, b: Output | None) -> bool:
        return bool(a and b and investigation.steady(investigation.comparer.differences(a, b)))

    for trial in asked:
        with emptied():
            fresh = _answer(investigation, trial)
        if not (fresh and differ(fresh, _answer(investigation, trial))):
            continue
        with emptied():  # or settings that were emptied too could be the cause
            for other in earlier:
                _answer(investigation, other)
            late = _answer(investigation, trial)
        if differ(fresh, late):
            names = first_few(sorted({f"`{variable.name}`" for variable in variables}))
            return Conclusion(
                "inconclusive",
                f"`{investigation.name}` keeps state between calls, in {names}",
                f"What it returns depends on the data of earlier calls. {_BUILD_AFRESH}",
            )
    return None


def _answer(investigation: FunctionInvestigation, trial: Trial) -> Output | None:
    """That of a new call."""
    output = investigation.aside(replace(trial, may_raise=True))
    return output and output.lasting()


def kept_training(investigation: FunctionInvestigation, real: Trial) -> Conclusion | None:
    """For reruns that differ: inconclusive if that is because a model goes on learning.

    It does if the call changes a model from outside or adds to a store, and calls agree that each
    get a copy of the model and an empty store.
    """
    runner = investigation.runner
    models = [variable for variable in runner.routes.variables if _is_model(variable.value)]
    if not ((stores := runner.stores_of(TRAINING_NAMES["labels"])) or models):
        return None
    first, emptied = None, runner.state.emptied
    for _ in range(_AGREEING_RERUNS):
        try:
            copies = copy.deepcopy([model.value for model in models])
            before = joblib.hash(copies)
        except Exception:  # a model that holds a lock or a connection
            return None
        with ExitStack() as stack:
            for model, copied in zip(models, copies, strict=True):
                stack.enter_context(model.bound_to(copied))
            stack.enter_context(emptied(stores))
            output = _answer(investigation, real)
        if output is None or (joblib.hash(copies) == before and not stores):
            return None
        if investigation.comparer.differences(first := first or output, output):
            return None
    learner = (stores or models)[0].name
    return Conclusion(
        "inconclusive",
        f"`{investigation.name}` keeps state between calls: `{learner}` goes on learning",
        "It has then been trained on the rows that the next fold holds out. Build the model "
        "afresh in each call.",
    )


def _is_model(value: Any) -> bool:
    """An estimator, or a torch module or optimiser."""
    return any(callable(getattr(type(value), method, None)) for method in ("fit", "state_dict"))
