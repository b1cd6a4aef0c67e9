"""The script audit: run a script or notebook as it is, and prove what leaks into its score."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, get_args

from ..core.audits import asserting, audit
from ..core.progress import Progress
from ..core.results import AuditResult, Figure, to_builtins
from ..core.seeds import Rng, resolve_seed
from ..core.settings import Tolerance, resolve_n_jobs, resolve_tolerance
from ..core.tables import Array, as_array, as_names
from ..core.text import first_few
from .engine.script.findings import Check, ScriptAudit, ScriptFinding, place
from .engine.script.judge import judge
from .engine.script.sizing import true_labels
from .engine.script.verdict import conclude
from .gain.encoding import within_unit_range
from .gain.scoring import Scoring, task_of_scoring
from .locate import Location
from .runners.sandbox import Sandbox, Target
from .runners.script.calls import ScriptJob
from .runners.script.evaluations import Role, Scored
from .runners.script.models import NOTHING
from .runners.script.session import PRELOAD, ScriptSession

# A report lists this many evaluations; a loop over settings and folds can make thousands.
_MOST_LISTED = 50


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One model's predictions for one set of rows.

    Attributes
    ----------
    role : {"test", "validation", "training"}
        Validation rows feed a model that is scored on other rows. Only tests are judged.
    location : Location
        The metric's line, or that of the prediction if no metric was seen.
    model, source : str or None
        The model's class, and the name of what the rows were loaded from.
    n_rows : int
    judged : bool
    y_true, y_pred : array or None
        The labels as the script codes them, and the predictions.
    y_prob : array or None
        The probabilities, if the script asked for them. With two classes, those of the second.
    """

    role: Role
    location: Location
    model: str | None
    source: str | None
    n_rows: int
    judged: bool
    y_true: Array | None = field(repr=False)
    y_pred: Array | None = field(repr=False)
    y_prob: Array | None = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class ScriptResult(AuditResult):
    """The leaks of a script, and the evaluations that it made.

    Attributes
    ----------
    findings : tuple of ScriptFinding
        One for each line where a leak enters, also if it is within the budget.
    evaluations : tuple of Evaluation
        In the order of the script. `to_dict()` leaves out their labels and predictions.
    advice : str or None
        What to change, or what to pass for a verdict.
    scoring : str or None
        The score in which A−B is measured.
    n_runs : int
        How often the script was run.
    seed : int
        The `rng` that reproduces this result.
    """

    kind: ClassVar[str] = "script"

    name: str
    findings: tuple[ScriptFinding, ...]
    _evaluations: tuple[Evaluation, ...]
    advice: str | None
    checks: tuple[Check, ...]
    scoring: str | None
    tolerance: Tolerance
    n_runs: int
    seed: int

    @property
    def evaluations(self) -> tuple[Evaluation, ...]:
        return self._evaluations

    @property
    def figure(self) -> Figure | None:
        sized = [(f.delta, f.interval) for f in self.findings if f.delta is not None]
        return Figure("A−B", *max(sized, key=lambda pair: pair[0])) if sized else None

    def details(self) -> Iterator[str]:
        indent = " " * 15
        for finding, following in zip(self.findings, [*self.findings[1:], None], strict=False):
            yield f"{finding.kind:<15}{place(finding.location)}   {finding.location.source}"
            if following and (following.reason, following.delta) == (finding.reason, finding.delta):
                continue
            yield indent + finding.reason
            if finding.delta is not None:
                interval = " [{:.3f}, {:.3f}]".format(*finding.interval) if finding.interval else ""
                yield (
                    f"{indent}{finding.scoring}  A {finding.score_real:.3f}   "
                    f"B {finding.score_sham:.3f}   A−B {finding.delta:+.3f}{interval}"
                )
        if self.advice is not None:
            yield from self.advice.splitlines()

    def to_dict(self) -> dict[str, Any]:
        names = ("role", "location", "model", "source", "n_rows", "judged")
        listed = [{n: getattr(e, n) for n in names} for e in self.evaluations[:_MOST_LISTED]]
        counts = {"evaluations": to_builtins(listed), "n_evaluations": len(self.evaluations)}
        return super().to_dict() | counts


