"""Score every column against the label, and separate proxies from lucky columns."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from ...core.tables import Array, Table
from .column_scores import Ranked, class_scores, explained_shares
from .one_sided import FEWEST_MARKED, MOST, one_sided_marks
from .predictors import AuditedColumns, SingleColumn, Through
from .targets import LabelColumn

_SPARSE_CONTENDERS = 100  # enough that a pass names the strongest column, or one close to it


@dataclass(frozen=True)
class ColumnScore:
    """How well one column predicts the label, out of fold.

    Attributes
    ----------
    column : hashable
        Its name, or its position.
    score : float
        In the measure that `scoring` names: ``"roc_auc"`` or ``"r2"``.
    through : {"values", "missingness", "a word", "a number", "predictable gaps"}
        The part of the column that predicts. For the last, the score is that of the label in
        predicting where the column is missing.
    one_class : bool
        Whether the score is for one class against the rest, not for the whole label.
    label : hashable or None
        The column of the outcome, where that has several.
    shares : (float, float) or None
        For a one-sided column, the shares of the class and of the rest that it marks.
    """

    column: Hashable
    score: float
    through: Through
    one_class: bool = False
    scoring: str = "roc_auc"
    label: Hashable = None
    shares: tuple[float, float] | None = None


class Scan:
    """The features, scored against each of the `targets`.

    `proven` and `strongest` hold a column once, and the strongest first.
    """

    def __init__(
        self, features: AuditedColumns, targets: list[LabelColumn], max_score: float
    ) -> None:
        self._features, self._max_score = features, max_score
        self._scores: dict[LabelColumn, list[ColumnScore]] = {t: [] for t in targets if t.usable}
        # The proof of a suspect has to wait until the number of tests is known.
        self._suspects: list[tuple[ColumnScore, Callable[[int], bool]]] = []
        self.class_markers: dict[Hashable, None] = {}  # measurements that set one class apart
        on_same_rows = defaultdict(list)  # these share each column's sort
        for target in self._scores:
            on_same_rows[target.rows.tobytes()].append(target)
        self.n_predictors = max(map(self._scan, on_same_rows.values()), default=0)

        n_tests = max(1, self.n_predictors * len(self._scores))
        self.proven = _best_of_each(entry for entry, proves in self._suspects if proves(n_tests))
        # The targets whose copy would be proven.
        self.judged = [t for t in self._scores if t.proves(t.codes.astype(float), None, n_tests)]
        whole = (entry for target in self.judged or self._scores for entry in self._scores[target])
        self.strongest = _best_of_each(whole)

    def _scan(self, targets: list[LabelColumn]) -> int:
        """Score targets that have the same rows, and count the predictors."""
        wanted, count, rows = self._features.wanted, 0, targets[0].rows
        if sparse.issparse(matrix := self._features.blocks[0][1]):
            wanted, count = _contenders(matrix[rows], wanted, targets, self._max_score)
        for batch in self._features.predictor_batches(wanted, rows):
            count += len(batch)
            ranked = Ranked(np.array([predictor.values for predictor in batch]))
            for target in targets:
                if target.classifies:
                    self._score_classes(batch, ranked, target)
                else:
                    self._record(batch, explained_shares(ranked, target.standardised), target)
                self._score_gaps(batch, target)
        return count

    def _score_gaps(self, batch: list[SingleColumn], target: LabelColumn) -> None:
        """A field that is filled in for just some classes or amounts gives that much away."""
        for column, through, gaps, _ in batch if len(target.counts) > 2 else ():
            if through == "missingness" and (score := target.explains(gaps)) > self._max_score:
                entry = ColumnScore(column, score, "predictable gaps", False, "r2", target.name)
                self._suspects.append((entry, partial(target.proves, gaps, None)))

    def _record(self, batch: list[SingleColumn], scores: Array, target: LabelColumn) -> None:
        """Keep each predictor's score for the whole label."""
        for (column, through, values, _), score in zip(batch, scores.tolist(), strict=True):
            entry = ColumnScore(column, score, through, False, target.scoring, target.name)
            self._scores[target].append(entry)
            if score > self._max_score:
                self._suspects.append((entry, partial(target.proves, values.copy(), None)))

    def _score_classes(
        self, batch: list[SingleColumn], ranked: Ranked, target: LabelColumn
    ) -> None:
        """A measurement can set one class apart honestly. A flag that does so copies the label."""
        by_class = class_scores(ranked, target.codes)
        whole = by_class.best @ target.counts / len(target.rows)
        self._record(batch, whole, target)
        is_weak = whole <= self._max_score
        apart = is_weak & (by_class.best.max(axis=1) > self._max_score)
        self.class_markers |= {batch[i].column: None for i in np.flatnonzero(apart)}
        is_flag = (ranked.n_distinct == 2) | [predictor.is_category for predictor in batch]
        marks = one_sided_marks(ranked, by_class, target.codes, is_weak & ~is_flag)
        given_away = (marks[..., 0] > 0) | ((by_class.exact > self._max_score) & is_flag[:, None])
        for i in np.flatnonzero(is_weak & given_away.any(axis=1)):
            code = int(np.argmax((marks[i, :, 0] + 1) * given_away[i]))
            (own, rest), size = marks[i, code].tolist(), int(target.counts[code])
            scores = by_class.best if own > by_class.marked[i, code] else by_class.exact
            score, (column, through, values, _) = float(scores[i, code]), batch[i]
            shares = (own / size, rest / (len(values) - size)) if own else None
            entry = ColumnScore(column, score, through, True, target.scoring, target.name, shares)
            self._suspects.append((entry, partial(target.proves, values.copy(), code)))


def _best_of_each(scores: Iterable[ColumnScore]) -> list[ColumnScore]:
    best: dict[Hashable, ColumnScore] = {}
    for entry in sorted(scores, key=lambda entry: -round(entry.score, 9)):
        best.setdefault(entry.column, entry)
    return list(best.values())


def _contenders(
    matrix: Table, wanted: Array, targets: list[LabelColumn], max_score: float
) -> tuple[Array, int]:
    """The sparse columns worth scoring, and the number of other columns that are not empty.

    All zeros get one prediction, which caps a column's score. Those that could fail are scored, and
    so are those whose pattern of zeros says the most.
    """
    filled = sparse.csr_array((matrix != 0).T, dtype=float)
    n_filled, n_rows = np.diff(filled.indptr), matrix.shape[0]
    wanted, chosen = wanted & (n_filled > 0), np.zeros_like(wanted)
    for target in targets:
        if target.classifies:
            weights = (1 / target.counts[target.codes], (np.arange(n_rows), target.codes))
            shares = filled @ sparse.csr_array(weights)
            of_class = shares.max(axis=1).toarray().ravel()
            cap = (1 + of_class + n_filled / (n_rows - target.counts.max())) / 2
            promise = shares.power(2) @ target.counts - n_filled.astype(float) ** 2 / n_rows
            chosen |= (of_class > MOST) & (n_filled >= FEWEST_MARKED)
        else:
            sums, squares = filled @ target.standardised.T, filled @ target.standardised.T**2
            at_zero = sums**2 / np.maximum(n_rows - n_filled, 1)[:, None]
            cap = ((squares + at_zero) / n_rows).max(axis=1)
            promise = (sums**2 / np.maximum(n_filled, 1)[:, None] + at_zero).max(axis=1)
        chosen |= cap > max_score
        chosen[np.argsort(np.where(wanted, -promise, np.inf))[:_SPARSE_CONTENDERS]] = True
    return wanted & chosen, int(np.count_nonzero(wanted & ~chosen))
