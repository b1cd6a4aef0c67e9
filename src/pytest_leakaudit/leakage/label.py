"""The label audit: does the user's code read held-out labels, and what does that gain?"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Literal

from ..core.audits import asserting, audit
from ..core.labels import Task
from ..core.results import Figure
from ..core.seeds import Rng, draw_seed, generator, resolve_seed
from ..core.settings import Tolerance, resolve_n_jobs, resolve_tolerance, whole_number
from ..core.tables import Table, as_names
from .compare.comparer import Policy
from .engine.functions import RerunResult, concluded, investigating
from .engine.label_judge import LabelJudge
from .folds import make_folds, varies_with_seed
from .gain.fits import ModelPredictions
from .gain.gain import Sizer
from .gain.predictions import OwnPredictions, Predictor
from .gain.scoring import PooledScorer, Scoring
from .probes.label_probes import LabelProbes, Relabelling, Split
from .probes.shams import Relabeller
from .runners.function import label_inputs
from .runners.function.inputs import read_data
from .runners.function.runner import FunctionRunner
from .runners.function.subject import HELD_OUT_LABEL_NAMES, SPLIT_NAMES, check_reaches, read_subject
from .trials import Trial

# Most budgets are settled after three; this bounds the wait for one that is too close to call.
_BUDGET_REPEATS = 20
_SPLIT_STREAM = 5
_SHAMS: dict[str, str] = {
    Relabelling.SHUFFLED: (
        "The sham only shuffles the held-out labels, so A−B is what reading them adds."
    ),
    Relabelling.REDRAWN: (
        "A shuffle cannot size this leak, so the sham draws its labels from the training rows."
    ),
}


@dataclass(frozen=True, kw_only=True)
class LabelLeakageResult(RerunResult):
    """The verdict of the label audit, and the gain A−B.

    It also has the `columns`, `locations`, `location`, `advice`, `n_calls` and `seed` of every
    audit that reruns a function.

    Attributes
    ----------
    delta : float or None
        A−B. Exactly 0.0 when nothing changed, and None when there is nothing to score.
    interval : tuple of float or None
        Its 95% interval.
    score_real, score_sham : float or None
        A and B: the score when the code sees the true held-out labels, and when it sees the sham's.
    sham : {"shuffled", "redrawn"}
        Whether the sham shuffles the held-out labels, or draws them from the training rows.
    split_variance, sham_variance : float or None
        What A−B varies by between splits (None for one split), and between the shams of a split.
    scoring : str
        The name of the score.
    tolerance : float or "strict"
        The budget that applied.
    n_repeats, n_fits : int
        The splits that A−B was measured on, and the fits of `model` that it took.
    """

    kind: ClassVar[str] = "label_leakage"

    delta: float | None = None
    interval: tuple[float, float] | None = None
    score_real: float | None = None
    score_sham: float | None = None
    split_variance: float | None = None
    sham_variance: float | None = None
    n_repeats: int = 1
    sham: str = Relabelling.SHUFFLED
    scoring: str
    tolerance: Tolerance
    n_fits: int

    @property
    def figure(self) -> Figure | None:
        return None if self.delta is None else Figure("A−B", self.delta, self.interval)

    def details(self) -> Iterator[str]:
        if self.score_real is not None and (self.delta or self.verdict != "pass"):
            interval = "" if not self.interval else " [{:.3f}, {:.3f}]".format(*self.interval)
            yield (
                f"{self.scoring}  A (true labels) {self.score_real:.3f}   "
                f"B (sham labels) {self.score_sham:.3f}   A−B {self.delta:+.3f}{interval}"
            )
            yield _SHAMS[self.sham]
        yield from super().details()


@audit
def audit_no_label_leakage(
    fn: Callable[..., Any],
    X: Table,
    y: Any,
    *,
    model: Any = None,
    fit_on: Literal["prepared", "original"] = "prepared",
    cv: Any = 5,
    groups: Any = None,
    scoring: Scoring = None,
    task: Task | None = None,
    tolerance: Tolerance | None = None,
    ignore: Hashable | Iterable[Hashable] = (),
    n_shams: int = 5,
    n_repeats: int | None = None,
    rng: Rng = None,
    n_jobs: int | None = None,
) -> LabelLeakageResult:
    """Test whether held-out labels change what `fn` returns, and size the gain as A−B.

    Parameters
    ----------
    fn : callable
        Asks for its inputs by parameter name: `X`, `y`, `train`, `test`, `X_train`, `X_test`,
        `y_train`, `y_test`, `df`, `train_df`, `test_df`, `groups`, `seed`, `tmp_path`. Returns
        predictions for the held-out rows, or features.
    X : table
        NumPy (images too), pandas, polars, Arrow, torch, SciPy sparse, or a list of texts, paths,
        rows or records.
    y : array-like, str or list of str
        The labels, in one column or several, or their names in `X`. Rows without a label are in `X`
        and `df`, but are never held out or scored, and are in `train` only if `cv` lists them.
    model : estimator, optional
        Fitted on returned features, for A−B. Cloned for each fit, with unset seeds seeded.
    fit_on : {"prepared", "original"}, default "prepared"
        "original" fits on the untouched training rows, in the columns that `fn` keeps, and predicts
        the returned held-out rows.
    cv : int, splitter or list of (train, test), default 5
        An int gives shuffled folds, stratified for classes and grouped with `groups`.
    groups : array-like or str, optional
        When each group has one label, probes move groups whole.
    scoring : str, scorer or callable, optional
        A scikit-learn scorer or its name, or `metric(y_true, predictions)` where higher is better.
        ROC-AUC or R² by default. The last class in sorted order is the positive one.
    task : {"classification", "regression"}, optional
        Follows from `model`, `scoring`, then the labels and predictions.
    tolerance : "strict" or float, optional
        "strict" fails on any proven dependence, and a number is a budget for A−B. By default the
        project's, or "strict".
    ignore : column or list of columns, optional
        Output columns, by name or position, to leave out of the comparison and the model.
    n_shams : int, default 5
        Shams for each split.
    n_repeats : int, optional
        Splits to size the gain on: 1, or with a budget at most 20. A fixed split gets new shams.
    rng : int or numpy.random.Generator, optional
        By default the project's seed, or 0.
    n_jobs : int, optional
        Processes for calls and fits. The figures do not depend on it.

    Returns
    -------
    LabelLeakageResult

    References
    ----------
    .. [1] Kaufman, Rosset, Perlich and Stitelman, "Leakage in data mining: formulation, detection,
       and avoidance", ACM Transactions on Knowledge Discovery from Data 6(4), 2012.
    .. [2] Ambroise and McLachlan, "Selection bias in gene extraction on the basis of microarray
       gene-expression data", PNAS 99(10), 2002.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.feature_selection import SelectKBest
    >>> X, y = load_iris(return_X_y=True)
    >>> def leaky(X, y):
    ...     return SelectKBest(k=2).fit_transform(X, y)
    >>> def honest(X, y, train):
    ...     return SelectKBest(k=2).fit(X[train], y[train]).transform(X)
    >>> audit_no_label_leakage(leaky, X, y).verdict, audit_no_label_leakage(honest, X, y).verdict
    ('fail', 'pass')
    """
    stated_task = label_inputs.stated_task(task, model, scoring, fit_on)
    n_jobs, seed = resolve_n_jobs(n_jobs), resolve_seed(rng)
    tolerance = resolve_tolerance(tolerance)
    budget = None if tolerance == "strict" else tolerance
    n_shams = whole_number("n_shams", n_shams, minimum=1)
    if n_repeats is None:
        n_repeats = 1 if budget is None else _BUDGET_REPEATS
    n_repeats = whole_number("n_repeats", n_repeats, minimum=1)
    if y is None:
        raise TypeError("y must be the labels or the name of a column of X, got None")
    subject = read_subject(fn, absent={"groups"} if groups is None else ())
    check_reaches(subject, "label", HELD_OUT_LABEL_NAMES)
    data = read_data(X, y, groups, stated_task)
    labels = data.labels
    assert labels is not None
    label_inputs.check_labels(labels)
    scorer = PooledScorer(labels, scoring, data.groups)
    folds = make_folds(cv, data.X, labels, data.group_codes, seed)

    relabeller = Relabeller(labels, data.group_codes)
    shared_real = (
        None if subject.asks_for(SPLIT_NAMES) else Trial("the true labels", may_raise=False)
    )
    first_split = Split(folds, relabeller, seed, 0, shared_real)

    def split_number(number: int) -> Split:
        if number == 0:
            return first_split
        if not varies_with_seed(cv):
            return first_split.with_new_shams(number)
        split_seed = draw_seed(generator(seed, _SPLIT_STREAM, number))
        new_folds = make_folds(cv, data.X, data.labels, data.group_codes, split_seed)
        return Split(new_folds, relabeller, seed, number, shared_real)

    runner, real = FunctionRunner(subject, data, seed), first_split.reals[0]
    with investigating(runner, Policy(frozenset(as_names(ignore))), real, n_jobs) as investigation:
        first, comparer = investigation.real_output(real), investigation.comparer
        predictor: Predictor | None = None
        if label_inputs.returns_predictions(runner.reader, comparer, first, labels, model, fit_on):
            if stated_task is None:
                labels = label_inputs.as_predicted(comparer, first, labels)
                scorer = PooledScorer(labels, scoring, data.groups)
            predictor = OwnPredictions(investigation, scorer)
        elif model is not None:
            on_original = fit_on == "original"
            predictor = ModelPredictions(investigation, scorer, model, on_original, runner.seed)
        del first
        sizer = partial(
            Sizer, split_number=split_number, n_shams=n_shams, n_repeats=n_repeats, budget=budget
        )
        probes = LabelProbes(first_split, movable=isinstance(cv, Integral), X=data.X)
        judge = LabelJudge(investigation, probes, predictor, sizer, budget)
        conclusion = concluded(investigation, judge.conclude)
    return LabelLeakageResult.of(
        conclusion,
        investigation,
        seed,
        scoring=scorer.name,
        tolerance=tolerance,
        n_fits=0 if predictor is None else predictor.n_fits,
        **({} if judge.gain is None else asdict(judge.gain)),
    )


assert_no_label_leakage = asserting(audit_no_label_leakage)
