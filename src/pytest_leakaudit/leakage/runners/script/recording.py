"""Read a recording: pair predictions with metrics, settle their rows, and give each a role."""

from collections.abc import Hashable
from itertools import takewhile

import numpy as np

from ....core.hashing import hash_rows
from ....core.tables import Array, Rows, as_array, is_missing
from .agreement import is_made_from
from .calls import BY_HAND, Call, Origin
from .evaluations import Holdout, Scored, holdouts_of
from .sources import NO_ROWS, Sources, distinct_rows

# One line may score training, validation and test rows. More turns are batches of one set.
_SIDES = 3


class RecordingReader:
    def __init__(self, calls: dict[str, Call], sources: Sources) -> None:
        self.calls, self.sources = calls, sources
        self._variants: dict[Hashable, dict[str | None, int]] = {}
        self._decisions = [call for call in calls.values() if call.kind == "decision"]
        self._found: list[Scored] = []
        self._splits = [call.origin.sides for call in calls.values() if len(call.origin.sides) == 2]

    def evaluations(self) -> list[Scored]:
        scores = self._scores_by_hand()
        for call in self.calls.values():
            if call.kind == "predict":
                self._add_prediction(call)
            elif call.kind == "metric" and (call.name != BY_HAND or call.site in scores):
                self._add_metric(call)
        for one in self._found:
            self._settle_rows(one)
            self._settle_split(one)
            self._add_decisions(one)
        found = [one for one in self._found if one.metrics or self._may_be_scored_by_hand(one)]
        found = [one for one in found if not self._is_one_class_of(one, found)]
        clean = [o for o in found if len(o.loaded) and not (len(o.shared) or _has_fitted_X(o))]
        for one in found:
            one.role = "training" if self._is_training(one, clean) else "test"
        holdouts = holdouts_of(found)
        for holdout in holdouts:
            if any(_is_validation(holdout, other) for other in holdouts):
                holdout.assign("validation")
        return found

    def _scores_by_hand(self) -> set[str]:
        """The sites that hold something against the label that the script compares last.

        Each must keep to the same rows, or to the sides of splits, as minibatches do not.
        """
        calls = [call for call in self.calls.values() if call.name == BY_HAND]
        label = next((call.origin.labels[0] for call in reversed(calls) if call.origin.labels), ())
        last = {call.site: call.origin.label_rows for call in calls}
        sides = [side for split in self._splits for side in split]
        return last.keys() - {
            call.site
            for call in calls
            if label not in call.origin.labels
            or not any(_are_same(call.origin.label_rows, s) for s in (last[call.site], *sides))
        }

    def _add_decisions(self, one: Scored) -> None:
        """A difference counts if it is from the labels, and a comparison if it decides a class."""
        own, store = {call.key for call in one.calls}, self.sources.store
        calls = [call for call in self._decisions if own.intersection(call.uses)]
        if calls and self._is_forecast(one):  # one is cut only for the sake of a report
            calls = [call for call in calls if call.name == "sub"]
        one.decisions = [call for call in calls if call.name == "threshold"]
        for call in (call for call in calls if call.name != "threshold" and one.labels):
            cells = self.sources.cells(one.labels[0][0], one.label_rows)
            labels = [role for role, key in call.values.items() if is_made_from(store[key], cells)]
            # The labels themselves may seem to be made from the predictions, if those are perfect.
            if "prediction" not in labels and (labels or call.name != "sub"):
                one.decisions.append(call)

    def _is_forecast(self, one: Scored) -> bool:
        keys = [fit.values["y"] for fit in one.fits] + [m.values["truth"] for m in one.metrics]
        has_many = any(len(np.unique(hash_rows(self.sources.store[key]))) > 2 for key in keys[:1])
        return has_many and all(call.name in ("predict", "score") for call in one.predictions)

    def _add_prediction(self, call: Call) -> None:
        own = [one for one in self._found if call.fits and one.first_call.fits == call.fits]
        if same := [one for one in own if one.first_call.values["X"] == call.values["X"]]:
            same[0].predictions.append(call)
            return
        fits = [self.calls[key] for key in call.fits if key in self.calls]
        turn = sum(one.first_call.site == call.site for one in own) if fits else 0
        self._found.append(Scored(fits, [call], turn=min(turn, _SIDES)))

    def _add_metric(self, call: Call) -> None:
        rows, prediction = call.origin.label_rows, call.values["prediction"]
        alike = [one for one in reversed(self._found) if one.first_call.n_rows == call.n_rows]
        exact = [
            o for o in alike if prediction in (p.values.get("prediction") for p in o.predictions)
        ]
        values = as_array([] if exact else self.sources.store.get(prediction, []))
        if len(values) > 1 and np.all(values == values[0]):  # a baseline, not a model
            return
        same = [rows, *([] if rows is None else self.sources.joined(rows))]
        on_rows = [one for one in alike if any(_are_same(r, _guessed_rows(one)) for r in same)]
        nearby = [one for one in alike[:1] if _may_be_shifted(rows, _guessed_rows(one))]
        if owners := [one for one in exact if one in on_rows] or exact or on_rows or nearby:
            owners[0].metrics.append(call)
        elif folds := self._folds_within(rows, call.n_rows):
            for fold in folds:
                fold.pooled.append(call)
        elif wholes := [one for one in self._found if self._is_part_of(call, one)]:
            wholes[-1].partial.append(call)
        else:
            self._found.append(Scored(metrics=[call]))

    def _is_part_of(self, metric: Call, one: Scored) -> bool:
        rows, whole = metric.origin.label_rows, _guessed_rows(one)
        if whole is None or metric.n_rows > len(whole):
            return False
        fitted = (fit.origin.rows for fit in one.fits if fit.origin.rows is not None)
        is_training = any(2 * np.isin(trained, whole).sum() > len(trained) for trained in fitted)
        # With no fit in sight, one fold's training rows seem to hold the next fold.
        is_fold = not one.predictions and any(_are_same(rows, side) for _, side in self._splits)
        return not (is_training or is_fold) and (rows is None or bool(np.isin(rows, whole).all()))

    def _folds_within(self, rows: Rows | None, length: int) -> list[Scored]:
        """The latest evaluations from one line that together have these rows."""
        traced = [one for one in reversed(self._found) if one.first_call.origin.rows is not None]
        for site in dict.fromkeys(one.first_call.site for one in traced):
            folds = [one for one in traced if one.first_call.site == site]
            ends = np.cumsum([one.first_call.n_rows for one in folds])
            if length in ends[1:]:
                folds = folds[: np.searchsorted(ends, length) + 1]
                together = np.sort(np.r_[*(one.first_call.origin.rows for one in folds)])
                if rows is None or _may_be_shifted(np.sort(rows), together):
                    return folds
        return []

    def _settle_rows(self, one: Scored) -> None:
        """Labels are traced more surely than features, which a lag or a window can mislead."""
        fit, rows = one.fits[-1].origin if one.fits else Origin(), one.first_call.origin.rows
        metric = next((call.origin for call in one.metrics if call.origin.labels), Origin())
        ahead = _constant_step(fit.label_rows, fit.rows)
        if metric.label_rows is not None:
            one.label_rows, one.labels = metric.label_rows, metric.labels
            if rows is None or self._share_a_table(rows, one.label_rows):
                is_shifted = ahead and self._share_a_table(fit.rows, fit.label_rows)
                rows = _shifted(one.label_rows, -ahead if ahead and is_shifted else 0)
        elif rows is not None and (ahead is not None or not fit.labels):
            one.label_rows, one.labels = _shifted(rows, ahead or 0), fit.labels
        elif rows is not None:
            joined = (
                r for r in self.sources.joined(rows) if self._share_a_table(r, fit.label_rows)
            )
            one.label_rows, one.labels = next(joined, NO_ROWS), fit.labels
        one.rows = NO_ROWS if rows is None else rows
        if one.knows_training:
            origins = [call.origin for call in one.fits]
            one.trained = np.r_[*(o.rows for o in origins)]
            one.trained_labels = np.r_[*(o.label_rows if o.labels else o.rows for o in origins)]
        elif len(one.label_rows):
            one.trained = one.trained_labels = self._other_rows(one)

    def _settle_split(self, one: Scored) -> None:
        wanted = one.rows, one.label_rows, one.trained
        for call in takewhile(lambda call: call is not one.first_call, self.calls.values()):
            sides = call.origin.sides if call.kind == "split" else ()
            one.split = call if any(_are_same(a, b) for a in sides for b in wanted) else one.split
        if one.split is not None and (given := one.split.origin.rows) is not None:
            tables = self._variants.setdefault((one.split.site, hash(given.tobytes())), {})
            variant = tables.setdefault(one.split.values.get("table 0"), len(tables))
            one.variant = self.sources.holding(given)[0].start, variant

    def _share_a_table(self, *both: Rows | None) -> bool:
        a, b = (self.sources.holding(NO_ROWS if rows is None else rows) for rows in both)
        return not set(a).isdisjoint(b)

    def _other_rows(self, one: Scored) -> Rows:
        """With no fit to go by: the other side of the split, or all other labelled rows."""
        for first, second in reversed(self._splits):
            if _are_same(first, one.label_rows) and 2 * len(first) > len(second):
                return second
            if _are_same(second, one.label_rows):
                return first
        rest = np.delete(self.sources.rows, one.loaded)
        return rest[self._has_labels(one, rest)] if one.labels else NO_ROWS

    def _has_labels(self, one: Scored, rows: Rows) -> Array:
        return ~is_missing(self.sources.cells(one.labels[0][0], rows))

    def _may_be_scored_by_hand(self, one: Scored) -> bool:
        """Predictions that reach no metric of ours count if their rows have labels."""
        if not one.fits:
            return False
        others = [o for o in self._found if o is not one and o.fits == one.fits and len(o.loaded)]
        if not len(one.loaded):
            return not len(one.rows) and not others and one.first_call.n_rows > 1
        apart = [other for other in others if not len(other.shared)]
        if not one.labels:  # a derived label may not exist yet, as for a forecast
            return not any(other.metrics for other in apart)
        larger = (other.loaded for other in apart if len(other.loaded) > len(one.loaded))
        is_a_part = any(np.isin(one.loaded, rows).all() for rows in larger)
        return bool(self._has_labels(one, one.loaded).all()) and not is_a_part

    def _is_one_class_of(self, one: Scored, others: list[Scored]) -> bool:
        """Such as for a sensitivity: the labels choose its rows, and all the rows are judged."""
        wholes = (
            o.loaded for o in others if o.fits == one.fits and len(o.loaded) > len(one.loaded)
        )
        if not (one.fits and one.metrics and len(one.rows)):
            return False
        truth = hash_rows(self.sources.store[one.metrics[0].values["truth"]])
        return not np.ptp(truth) and any(np.isin(one.rows, rows).all() for rows in wholes)

    def _is_test_side(self, one: Scored) -> bool:
        return any(_are_same(distinct_rows(second), one.loaded) for _, second in self._splits)

    def _is_training(self, one: Scored, clean: list[Scored]) -> bool:
        """`clean` are the evaluations that share no row with their fit."""
        if _has_fitted_X(one):
            # A calibrator or a blend that is fitted to the test rows is tested nowhere else.
            on_test_rows = any(
                o.labels == one.labels and _are_same(o.loaded, one.loaded) for o in clean
            )
            return not (on_test_rows and one.metrics) or any(o.fits == one.fits for o in clean)
        if not one.knows_training:
            return len(one.loaded) > len(one.trained) and not self._is_test_side(one)
        if not len(one.shared):
            return False
        has_all = len(one.shared) == len(distinct_rows(one.trained_labels))
        has_only = len(one.shared) == len(one.loaded)
        is_a_look = (has_all or has_only) and not (one.metrics or self._is_test_side(one))
        # With `has_all`, also a model that is refitted on all rows, and then applied to them.
        is_tested = any(has_all or other.fits == one.fits for other in clean)
        return (has_all and has_only) or is_a_look or is_tested


