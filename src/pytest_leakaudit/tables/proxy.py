"""No single column gives the label away."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from ..core.audits import asserting, audit
from ..core.labels import Task, check_task, label_columns, read_labelled
from ..core.results import AuditResult, Figure, Verdict
from ..core.seeds import Rng, resolve_seed
from ..core.settings import finite_number
from ..core.tables import Table, as_names
from ..core.text import counted, first_few
from .proxies.predictors import AuditedColumns
from .proxies.scan import ColumnScore, Scan
from .proxies.targets import LabelColumn, targets_of

_MOST_LISTED = 10
_MOST_REPORTED = 100


@dataclass(frozen=True, kw_only=True)
class ProxyResult(AuditResult):
    """The columns that give the label away, or else those that come closest.

    Attributes
    ----------
    columns : tuple
        The proven proxies, strongest first.
    scores : tuple of ColumnScore
        Those of the first ten proxies; where there is none, of the ten strongest columns.
    scoring : str
        The measure of the first score: ``"roc_auc"`` or ``"r2"``.
    max_score : float
        The highest score allowed.
    """

    kind: ClassVar[str] = "target_proxy"

    columns: tuple[Hashable, ...]
    scores: tuple[ColumnScore, ...]
    scoring: str
    max_score: float

    @property
    def strongest(self) -> Hashable | None:
        """The column that predicts the label best."""
        return self.scores[0].column if self.scores else None

    @property
    def score(self) -> float | None:
        """The score of the strongest column."""
        return self.scores[0].score if self.scores else None

    @property
    def figure(self) -> Figure | None:
        return None if self.score is None else Figure(self.scoring, self.score)

    @property
    def advice(self) -> str | None:
        """What to change."""
        if not self.columns:
            return None
        return (
            "Drop a column that is recorded with the label or after it. One that is known in "
            "time, or that names a group which your splits keep whole, belongs in `ignore`."
        )

    def details(self) -> Iterator[str]:
        if self.verdict == "pass":
            yield f"strongest: {_describe(self.scores[0])}"
        else:
            yield from map(_describe, self.scores[:5])
        if self.advice:
            yield self.advice

    def to_dict(self) -> dict[str, Any]:
        report = super().to_dict()
        scores = [{k: v for k, v in entry.items() if v is not None} for entry in report["scores"]]
        listed = report["columns"][:_MOST_REPORTED]
        return report | {"columns": listed, "n_columns": len(self.columns), "scores": scores}


@audit
def audit_no_target_proxy(
    X: Table,
    y: Any,
    *,
    max_score: float = 0.95,
    ignore: Hashable | Iterable[Hashable] = (),
    task: Task | None = None,
    rng: Rng = None,
) -> ProxyResult:
    """Check that no one column, nor its missingness, gives the label away.

    A column fails if it predicts the label above `max_score`, or if a gap, a value or a range in it
    is in most of one class and next to none of the rest. A score that the best of so many columns
    could reach by luck is inconclusive.

    Parameters
    ----------
    X : table
        A frame, an array, a tensor, a sparse matrix, or a list of texts or records.
    y : labels, or the names of their columns in `X`
        Each column of several (multi-label, several outputs, time and event) is judged on its own.
        Rows without a label, or alone in their class, are not scored.
    max_score : float, default 0.95
        The highest out-of-fold score that one column may have: ROC-AUC (one-vs-rest, weighted by
        class size), or R² of the labels or of their ranks.
    ignore : column name or names, optional
        Columns that may be that strong.
    task : {"classification", "regression"}, optional
        Where the labels leave it open.
    rng : int or numpy.random.Generator, optional
        Accepted as in the other audits. Nothing here is drawn at random.

    Returns
    -------
    ProxyResult

    References
    ----------
    Kaufman, Rosset, Perlich and Stitelman (2012), Leakage in data mining: formulation, detection,
    and avoidance. ACM Transactions on Knowledge Discovery from Data 6(4).

    Examples
    --------
    >>> import numpy as np
    >>> y = np.arange(200) % 2
    >>> noise = np.random.default_rng(0).normal(size=(200, 2))
    >>> audit_no_target_proxy(np.c_[noise, 3 * y], y).columns
    (2,)
    """
    resolve_seed(rng)
    check_task(task)
    without_label, labels = read_labelled(X, y, task)
    targets = targets_of(labels)
    strictest = max(targets, key=lambda target: target.classifies)
    floor = 0.5 if strictest.classifies else 0
    if not floor < finite_number("max_score", max_score) < 1:
        raise ValueError(
            f"max_score must lie between {floor} and 1 for {strictest.scoring}, got {max_score!r}"
        )
    # Unless `y` names it, a label column in X is the plainest proxy of all.
    named = labels.names if all(name is None for name, _ in label_columns(y)) else ()
    features = AuditedColumns(without_label if named else X, as_names(ignore), named)
    scan = Scan(features, targets, max_score)
    verdict, headline, notes = _conclusion(scan, targets, max_score)
    scores = tuple((scan.proven or scan.strongest)[:_MOST_LISTED])
    return ProxyResult(
        verdict=verdict,
        headline=headline,
        notes=tuple(notes),
        columns=tuple(entry.column for entry in scan.proven),
        scores=scores,
        scoring=scores[0].scoring if scores else strictest.scoring,
        max_score=float(max_score),
    )


assert_no_target_proxy = asserting(audit_no_target_proxy)


def _describe(entry: ColumnScore) -> str:
    own = entry.through in ("values", "missingness", "predictable gaps")
    route = f"its {entry.through}" if own else f"{entry.through} in it"
    line = f"column {entry.column!r}, {entry.scoring} {entry.score:.3f} from {route}"
    if entry.label is not None:
        line += f", for label {entry.label!r}"
    if entry.shares:
        of_class, of_rest = entry.shares
        return f"{line}: it marks {of_class:.0%} of one class and {of_rest:.1%} of the rest"
    return f"{line}, for one class against the rest" if entry.one_class else line


def _conclusion(
    scan: Scan, targets: list[LabelColumn], max_score: float
) -> tuple[Verdict, str, list[str]]:
    measures = {each.scoring for each in scan.proven or targets}
    limit = f"{' or '.join(sorted(measures))} above {max_score:g}"
    if scan.proven:
        names = first_few([repr(entry.column) for entry in scan.proven])
        subject = f"column {names} gives" if len(scan.proven) == 1 else f"columns {names} each give"
        reason = "in most of one class, and next to none of the rest"
        if all(entry.score > max_score for entry in scan.proven):
            reason = f"{limit}, out of fold"
        return "fail", f"{subject} the label away ({reason})", []
    if not any(target.usable for target in targets):
        way_out = 'if the labels are amounts, pass them as numbers with task="regression"'
        return "inconclusive", "too few classes have the two rows that a score needs", [way_out]
    if not scan.strongest:
        return "inconclusive", "every column is constant, so none could predict the label", []
    n_rows = max(len(target.rows) for target in targets)
    size = f"{counted(n_rows, 'row')} and {counted(scan.n_predictors, 'column')}"
    way_out = "audit more rows, above all of the rarest class, or fewer columns"
    if scan.strongest[0].score > max_score:
        return "inconclusive", f"a column has {limit}, but with {size} that can be luck", [way_out]
    if not scan.judged:
        return "inconclusive", f"with {size}, even a copy of the label could be luck", [way_out]
    notes = []
    if markers := list(scan.class_markers):
        notes.append(f"one class stands apart in column {first_few(markers)}: check it")
    if n_lone := max(target.n_lone for target in scan.judged):
        notes.append(f"not scored: {counted(n_lone, 'row')} whose class has no other")
    judged = {target.name for target in scan.judged}
    if rare := [target.name for target in targets if target.name not in judged]:
        notes.append(f"too few rows to judge label {first_few(rare)}")
    return "pass", f"no single column has {limit}", notes