@audit
def audit_no_leakage(
    run: str | os.PathLike[str] | Callable[[], object],
    *,
    args: Sequence[str | os.PathLike[str]] = (),
    cwd: str | os.PathLike[str] | None = None,
    y: Hashable | Iterable[Hashable] | None = None,
    groups: Hashable | None = None,
    loaders: str | Iterable[str] = (),
    checks: Check | Iterable[Check] = ("label", "preprocessing", "overlap"),
    tolerance: Tolerance | None = None,
    scoring: Scoring = None,
    network: bool = False,
    timeout: float | None = None,
    rng: Rng = None,
    n_jobs: int | None = None,
) -> ScriptResult:
    """Test whether held-out rows leak into the score of a script, which is run as it is.

    The script is recorded once, and then replayed with the same split and other held-out labels
    or features in what it loads. Runs happen in a child process, and change none of your files.

    Parameters
    ----------
    run : path or callable
        A script, a notebook, or a function such as `main`. It loads, splits, fits and scores.
    args : sequence of str
        Its command line.
    cwd : path, optional
        Where it runs: by default a notebook's folder, and the current one otherwise.
    y : column name or list of them, optional
        The loaded columns that the label is made from, where they cannot be told.
    groups : column name, optional
        A loaded column, such as a patient's id, whose values must not be on both sides.
    loaders : sequence of str
        Dotted names of your own functions that return the data, such as `"project.db.load"`.
    checks : sequence of {"label", "preprocessing", "overlap"}
        The kinds of leak to look for.
    tolerance : "strict" or float, optional
        A budget for the A−B of label leaks. Any other leak fails whatever the budget.
    scoring : str or callable, optional
        The score for A−B; by default the script's own metric.
    network : bool
        Whether the script may connect to anything. Its loaders always may, once.
    timeout : float, optional
        Seconds for each run.
    rng : int or numpy.random.Generator, optional
        Seeds the probes, and whatever the script leaves unseeded.
    n_jobs : int, optional
        How many replays may run at a time.

    Returns
    -------
    ScriptResult
        Inconclusive if the data, the labels or the held-out rows could not be followed.

    References
    ----------
    Kaufman, Rosset, Perlich and Stitelman (2012), "Leakage in data mining: formulation, detection,
    and avoidance", ACM Transactions on Knowledge Discovery from Data 6(4).

    Examples
    --------
    >>> def train():
    ...     from sklearn import datasets, linear_model, model_selection, preprocessing
    ...
    ...     X, y = datasets.load_wine(return_X_y=True)
    ...     X = preprocessing.scale(X)
    ...     X_train, X_test, y_train, y_test = model_selection.train_test_split(X, y)
    ...     linear_model.LogisticRegression().fit(X_train, y_train).score(X_test, y_test)
    >>> [finding.kind for finding in audit_no_leakage(train).findings]
    ['preprocessing']
    """
    target = Target.checked(run, args, cwd)
    tolerance, n_jobs = resolve_tolerance(tolerance), resolve_n_jobs(n_jobs)
    seed = resolve_seed(rng)
    chosen, loader_names = _read_checks(checks), _read_loaders(loaders)
    label_names, group_names = _read_names("y", y), _read_names("groups", groups)
    if len(group_names) > 1:
        raise ValueError(f"groups must name one loaded column, got {len(group_names)} names")
    task_of_scoring(scoring)
    budget = None if tolerance == "strict" else tolerance

    with (
        Sandbox(target, network=network, timeout=timeout, preload=PRELOAD) as box,
        Progress(f"auditing {target.name}, runs") as progress,
    ):
        job = ScriptJob(box.store, seed, loader_names, label_names, target.defined_in)
        session = ScriptSession(box, job, progress)
        _check_loaded(session, y=label_names, groups=group_names)
        found = ScriptAudit(session, chosen, group_names, scoring, budget, n_jobs)
        if session.job.hidden:
            names = first_few([Path(path).name for path in session.job.hidden])
            found.notes.append(f"run as if its own cache were not there: {names}")
        if not session.job.follows_operators:
            found.notes.append("operators were not followed, as Numba or another process runs them")
        judge(found)
        conclusion = conclude(found)
        evaluations = [_evaluation(e, session, e in found.judged) for e in session.evaluations]

    return ScriptResult(
        verdict=conclusion.verdict,
        headline=conclusion.headline,
        advice=conclusion.advice,
        notes=tuple(dict.fromkeys([*conclusion.notes, *box.refusals])),
        name=target.name,
        findings=tuple(found.findings),
        _evaluations=tuple(evaluations),
        checks=chosen,
        scoring=next((f.scoring for f in reversed(found.findings) if f.scoring), None),
        tolerance=tolerance,
        n_runs=session.n_runs,
        seed=seed,
    )