def _is_validation(holdout: Holdout, other: Holdout) -> bool:
    """Rows that train a model which is scored on other rows, one way only, are not a test."""
    if not holdout.is_apart_from(other) or holdout.trains_on(other):
        return False
    return other.trains_on(holdout) and all(len(m.shared) < len(m.loaded) for m in other.members)


def _has_fitted_X(one: Scored) -> bool:
    fitted = {fit.values[role] for fit in one.fits for role in ("X", "y")}
    return any(call.values["X"] in fitted for call in one.predictions)


def _guessed_rows(one: Scored) -> Rows | None:
    return one.first_call.origin.rows if one.predictions else one.first_call.origin.label_rows


def _are_same(a: Rows | None, b: Rows | None) -> bool:
    return a is not None and b is not None and np.array_equal(a, b)


def _shifted(rows: Rows, step: int) -> Rows:
    return np.where(rows < 0, rows, rows + step)


def _constant_step(a: Rows | None, b: Rows | None) -> int | None:
    if a is None or b is None or len(a) != len(b):
        return None
    steps = (a - b)[(a >= 0) & (b >= 0)]
    return int(steps[0]) if len(steps) and not np.ptp(steps) else None


def _may_be_shifted(a: Rows | None, b: Rows | None) -> bool:
    return a is None or b is None or _constant_step(a, b) is not None
