"""Follow what a script works out by hand, with operators such as `p > cut` and `pred == y`.

Where a model is seen, these show the decisions that are made from its predictions. Where none is,
as in a torch or NumPy loop, a comparison of two vectors may be the script's only metric.
"""

import operator
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import numpy as np

from ....core.tables import Array, as_array, is_table
from ..sandbox import intercept
from .agreement import PROOF_BITS, SortedColumns, as_numbers, sampled
from .calls import BY_HAND, Call
from .journal import Function, Journal, NotFollowed, call_stack
from .metrics import note_metric
from .models import NOTHING

_ORDERINGS = ("gt", "ge", "lt", "le")
_SINGLE = (float, int, np.generic)
# An operator that meets more vectors for one caller is part of a search or a model, as a distance.
_MOST_USES = 4096
# The latest predictions of its length that a vector is held against; a blend has no more.
_LATEST = 12
# A blend fits exactly but for single precision, which nothing else does with so many more distinct
# values than weights.
_EXACT, _SPARE_VALUES = 1e-5, 16


class ByHand:
    """Hands each operator that meets a vector to `note`. What that cannot read is no score."""

    def __init__(self, journal: Journal) -> None:
        self.journal, self._uses = journal, Counter[Hashable]()

    def operate(self, name: str, a: Any, b: Any, number: int) -> Any:
        outcome = getattr(operator, name)(a, b)
        if isinstance(outcome, _SINGLE) or self.journal.state.busy:
            return outcome
        self._uses[use := (number, *[frame.f_lasti for _, frame in call_stack()])] += 1
        if self._uses[use] <= _MOST_USES:
            with self.observing():
                self.note(name, _as_vector(a), _as_vector(b))
        return outcome

    @contextmanager
    def observing(self, **state: bool) -> Iterator[None]:
        with self.journal.inside(busy=True, **state), suppress(Exception):
            yield
            self.journal.stop_if_done()

    def note(self, name: str, a: Any, b: Any) -> None:
        raise NotImplementedError


class HandScores(ByHand):
    """Notes differences, equalities and torch's losses as metrics, whatever they turn out to be."""

    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        self._batches: dict[Hashable, tuple[Call, list[Any]]] | None = None  # of the pass under way
        losses = "torch.nn.functional:*_loss", "torch.nn.functional:*cross_entropy*"
        intercept(self._torch_score, "torch:eq", "torch:Tensor.eq", *losses)
        intercept(self._one_pass, "torch.utils.data:DataLoader.__iter__")

    def note(self, name: str, a: Any, b: Any) -> None:
        journal = self.journal
        if name in _ORDERINGS or not (is_table(a) and is_table(b)) or len(a) != len(b):
            return
        if self._batches is None:
            note_metric(journal, journal.begin("metric", BY_HAND), [a, b])
            return
        if (key := (journal.places(), name)) not in self._batches:
            self._batches[key] = journal.begin("metric", BY_HAND), []
        self._batches[key][1].append((as_array(a).copy(), as_array(b).copy()))

    def _torch_score(self, score: Function, /, *args: Any, **kwargs: Any) -> Any:
        if not self.journal.state.busy:
            with self.observing():
                self.note(score.__name__, *args[:2])
        with self.journal.inside(busy=True):  # one loss may call another
            return score(*args, **kwargs)

    def _one_pass(self, iterate: Function, loader: Any) -> Iterator[Any]:
        """The batches of one pass through a `DataLoader` are scored as one."""
        outer, self._batches = self._batches, (own := dict[Hashable, Any]())
        try:
            yield from iterate(loader)
        finally:
            self._batches = outer
        self._uses.clear()
        for call, pairs in own.values():
            with self.observing(is_pooling=True):
                note_metric(self.journal, call, [*map(np.concatenate, zip(*pairs, strict=True))])


class Decisions(ByHand):
    """Notes each operand that is made from predictions, and what a threshold makes of it."""

    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        self._stored = lru_cache(_LATEST)(lambda key: as_numbers(journal.store[key]))

    def note(self, name: str, a: Any, b: Any) -> None:
        journal, calls = self.journal, self.journal.run.calls
        made = [call for call in calls.values() if call.kind in ("predict", "metric")]
        made = [call for call in made if call.values.get("prediction", NOTHING) != NOTHING]
        is_cut = name in _ORDERINGS
        for values, other in ((a, b), (b, a)) if made else ():
            is_pair = is_table(other) and len(other) > 1
            if not is_table(values) or (is_cut and is_pair):
                continue
            call = journal.begin("decision", "threshold" if is_cut else name)
            if not journal.is_recording:
                call.uses = journal.recorded.get(call.key, call).uses
            elif ((numbers := as_numbers(values)[:, 0]) % 1).any() or not is_cut:
                used = self._made_from(numbers, made)
                used = used or (self._pooled_from(numbers, made) if is_cut else [])
                call.uses = tuple(one.key for one in used)
            if call.uses[1:]:
                journal.keep(call, "threshold", [float(other)])
            elif call.uses and len(values) == (main := calls[call.uses[0]]).n_rows:
                call.n_rows = main.n_rows
                call.index, call.trusts_index = main.index, main.trusts_index
                decided = getattr(operator, name)(a, b) if is_cut else values
                journal.keep(call, "prediction", decided)
                if journal.is_recording and is_pair:
                    journal.keep(call, "truth", other)
            if call.values:
                journal.end(call)

    def _made_from(self, values: Array, made: list[Call]) -> list[Call]:
        """The prediction of which they are a recoding, or else the main one of a blend."""
        if not (alike := [one for one in made if one.n_rows == len(values)][-_LATEST:]):
            return []
        rows = sampled(np.arange(len(values)))
        own, tables = values[rows], [self._stored(one.values["prediction"])[rows] for one in alike]
        owners = [one for one, table in zip(alike, tables, strict=True) for _ in table.T]
        bits = SortedColumns(matrix := np.hstack(tables)).agreement(own).bits
        if bits.max() >= PROOF_BITS:
            return [owners[np.flatnonzero(bits == bits.max())[-1]]]
        if np.isnan(matrix.sum() + own.sum()) or len(np.unique(own)) < len(owners) + _SPARE_VALUES:
            return []
        matrix, own = matrix - matrix.mean(axis=0), own - own.mean()
        weights = np.linalg.lstsq(matrix, own, rcond=_EXACT)[0]
        is_blend = np.std(own - matrix @ weights) < _EXACT * np.std(own)
        return [owners[np.abs(weights * matrix.std(axis=0)).argmax()]] if is_blend else []

    def _pooled_from(self, values: Array, made: list[Call]) -> list[Call]:
        """The folds of the latest loop, if these are their predictions in some order."""
        site = next((one.site for one in reversed(made) if one.kind == "predict"), None)
        folds = [one for one in made if one.site == site]
        tables = (self._stored(fold.values["prediction"]) for fold in folds)
        are_all = len(folds) > 1 and sum(fold.n_rows for fold in folds) == len(values)
        return folds if are_all and all(np.isin(t, values).all(0).any() for t in tables) else []


def _as_vector(value: Any) -> Any:
    """A single column or row as one value for each row. Raises if there are several."""
    shape = getattr(value, "shape", ())
    if len(shape) > 1 and np.prod(shape) != max(shape):
        raise NotFollowed
    return as_array(value).ravel() if len(shape) > 1 else value
