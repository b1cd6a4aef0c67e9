"""Checks for what no probe reaches: state that outlives a call, and data that the code loads."""

import copy
import linecache
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from ...core.seeds import generator
from ...core.tables import refill_rows
from ..runners.function.caller import Caller
from ..runners.function.subject import SPLIT_NAMES
from ..trials import Fold, Trial
from .conclusions import Conclusion
from .functions import FunctionInvestigation

__tracebackhide__ = True

_STREAM = 4
# Noise with two outcomes makes this many reruns agree once in 128 times.
_AGREEING_RERUNS = 8


def kept_state(
    runner: Caller[Any],
    first: Trial,
    inputs: Collection[str],
    others: Sequence[Trial] = (),
    keys: Collection[str] = (),
) -> Conclusion | None:
    """Inconclusive if the `first` call's work on `inputs` is reused, even by the `others`."""
    for trial in (*others, first):  # `first` again, as other data may just take another branch
        if not runner.stale_lines(inputs, keys):
            return None
        runner.recheck(trial)
    if not (stale := runner.stale_lines(inputs, keys)):
        return None
    path, line = stale[0]
    return Conclusion(
        "inconclusive",
        f"`{runner.name}` keeps state between calls: {Path(path).name}:{line} is not run again   "
        + linecache.getline(path, line).strip(),
        "What that line made from the true data is reused, so no probe reaches it. Build the "
        "object afresh in each call, key a cache on all of its inputs, and write files under the "
        "`tmp_path` argument.",
    )


def kept_from_another_fold(
    runner: Caller[Any], first: Trial, inputs: Collection[str], folds: Sequence[Fold]
) -> Conclusion | None:
    """The same for `inputs` of training rows, which the other folds hold out."""
    if first.fold is None or len(folds) < 2:
        return None
    train, test = first.fold.train, first.fold.test
    unseen = Fold(np.r_[test[0], train[1:]], np.r_[train[0], test[1:]])  # so in no honest cache
    return kept_state(runner, first, inputs, [Trial("a new fold", unseen)], SPLIT_NAMES)


def kept_training(investigation: FunctionInvestigation, real: Trial) -> Conclusion | None:
    """For reruns that differ: inconclusive if that is because a model goes on learning.

    It does if the call changes a model from outside, and calls that each get a copy of it agree.
    """
    if not (models := [v for v in investigation.runner.variables if _is_model(v.value)]):
        return None
    first = None
    for _ in range(_AGREEING_RERUNS):
        try:
            copies = copy.deepcopy([model.value for model in models])
            before = joblib.hash(copies)
        except Exception:  # a model that holds a lock or a connection
            return None
        with ExitStack() as stack:
            for model, own in zip(models, copies, strict=True):
                stack.enter_context(model.bound_to(own))
            output = investigation.aside(replace(real, may_raise=True))
        if output is None or joblib.hash(copies) == before:
            return None
        if investigation.comparer.differences(first := first or output.lasting(), output):
            return None
    return Conclusion(
        "inconclusive",
        f"`{investigation.name}` keeps state between calls: `{models[0].name}` goes on learning",
        "It has then been trained on the rows that the next fold holds out. Build the model "
        "afresh in each call.",
    )


def _is_model(value: Any) -> bool:
    """An estimator, or a torch module or optimiser."""
    return any(callable(getattr(type(value), method, None)) for method in ("fit", "state_dict"))


def reads_own_data(runner: Caller[Any], real: Trial, kinds: Sequence[str]) -> Conclusion | None:
    """Inconclusive if the code holds the true "labels" or "features" whatever its arguments are."""
    if runner.spares_defaults:  # they may come from there, which the next round shows
        return None
    if runner.own_data.keys() & kinds:
        # Perfect predictions are the true labels too, and a table that is written and read back is
        # the true one, but not once every row is another.
        rng, rows = generator(runner.seed, _STREAM), np.arange(runner.data.n_rows)
        donors = np.resize(rng.permutation(rows)[: len(rows) // 2], len(rows))
        relabel = (rows, donors) if runner.data.labels else None
        edit = partial(refill_rows, donors=donors)
        runner.recheck(Trial("other rows", real.fold, relabel, edit))
    if (kind := next((kind for kind in kinds if kind in runner.own_data), None)) is None:
        return None
    return Conclusion(
        "inconclusive",
        f"`{runner.name}` has its own {kind}: `{runner.own_data[kind]}` holds the true ones",
        f"No probe reaches that copy. Take the {kind} from the arguments, or audit code that loads "
        "its own data with assert_no_leakage.",
    )