assert_no_leakage = asserting(audit_no_leakage)


def _read_checks(checks: Any) -> tuple[Check, ...]:
    names, known = as_names(checks), get_args(Check)
    if not names or any(name not in known for name in names):
        raise ValueError(f"checks must be some of {known}, got {checks!r}")
    return tuple(check for check in known if check in names)


def _read_loaders(loaders: Any) -> list[str]:
    names = []
    for one in as_names(loaders):
        name = f"{one.__module__}.{one.__qualname__}" if hasattr(one, "__qualname__") else one
        dotted = name.replace(":", ".") if isinstance(name, str) else ""
        if not all(map(str.isidentifier, dotted.split("."))):
            raise TypeError(f'loaders must be dotted names such as "project.db.load", got {name!r}')
        names.append(dotted)
    return names


def _read_names(argument: str, given: Any) -> list[Hashable]:
    names = [] if given is None or hasattr(given, "shape") else as_names(given)
    if given is not None and not (names and all(isinstance(name, str | int) for name in names)):
        got = type(given).__name__  # its values may be the user's rows
        raise TypeError(f"{argument} must name columns of what the script loads, got a {got}")
    return names


def _check_loaded(session: ScriptSession, **arguments: list[Hashable]) -> None:
    sources = session.sources
    for argument, names in arguments.items():
        for name in (name for name in names if sources.all and not sources.named(name)):
            loaded = list(dict.fromkeys(map(str, sources.columns(sources.rows))))
            raise ValueError(
                f"{argument}={name!r} is not a column that {session.name} loads: "
                f"it has {first_few(loaded, 12)}"
            )


def _evaluation(one: Scored, session: ScriptSession, judged: bool) -> Evaluation:
    made = {
        call.name: as_array(session.store[call.values["prediction"]])
        for call in (*one.metrics, *one.predictions)
        if call.values.get("prediction", NOTHING) != NOTHING
    }
    y_true, y_prob = true_labels(one, session), made.get("predict_proba")
    if y_prob is None and y_true is not None and not _has_fractions(y_true):
        # What a scorer asked for, or a network gave.
        shares = (v for v in made.values() if _has_fractions(v) and within_unit_range(v))
        y_prob = next(shares, None)
    if y_prob is not None and y_prob.shape[1:] in ((1,), (2,)):
        y_prob = y_prob[:, -1]
    y_pred = made.get("predict", next(iter(made.values()), None))
    source, n_rows = session.sources.describe(one.loaded) or None, one.first_call.n_rows
    return Evaluation(
        one.role, one.location, one.model, source, n_rows, judged, y_true, y_pred, y_prob
    )


def _has_fractions(values: Array) -> bool:
    return values.dtype.kind == "f" and bool((values % 1).any())
