"""Checks for what no probe reaches: state that outlives a call, and data that the code loads."""

import copy
import linecache
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from ...core.replacing import with_donated_cells
from ...core.seeds import generator
from ..probes.row_order import redrawn_rows
from ..runners.function.caller import Caller
from ..runners.function.outer_names import Variable
from ..runners.function.recognition import reordered_labels
from ..runners.function.subject import HELD_OUT_NAMES, SPLIT_NAMES, TRAINING_NAMES
from ..trials import Fold, Trial
from .conclusions import Conclusion
from .functions import FunctionInvestigation

_STREAM = 4
# Noise with two outcomes makes this many reruns agree once in 128 times.
_AGREEING_RERUNS = 8


def unreached(
    investigation: FunctionInvestigation,
    real: Trial,
    trials: Sequence[Trial],
    kinds: Sequence[str],
    folds: Sequence[Fold] = (),
) -> Conclusion | None:
    """Inconclusive if the "labels" or "features" that `trials` changed have another way in."""
    runner = investigation.runner
    held_out, training = (
        {name for kind in kinds for name in side[kind]} for side in (HELD_OUT_NAMES, TRAINING_NAMES)
    )
    redrawn = redrawn_rows(runner.data, real.fold, kinds, runner.seed)
    is_harmless = partial(_is_harmless, investigation, real, [redrawn, *trials])
    doubt = kept_state(runner, real, held_out, [redrawn], is_harmless)
    doubt = doubt or reads_own_data(runner, real, kinds)
    if not doubt and "labels" in kinds:
        doubt = _reads_reordered_labels(investigation, real)
    if doubt or real.fold is None or len(folds) < 2:
        return doubt
    # The training rows of one fold are held out in another. This fold is in no honest cache.
    train, test = real.fold.train, real.fold.test
    unseen = Trial("a new fold", Fold(np.r_[test[0], train[1:]], np.r_[train[0], test[1:]]))
    return kept_state(runner, unseen, training, (), is_harmless, SPLIT_NAMES)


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
        "What that line made from the true data is reused, so no probe reaches it. Build the "
        "object afresh in each call, key a cache on all of its inputs, and write files under the "
        "`tmp_path` argument.",
    )


def _is_harmless(
    investigation: FunctionInvestigation,
    real: Trial,
    trials: Sequence[Trial],
    state: list[Variable],
) -> bool:
    """Whether every trial gives the same when the `state` is made anew, as column names do."""

    def emptied() -> AbstractContextManager[None]:
        return _bound(state, [{} if type(variable.value) is dict else None for variable in state])

    for trial in (*trials, real):
        kept = investigation.aside(replace(trial, may_raise=True))
        kept = kept and kept.lasting()
        with emptied():
            fresh = investigation.aside(replace(trial, may_raise=True))
        if investigation.comparer.differences(kept, fresh) if kept and fresh else kept or fresh:
            return False
    with emptied():  # to see that the line does run then
        investigation.runner.recheck(replace(real, may_raise=True))
    return True


@contextmanager
def _bound(variables: Sequence[Variable], values: Sequence[Any]) -> Iterator[None]:
    with ExitStack() as stack:
        for variable, value in zip(variables, values, strict=True):
            stack.enter_context(variable.bound_to(value))
        yield


def kept_training(investigation: FunctionInvestigation, real: Trial) -> Conclusion | None:
    """For reruns that differ: inconclusive if that is because a model goes on learning.

    It does if the call changes a model from outside, and calls that each get a copy of it agree.
    """
    if not (models := [v for v in investigation.runner.routes.variables if _is_model(v.value)]):
        return None
    first = None
    for _ in range(_AGREEING_RERUNS):
        try:
            copies = copy.deepcopy([model.value for model in models])
            before = joblib.hash(copies)
        except Exception:  # a model that holds a lock or a connection
            return None
        with _bound(models, copies):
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
    if runner.routes.spared:  # they may come from there, which the next round shows
        return None
    if runner.own_data.keys() & kinds:
        # Perfect predictions are the true labels too, and a table that is written and read back is
        # the true one, but not once every row is another.
        runner.recheck(redrawn_rows(runner.data, real.fold, ["labels", "features"], runner.seed))
    kind = next((kind for kind in kinds if kind in runner.own_data), None)
    return None if kind is None else _has_its_own(runner, kind, runner.own_data[kind])


def _reads_reordered_labels(investigation: FunctionInvestigation, real: Trial) -> Conclusion | None:
    """Inconclusive if the output depends on labels in an outer table that shares no key with X."""
    runner, labels = investigation.runner, investigation.data.labels
    for variable in runner.routes.unlabelled:
        if labels and (positions := reordered_labels(variable.value, labels)):
            donors = generator(runner.seed, _STREAM).permutation(runner.data.n_rows)
            baseline = investigation.real_output(real)
            with variable.bound_to(with_donated_cells(variable.value, positions, donors)):
                other = investigation.aside(replace(real, may_raise=True))
            if other and investigation.steady(investigation.comparer.differences(baseline, other)):
                return _has_its_own(runner, "labels", variable.name)
    return None


def _has_its_own(runner: Caller[Any], kind: str, name: str) -> Conclusion:
    return Conclusion(
        "inconclusive",
        f"`{runner.name}` has its own {kind}: `{name}` holds the true ones",
        f"No probe reaches that copy. Take the {kind} from the arguments, or audit code that loads "
        "its own data with assert_no_leakage.",
    )
