"""Follow what a script works out by hand, with operators such as `p > cut` and `pred == y`.

Where a model is seen, these show the decisions that are made from its predictions. Where none is,
as in a torch or NumPy loop, a comparison of two vectors may be the script's only metric.
"""

import operator
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ....core.tables import Array, as_array, is_table
from ..sandbox import intercept
from .agreement import PROOF_BITS, SortedColumns, as_numbers, sampled
from .calls import BY_HAND, Call
from .journal import Function, Journal, NotFollowed
from .metrics import note_metric
from .models import NOTHING

_TORCH_SCORES = (
    "torch:eq",
    "torch:Tensor.eq",
    "torch.nn.functional:*_loss",
    "torch.nn.functional:*cross_entropy*",
)
# An operator that meets more vectors than this is part of a model, such as a distance.
_MOST_USES = 4096
# The latest predictions of its length that a vector is held against; a blend has no more.
_LATEST = 12
# A blend of predictions fits exactly but for single precision, and nothing else fits so many rows.
_EXACT, _ROWS_PER_WEIGHT = 1e-5, 3


class ByHand:
    """Notes decisions; or metrics, if it `finds_scores`."""

    def __init__(self, journal: Journal, finds_scores: bool) -> None:
        self.journal, self._uses = journal, Counter[int]()
        self._note = self._note_score if finds_scores else self._note_decision
        self._batches: dict[Any, tuple[Call, list[Any]]] | None = None  # of the pass under way
        self._predicted = lru_cache(_LATEST)(lambda key: as_numbers(journal.store[key]))
        if finds_scores:
            intercept(self._torch_score, *_TORCH_SCORES)
            intercept(self._one_pass, "torch.utils.data:DataLoader.__iter__")

    def operate(self, name: str, a: Any, b: Any, number: int) -> Any:
        outcome = getattr(operator, name)(a, b)
        if getattr(outcome, "shape", ()) and self._uses[number] < _MOST_USES:
            self._uses[number] += self._batches is None
            if (pair := (_vector(a), _vector(b)))[0] is not None and pair[1] is not None:
                self._observe(name, *pair)
        return outcome

    def _observe(self, name: str, a: Any, b: Any) -> None:
        if not self.journal.state.busy:
            # The operands may hold anything, and what we cannot read is no score.
            with self.journal.inside(busy=True), suppress(NotFollowed, TypeError, ValueError):
                self._note(name, a, b)
                self.journal.stop_if_done()

    def _torch_score(self, score: Function, /, *args: Any, **kwargs: Any) -> Any:
        if args[1:]:
            self._observe(score.__name__, *args[:2])
        with self.journal.inside(busy=True):  # one loss may call another
            return score(*args, **kwargs)

    def _note_score(self, name: str, a: Any, b: Any) -> None:
        if (
            name in ("gt", "ge", "lt", "le")
            or not (is_table(a) and is_table(b))
            or len(a) != len(b)
        ):
            return
        if self._batches is None:
            note_metric(self.journal, self.journal.begin("metric", BY_HAND), [a, b])
            return
        if (key := (self.journal.places(), name)) not in self._batches:
            self._batches[key] = self.journal.begin("metric", BY_HAND), []
        self._batches[key][1].append((as_array(a).copy(), as_array(b).copy()))

    def _one_pass(self, iterate: Function, loader: Any) -> Iterator[Any]:
        """The batches of one pass through a `DataLoader` are scored as one."""
        outer, self._batches = self._batches, (own := dict[Any, Any]())
        try:
            yield from iterate(loader)
        finally:
            self._batches = outer
        with self.journal.inside(busy=True, is_pooling=True):
            for call, pairs in own.values():
                with suppress(ValueError):  # batches of several widths
                    note_metric(
                        self.journal, call, [*map(np.concatenate, zip(*pairs, strict=True))]
                    )

    def _note_decision(self, name: str, a: Any, b: Any) -> None:
        journal = self.journal
        if not (made := [c for c in journal.run.calls.values() if c.kind in ("predict", "metric")]):
            return
        for values, other in (pair for pair in ((a, b), (b, a)) if is_table(pair[0])):
            call = journal.begin("decision", name)
            if journal.is_recording:
                self._trace(
                    call,
                    values,
                    other,
                    [c for c in made if c.values.get("prediction", NOTHING) != NOTHING],
                )
            elif recorded := journal.recorded.get(call.key):
                call.name, call.uses = recorded.name, recorded.uses
            if (used := journal.run.calls.get(next(iter(call.uses), ""))) is None:
                continue
            call = replace(
                call, n_rows=used.n_rows, index=used.index, trusts_index=used.trusts_index
            )
            if call.uses[1:]:
                journal.keep(call, "threshold", [float(other)])
            elif len(values) == used.n_rows:
                decided = getattr(operator, name)(a, b) if call.name == "threshold" else values
                journal.keep(call, "prediction", decided)
            if call.values:
                journal.end(call)

    def _trace(self, call: Call, values: Any, other: Any, made: list[Call]) -> None:
        """Find the predictions that `values` are made from, and whether `other` cuts them."""
        if not made:
            return
        numbers = as_numbers(values)[:, 0]
        alike = [one for one in made if one.n_rows == len(numbers)][-_LATEST:]
        used = self._made_from(numbers, alike) if alike else []
        # A forecast is held against a figure of the true values for the sake of a report.
        is_score = all(one.name != "predict" for one in used) or np.abs(numbers).max() <= 1
        is_cut = call.name in ("gt", "ge", "lt", "le") and not is_table(other)
        if is_cut and is_score and (numbers % 1).any():
            call.name, used = "threshold", used or self._pooled_from(numbers, made)
        call.uses = tuple(one.key for one in used)

    def _made_from(self, numbers: Array, alike: list[Call]) -> list[Call]:
        """The prediction of which they are a recoding, or else the last of a blend."""
        rows = sampled(np.arange(len(numbers)))
        own, tables = (
            numbers[rows],
            [self._predicted(one.values["prediction"])[rows] for one in alike],
        )
        owners = [one for one, table in zip(alike, tables, strict=True) for _ in table.T]
        if (
            bits := SortedColumns(matrix := np.hstack(tables)).agreement(own).bits
        ).max() >= PROOF_BITS:
            return [owners[np.flatnonzero(bits == bits.max())[-1]]]
        if (
            not np.isfinite(np.c_[matrix, own]).all()
            or len(np.unique(own)) < _ROWS_PER_WEIGHT * len(owners) + 8
        ):
            return []
        matrix, own = matrix - matrix.mean(axis=0), own - own.mean()
        weights = np.linalg.lstsq(matrix, own, rcond=_EXACT)[0]
        is_blend = np.std(own - matrix @ weights) < _EXACT * np.std(own)
        return [owners[np.abs(weights * matrix.std(axis=0)).argmax()]] if is_blend else []

    def _pooled_from(self, numbers: Array, made: list[Call]) -> list[Call]:
        """The folds of the latest loop, if these are their predictions in some order."""
        last = next((one for one in reversed(made) if one.kind == "predict"), made[-1])
        folds = [one for one in made if one.site == last.site and one.n_rows < len(numbers)]
        tables = (self._predicted(fold.values["prediction"]) for fold in folds)
        is_pooled = (np.isin(table, numbers).all(axis=0).any() for table in tables)
        return (
            folds if sum(fold.n_rows for fold in folds) == len(numbers) and all(is_pooled) else []
        )


def _vector(value: Any) -> Any:
    """One value for each row, or a single number; None for anything else."""
    if not is_table(value):
        return value if isinstance(value, Real) or getattr(value, "shape", None) == () else None
    shape = getattr(value, "shape", None) or (len(value),)
    if sparse.issparse(value) or not 0 < np.prod(shape) == max(shape):
        return None
    return value if len(shape) == 1 else as_array(value).ravel()
