"""The preprocessing audit: do held-out features shape what other rows get?"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from ..core.audits import asserting, audit
from ..core.progress import Progress
from ..core.seeds import Rng, generator, resolve_seed
from ..core.tables import Rows, Table, column, column_names, is_frame, n_rows, take_rows
from ..core.text import counted
from .calling.caller import Data, Trial, read_data
from .calling.splits import Fold, is_forward_in_time, make_folds
from .calling.subject import SPLIT_NAMES, check_reaches, read_subject
from .comparing.cells import EXACT, differing_columns
from .probing.cell_changes import BORROWING, Change
from .probing.feature_probes import ChangeRows
from .proving import guards
from .proving.findings import Finding, RerunResult
from .proving.investigation import Hit, Investigation, Probe, affected_columns

__tracebackhide__ = True

_STREAM = 6
_MOST_FOLDS = 5
_MOST_RETRIES = 32
_SAMPLE = 2000
_HELD_OUT_FEATURE_NAMES = ("X", "X_test", "df", "test_df")
_DESCRIPTIONS: dict[Change, str] = {
    "highest": "held-out features at their highest values",
    "lowest": "held-out features at their lowest values",
    "missing": "held-out features gone missing",
    "earlier": "held-out numbers and dates below their range",
    "above": "held-out features above their range",
    "below": "held-out features below their range",
    "unseen": "held-out features with unseen values",
}


@dataclass(frozen=True, kw_only=True)
class PreprocessingResult(RerunResult):
    kind: ClassVar[str] = "preprocessing"


@audit
def audit_no_preprocessing_leakage(
    fn: Callable[..., Any],
    X: Table,
    y: Any = None,
    *,
    cv: Any = 5,
    groups: Any = None,
    ignore: Hashable | Iterable[Hashable] = (),
    rng: Rng = None,
) -> PreprocessingResult:
    """Test that held-out features shape neither the training rows' output nor each other's.

    `fn` is written as for `audit_no_label_leakage`, and need not ask for labels.
    """
    seed = resolve_seed(rng)
    data = read_data(X, y, groups)
    subject = read_subject(fn, absent=data.absent)
    check_reaches(subject, "feature", _HELD_OUT_FEATURE_NAMES)
    folds = make_folds(cv, data.X, data.labels, data.group_codes, seed)
    folds = [folds[f] for f in np.unique(np.linspace(0, len(folds) - 1, _MOST_FOLDS).astype(int))]
    asks_for_split = subject.asks_for(SPLIT_NAMES)
    shared = None if asks_for_split else Trial("the true features")

    with Progress(f"auditing `{subject.name}`, calls") as progress:
        investigation = Investigation(subject, data, seed, ignore, progress)
        plan = _Plan(data, seed, shared)
        if not plan.useful:
            raise ValueError("X has no column that varies: nothing can leak")
        probes = list(plan.within(folds))
        first = investigation.first_output(probes[0].real)
        returned = {name for part in first.parts for name in column_names(part.table)}
        investigation.comparer.leave_out_row_numbers(first)
        del first
        # Code that is not told of a holdout may know it by itself, so that split must stand.
        untold = len(folds) == 1 and not asks_for_split
        probes += plan.repeating(folds[0]) if untold else plan.outnumbering(folds)
        investigation.check_order(probes[0].real, plan.reordered(folds[0]))
        hits = investigation.prove(probes)
        tried, room = probes, _MOST_RETRIES
        while not hits and (tried := plan.narrowed(tried, investigation.skipped)[:room]):
            hits, probes, room = investigation.prove(tried), probes + tried, room - len(tried)
        if hits:
            finding = _failure(investigation, hits, folds)
        else:
            finding = guards.finding_of_nothing(
                investigation,
                probes,
                f"held-out features do not shape what `{subject.name}` gives other rows",
            )
        location = None
        if changed := [hit for hit in hits if hit.probe.trial.rows is None]:
            location = investigation.locate(changed[0], "features")

    return PreprocessingResult(
        verdict=finding.verdict,
        headline=finding.headline,
        advice=finding.advice,
        notes=(*finding.notes, *investigation.notes()),
        columns=tuple(name for name in affected_columns(hits) if name in returned),
        location=location,
        n_calls=investigation.caller.n_calls,
        seed=seed,
    )


assert_no_preprocessing_leakage = asserting(audit_no_preprocessing_leakage)


class _Plan:
    def __init__(self, data: Data, seed: int, shared: Trial | None) -> None:
        self.data, self.seed, self.shared = data, seed, shared
        self.rng = generator(seed, _STREAM)
        # A change that touches no column of this table would be a probe that cannot fail.
        self.sample = sample = take_rows(data.X, self.rng.permutation(data.n_rows)[:_SAMPLE])
        rows = np.arange(n_rows(sample))
        self.useful = {
            change for change in _DESCRIPTIONS if _changes(sample, ChangeRows(change, rows))
        }

    def within(self, folds: list[Fold]) -> Iterator[Probe]:
        """Change half of the held-out rows and watch all others; then change their order."""
        for f, fold in enumerate(folds):
            real = self.shared or Trial(f"the true features, fold {f + 1}", fold)
            rows = self.rng.permutation(fold.test)
            halves = [np.sort(half) for half in np.array_split(rows, min(2, len(rows)))]
            for turn in [f] if len(folds) > 1 else [0, 1]:
                changes: list[Change] = ["lowest", "below"] if turn % 2 else ["highest", "above"]
                if turn < 2:
                    changes += ["unseen", "earlier"] if turn == 0 else ["unseen", "missing"]
                for position, change in enumerate(changes):
                    yield from self._probe(
                        real, fold, change, halves[(turn + position) % len(halves)]
                    )
            if len(rows) > 1:
                yield Probe(real, self.reordered(fold))

    def outnumbering(self, folds: list[Fold]) -> Iterator[Probe]:
        """A mode or a median moves only when held-out rows are the majority, so make them so."""
        training = np.unique(np.concatenate([fold.train for fold in folds]))
        everything = np.unique(np.concatenate([training, *(fold.test for fold in folds)]))
        order = self.rng.permutation(training)
        if self.data.group_codes is not None:
            order = order[np.argsort(self.data.group_codes[order], kind="stable")]
            rank = np.unique(self.data.group_codes[order], return_inverse=True)[1]
        else:
            if self.data.labels is not None:  # so that each third has every class
                order = order[np.argsort(self.data.labels.codes[order], kind="stable")]
            rank = np.arange(len(order))
        for third in np.unique(rank % 3):
            train = np.sort(order[rank % 3 == third])
            fold = Fold(train, np.setdiff1d(everything, train, assume_unique=True))
            real = self.shared or Trial("a third of the rows for training", fold, may_raise=True)
            changed = np.sort(self.rng.permutation(fold.test)[len(fold.test) // 8 :])
            for change in BORROWING:
                yield from self._probe(real, fold, change, changed)

    def repeating(self, fold: Fold) -> Iterator[Probe]:
        """The same majority without another split: the held-out rows come again, at the end."""
        assert self.shared is not None
        length = self.data.n_rows
        rows = np.concatenate([np.arange(length), np.resize(fold.test, length)])
        for change in BORROWING:
            for probe in self._probe(self.shared, fold, change, fold.test):
                yield replace(probe, trial=replace(probe.trial, rows=rows))

    def narrowed(self, probes: list[Probe], refused: Collection[Trial]) -> list[Probe]:
        """Code that refuses a new value in one column may accept it in others: split them."""
        narrowed, seen = [], set()
        for probe in probes:
            edit = probe.trial.edit
            if probe.trial not in refused or probe.real in refused:
                continue
            if not isinstance(edit, ChangeRows) or edit.change in BORROWING:
                continue
            if (edit.change, edit.spared) in seen:
                continue
            seen.add((edit.change, edit.spared))
            for spared in self._halves(edit):
                trial = replace(probe.trial, edit=replace(edit, spared=spared))
                narrowed.append(replace(probe, trial=trial))
        return narrowed

    def _halves(self, edit: ChangeRows) -> list[frozenset[Hashable]]:
        """The columns to spare in two edits that share this one's work: numbers, then texts."""
        X = self.sample
        touched = differing_columns(X, replace(edit, rows=np.arange(n_rows(X)))(X), EXACT)
        if len(touched) < 2 or sparse.issparse(X):
            return []
        names = column_names(X)
        first = set(touched[: len(touched) // 2])
        if is_frame(X):
            texts = {name for j, name in enumerate(names) if column(X, j).dtype == object}
            if (numbers := set(touched) - texts) and not texts.isdisjoint(touched):
                first = numbers
        return [frozenset(names) - half for half in (first, set(touched) - first)]

    def reordered(self, fold: Fold) -> Trial:
        return guards.permuted_rows(fold, [fold.test], self.data.n_rows, self.seed)

    def _probe(self, real: Trial, fold: Fold, change: Change, rows: Rows) -> Iterator[Probe]:
        if change not in self.useful:
            return
        watch = np.ones(self.data.n_rows, dtype=bool)
        watch[rows] = False
        edit = ChangeRows(change, rows)
        yield Probe(real, Trial(_DESCRIPTIONS[change], fold, edit=edit, may_raise=True), watch)


def _changes(X: Table, edit: ChangeRows) -> bool:
    return bool(differing_columns(X, edit(X), EXACT))


def _failure(investigation: Investigation, hits: list[Hit], folds: list[Fold]) -> Finding:
    name = investigation.subject.name
    sides = {side for hit in hits for side, _ in hit.keys}
    advice = (
        "Fit scalers, imputers, encoders and vocabularies on the training rows only, and apply "
        "them unchanged to each held-out row; give get_dummies fixed categories."
    )
    if not investigation.reader.asks_for_split:
        advice = f"Ask for `train`. {advice}"
    if all(hit.probe.watch is None for hit in hits):
        headline = f"what `{name}` gives a held-out row depends on the order of the held-out rows"
        advice = "Treat each held-out row by itself, as it will be treated in use."
    elif sides == {"test"}:
        headline = f"what `{name}` gives a held-out row depends on the other held-out rows"
    else:
        headline = f"held-out features shape what `{name}` gives the other rows"
    if is_forward_in_time(folds) and len(folds) > 1:
        advice += " If these are lags or windows, use assert_no_lookahead instead."
    return Finding("fail", f"{headline} ({counted(len(hits), 'probe')})", advice)
