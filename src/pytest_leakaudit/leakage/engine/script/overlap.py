"""Whether a script scores rows that it trained on: the same ones, copies, or one group's."""

from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np

from ....core.hashing import MISSING, hash_cells
from ....core.seeds import generator
from ....core.tables import Array, Rows
from ....core.text import counted
from ....tables.overlap.copies import find_copied_rows
from ...locate import Location
from ...runners.script.calls import Call
from ...runners.script.evaluations import Holdout, Scored, loops_of
from ...runners.script.sources import Edit, Source, distinct_rows, recurs, spread
from .findings import Doubt, ScriptAudit, ScriptFinding, untraced

_RESAMPLE_LATER = "Split first, then resample the training rows only."
# Real tables have a few rows that differ only in an id or a date, as new customers do. Below this
# share of the held-out rows, only copies that are equal in every column count.
_FEW = 0.01
# The search for copies hashes a fold's training rows anew, so it starts where twins are most.
_MOST_FOLDS = 10
# Among the many small folds of a loop, one will hold a chance twin, as in iris. So a smaller fold
# is searched together with some training rows, and held to the standard of a usual holdout.
_FEWEST_ROWS = 30
_STREAM = 11


class OverlapCheck:
    def __init__(self, audit: ScriptAudit) -> None:
        self.audit, self.session, self.sources = audit, audit.session, audit.session.sources
        self._n_look_alikes = 0
        self._confirmed: dict[Hashable, bool] = {}  # by loop
        self._groups: Array | None = None

    def check(self, holdouts: list[Holdout]) -> None:
        audit, searched = self.audit, {}
        if "overlap" in audit.checks:  # else only a resampler that reads labels is looked for
            searched = self._searched_for_copies(holdouts)
            self._read_groups()
        for holdout in holdouts:
            found = [(one, leak) for one in holdout.members for leak in self._of_rows(one)]
            apart = (one for one in holdout.members if not one.is_mostly_trained_on)
            for one in {one.trained.tobytes(): one for one in apart}.values():
                found += [(one, leak) for leak in self._of_groups(one)]
                if holdout in searched:
                    found += [(one, leak) for leak in self._of_copies(one, searched[holdout])]
            for one, finding in (pair for pair in found if pair[1].kind in audit.checks):
                self._add(one, finding)
        if self._n_look_alikes:
            count = counted(self._n_look_alikes, "held-out row")
            audit.notes.append(f"the columns are too coarse to tell {count} from a training row")

    def _add(self, one: Scored, finding: ScriptFinding) -> None:
        audit = self.audit
        audit.leaking.append(one)
        audit.judged += [] if one in audit.judged else [one]
        at_line = [other for other in audit.findings if other.location == finding.location]
        if all(other.advice != finding.advice for other in at_line):
            # A resampler also lets held-out rows shape the others: that is the same leak.
            same = [other for other in at_line if other.kind != "overlap"]
            audit.findings = [*(other for other in audit.findings if other not in same), finding]

    def _read_groups(self) -> None:
        for name in self.sources.named(*self.audit.groups)[:1]:
            self._groups = hash_cells(self.sources.cells(name, self.sources.rows))
            if not recurs(self._groups[self._groups != MISSING]).any():
                (given,) = self.audit.groups
                reason = f"no value of groups={given!r} recurs, so none could be shared"
                advice = "Name the column of the subject, not that of the row."
                self.audit.doubts.append(Doubt(reason, advice))

    def _searched_for_copies(self, holdouts: list[Holdout]) -> dict[Holdout, int]:
        """Each loop's last fold and those with most twins, and how many rows they stand for."""
        searched: dict[Holdout, int] = {}
        for *others, last in loops_of(holdouts):
            others.sort(key=lambda fold: -self.sources.has_twin[fold.loaded].sum())
            in_all = len(distinct_rows(last.loaded, *(fold.loaded for fold in others)))
            searched = dict.fromkeys(others[:_MOST_FOLDS], in_all) | searched
            searched[last] = len(last.loaded)
        return searched

    def _of_rows(self, one: Scored) -> Iterator[ScriptFinding]:
        """What the traced rows show by themselves."""
        calls, shared = list(self.session.calls.values()), one.shared
        earlier = calls[: calls.index(one.first_call)]
        resamplers = [call for call in earlier if call.kind == "resample"]
        for number, count in sorted(Counter(-one.rows[one.rows < 0]).items(), reverse=True):
            rows, location = counted(count, "held-out row"), resamplers[number - 1].location
            reason = f"{rows} were never loaded: they are made from rows on both sides"
            yield ScriptFinding("overlap", location, reason, _RESAMPLE_LATER)
        if len(self.session.recording.confused) and len(shared) < len(one.loaded):
            shared = shared[~self.sources.has_twin[shared]]  # they were told apart by guess
        if not len(shared):  # random undersampling is no more than a split
            for call in (call for call in resamplers if not call.name.startswith("Random")):
                for kept in call.origin.sides:
                    if kept.min() >= 0 and np.isin(np.r_[one.rows, one.trained], kept).all():
                        reason = "held-out labels choose which rows are trained on and scored"
                        yield ScriptFinding("label", call.location, reason, _RESAMPLE_LATER)
            return
        if one.loop not in self._confirmed:
            self._confirmed[one.loop] = self._reach_both_sides(one, shared)
        reason = f"{len(shared):,} of the {len(one.loaded):,} held-out rows are trained on too"
        if not self._confirmed[one.loop]:
            self.audit.doubts.append(untraced(one))
        elif copier := _copier(earlier, one, shared):
            yield ScriptFinding("overlap", copier.location, reason, _RESAMPLE_LATER)
        else:
            yield ScriptFinding("overlap", _fit_of(one), reason, "Fit on the training rows only.")

    def _reach_both_sides(self, one: Scored, shared: Rows) -> bool:
        """Test the guess: other labels in these rows must show in the fit and in the metric."""
        if not one.labels:  # then some of them must have been told apart for certain
            return not np.isin(shared, self.session.recording.confused).all()
        rng, redrawn = generator(self.session.seed, _STREAM), {}
        for name in one.labels[0]:
            values = self.sources.cells(name, one.trained_labels[one.trained_labels >= 0])
            redrawn[name] = rng.choice(values, len(shared))
            # The first of them changes for certain.
            redrawn[name][0] = values[np.argmax(values != self.sources.cells(name, shared[:1])[0])]
        calls = [*one.fits[-1:], *one.metrics[:1]]
        replayed = self.session.given(Edit(rows=shared, cells=redrawn), *calls)
        pairs = ((a.values, b.values) for a, b in zip(replayed, calls, strict=True) if a)
        return all(a[role] != b[role] for a, b in pairs for role in a.keys() & {"y", "truth"})

    def _of_groups(self, one: Scored) -> Iterator[ScriptFinding]:
        if self._groups is None:
            return
        own, others = (self._groups[rows] for rows in _sides(one))
        if count := int((np.isin(own, others) & (own != MISSING)).sum()):
            (name,) = self.audit.groups
            reason = f"{count:,} held-out rows share their {name!r} with training rows"
            advice = "Keep each group on one side, as GroupShuffleSplit and GroupKFold do."
            yield ScriptFinding("overlap", _split_of(one), reason, advice)

    def _of_copies(self, one: Scored, n_held_out: int) -> Iterator[ScriptFinding]:
        (held_out, trained), sources = _sides(one), self.sources
        drops_copies = any(call.name == "duplicated" for call in self.session.calls.values())
        if drops_copies and not one.knows_training:
            trained = trained[~sources.has_twin[trained]]
        single, wanted = trained[~sources.has_twin[trained]], max(0, _FEWEST_ROWS - len(held_out))
        company = single[spread(len(single), min(wanted, len(single) // 4))]
        trained, searched = (
            np.setdiff1d(trained, company, assume_unique=True),
            np.r_[held_out, company],
        )
        training = {source.key: sources.take(source, trained) for source in self._widest(trained)}
        copied = np.zeros(sources.n_rows, dtype=bool)
        for source in self._widest(held_out) if training else ():
            found = find_copied_rows(training | {"held out": sources.take(source, searched)})
            copied[searched[source.holds(searched)]] = found >= 0
        copied[company] = False
        if copied.sum() < _FEW * n_held_out:
            copied &= sources.has_twin
        if copied.any():
            reason = f"the training rows hold copies of {counted(copied.sum(), 'held-out row')}"
            advice = "Drop duplicates before you split."
            yield ScriptFinding("overlap", _split_of(one), reason, advice)
        elif sources.has_twin[held_out].any():
            count = np.isin(sources.row_hashes[held_out], sources.row_hashes[trained]).sum()
            self._n_look_alikes = max(self._n_look_alikes, int(count))

    def _widest(self, rows: Rows) -> list[Source]:
        """Of the tables that hold some of these rows, the widest of those side by side."""
        by_width = sorted(self.sources.holding(rows), key=lambda source: len(source.columns))
        return list({source.start: source for source in by_width}.values())


def _copier(earlier: list[Call], one: Scored, shared: Rows) -> Call | None:
    """The last call that repeated some of the `shared` rows."""
    for call in reversed(earlier):
        if (given := call.origin.rows) is not None:
            counts = (np.isin(side, shared).sum() for side in call.origin.sides)
            if any(count > np.isin(given, shared).sum() for count in counts):
                return call
    sizes = {call.n_rows for call in earlier if call.kind == "split"}
    joins = [call for call in earlier if call.kind == "concat" and call.n_rows in sizes]
    return joins[-1] if joins and len(distinct_rows(one.trained)) < len(one.trained) else None


def _sides(one: Scored) -> tuple[Rows, Rows]:
    """The loaded rows that are only held out, and those that are trained on."""
    held_out, trained = distinct_rows(one.rows), distinct_rows(one.trained)
    return held_out[~np.isin(held_out, trained)], trained


def _fit_of(one: Scored) -> Location:
    return (one.fits or [one.first_call])[-1].location


def _split_of(one: Scored) -> Location:
    return one.split.location if one.split else _fit_of(one)
