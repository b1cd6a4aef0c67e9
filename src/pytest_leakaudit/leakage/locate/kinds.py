"""Decide by its values whether a difference is a harmless copy, or mixes rows that it must not."""

from collections.abc import Sequence

import numpy as np

from .changes import is_rotation
from .differences import Difference, Kind
from .rows import MIN_ROWS
from .steps import HEADING, Hashed, Path

Verdict = tuple[Kind, list[Difference]]  # and the causes that are left

_MAX_SPELLINGS = 8  # of the labels: as given, as words, as codes, ...


class Classifier:
    """Held-out labels may only be copied; other probed values may be used within their rows."""

    def __init__(self, labels: bool, by_row: bool) -> None:
        self._labels, self._by_row = labels, by_row
        self._spellings: list[Difference] = []

    def note_source(self, source: Difference) -> None:
        if source.change.form == "column":
            self._spellings.append(source)

    def is_probed_data(self, path: Path, read: Difference) -> bool:
        """Whether an argument is the labels themselves, or has features of the probed rows."""
        marks = read.marks
        if marks is None or marks.guessed or not marks.in_place:
            return False
        if self._labels:
            return not read.has_leaked and read.kind in ("source", "copy") and len(path) == 1
        return not marks.watched[read.change.rows].all()

    def classify(self, new: Difference, assembled: bool) -> Verdict:
        """`assembled` says that it was built up in place, or in branches of one run alone."""
        causes = new.causes
        # No value shows that an array holds whatever was in memory.
        if (not causes and new.change.layout is None) or new.step.words & {"empty", "empty_like"}:
            return "noise", []
        if self._by_row and new.is_reached is False and not _has_gained_keys(new):
            return "contained" if _surely_spares(new) else "unclear", causes
        if new.change.form in ("opaque", "detail", "text"):
            has_other_columns = new.name == HEADING and None not in new.change.digests
            return "mix" if has_other_columns else "carrier", causes
        if self._labels:
            return self._of_labels(new, assembled)
        return _of_features(new), causes

    def passed_on(self, new: Difference) -> Kind:
        """For a value that is its one cause to the bit, though perhaps on other rows."""
        (cause,) = new.causes
        if self._by_row and new.is_reached and cause.is_reached is False:
            return "mix"
        return "copy" if cause.kind in ("source", "mix") else cause.kind

    def _of_labels(self, new: Difference, assembled: bool) -> Verdict:
        change, causes = new.change, new.causes
        if (same := _with_its_cells(new)) and not is_rotation(change.part, same.change.part):
            return "order" if same.kind == "order" else "copy", [same]
        copies = [cause for cause in causes if not cause.has_leaked]
        is_drawn = self._holds_only_labels(new)
        for source in copies + (self._spellings if assembled or copies == causes else []):
            if source.change.form == "column" and _is_recoded(new, source):
                if not is_drawn:
                    self._spellings = [*self._spellings[: _MAX_SPELLINGS - 1], new]
                return "copy", [source] if source in copies else copies or [source]
        is_sorted = change.is_reordered and (not is_drawn or copies != causes)
        if is_sorted and all(cause.kind == "order" or cause in copies for cause in causes):
            return "order", causes
        # What follows a sort by the label is the sort's doing only if it reads nothing else.
        causes = [cause for cause in causes if cause.kind != "order"] or causes
        if any(cause.has_leaked for cause in causes) or change.form == "model":
            return "mix", causes
        if change.layout is None:
            is_taken = is_drawn and (new.is_picked or new.name is not None or assembled)
            return "item" if is_taken or _is_one_row(new, causes) else "mix", causes
        is_unpacked = is_drawn and all(cause.change.form != "column" for cause in causes)
        is_followed = new.marks and not new.marks.guessed
        is_row_wise = causes and is_followed and new.is_reached is False and not is_unpacked
        if is_row_wise and all(_is_among_features(cause, new) for cause in causes):
            return "carrier", causes
        # Any 0s and 1s are drawn from binary labels, so the rows must tell the same story.
        is_as_long = any(cause.change.length == change.length for cause in causes)
        is_shifted = is_as_long and not (assembled or is_unpacked or new.is_picked)
        is_pooled = new.marks and new.marks.pooled and new.is_reached
        if is_drawn and (not (is_shifted or is_pooled) or _is_rearranged(new, causes)):
            return "copy", causes or self._spellings[:1]
        return "mix", causes

    def _holds_only_labels(self, new: Difference) -> bool:
        change, spellings = new.change, [known.change for known in self._spellings]
        # Row numbers and counts have 0s and 1s too, but other values as well. One may be a gap.
        most = 1 + max((spelling.n_distinct for spelling in spellings), default=0)
        is_plausible = change.in_table or new.is_picked or change.n_distinct <= most
        return bool(change.cells and is_plausible and change.is_drawn_from(spellings))


def _surely_spares(new: Difference) -> bool:
    """Once the runs order their rows differently, a watched cell may be matched by chance."""
    if new.marks is None or new.marks.guessed:
        return False
    is_exact = bool(new.marks.in_place and new.change.cells)
    if both := new.change.cells_of_each_run:  # the probed run may have the watched rows alone
        is_exact |= np.array_equal(both[0][new.marks.watched], both[1])
    return is_exact or not any(c.has_leaked or c.kind == "unclear" for c in new.causes)


def _of_features(new: Difference) -> Kind:
    causes = new.causes
    if new.is_reached:
        return "copy" if _is_rearranged(new, causes) else "mix"
    if not causes or any(cause.has_leaked for cause in causes):
        return "mix"
    if (new.is_picked and not new.marks) or _is_one_row(new, causes):
        return "item"
    return "mix" if _is_statistic(new) else "unclear"


def _is_statistic(new: Difference) -> bool:
    """Whether a value whose rows could not be followed is surely computed from several."""
    change, origins = new.change, [origin.change for origin in new.origins]
    tables = [origin for origin in origins if origin.layout]
    if change.length is None or any(1 < table.width == change.size for table in tables):
        return True  # one figure, or one for each column
    if _is_vocabulary(new):
        return True
    if change.is_drawn_from(origins):
        return False
    is_same_size = any(table.size == change.size for table in tables)
    if all(origin.kind == "item" for origin in new.origins):
        return is_same_size  # A total over the rounds of a loop keeps its size; a list grows.
    # Work on each row by itself leaves about as many cells unchanged as there were before.
    spared = min(origin.share_spared for origin in origins)
    return not (is_same_size or (change.length >= MIN_ROWS and change.share_spared > spared / 2))


def _has_gained_keys(new: Difference) -> bool:
    """Whether it lists the groups of the rows and nothing else, and one run has more."""
    is_pooled = new.marks and new.marks.pooled and not new.change.in_table
    return bool(is_pooled and not new.change.cells and _is_vocabulary(new))


def _is_vocabulary(new: Difference) -> bool:
    """Whether a column has each value of a longer one once, as the keys of a tally do."""
    change, length = new.change, new.change.length or 0
    if change.form != "column" or new.step.before or change.n_distinct != length:
        return False
    origins = (origin.change for origin in new.origins)
    return change.is_drawn_from([o for o in origins if o.n_distinct <= length < (o.length or 0)])


def _with_its_cells(new: Difference) -> Difference | None:
    """The cause that has the same cells in some order. For scalars that proves too little."""
    own = new.change.unordered
    same = [cause for cause in new.causes if None not in own and cause.change.unordered == own]
    return min(same, key=lambda cause: cause.name != new.name, default=None)


def _is_recoded(new: Difference, source: Difference) -> bool:
    fits = new.change.recodes(source.change)
    if fits is False:
        return new.change.length != source.change.length and new.change.changes_like(source.change)
    others = _other_columns(new)
    if fits:  # A constant hides its part, as a model's first predictions do in `predicted - y`.
        return not (others and all(part.is_constant for part in others))
    is_among_others = source.change.in_table and source.name not in {new.name, *new.step.words}
    return not (others or (is_among_others and not new.change.in_table))


def _other_columns(new: Difference) -> list[Hashed]:
    """The columns that a step may set the labels against, as `y - predicted` does."""
    step = new.step
    inputs = [] if step.before else [step.reads, *(child.writes for child in step.children)]
    probed = {cause.change.layout for cause in new.causes}
    changed = {cause.change.real for cause in new.causes}
    return [
        part
        for fingerprint in inputs
        for part in fingerprint.values()
        if part.layout and part.layout.length == new.change.length
        if part.form in ("column", "block") and part not in changed
        if part.layout not in probed or part.name in step.words
    ]


def _is_among_features(cause: Difference, new: Difference) -> bool:
    """Whether the labels reach a step unnamed, as one column of a table or worked into one."""
    is_unnamed = cause.name not in new.step.words and new.step.role == "library"
    is_worked_in = cause.kind == "carrier" and cause.change.layout is not None
    is_in_block = "block" in (cause.change.form, new.change.form)
    return is_worked_in or is_in_block or (cause.change.in_table and is_unnamed)


def _is_rearranged(new: Difference, causes: Sequence[Difference]) -> bool:
    """Whether a table has every changed cell of a cause, in another shape, as after a pivot."""
    wholes = [c.change for c in causes if len(c.change.rows) > len(new.change.rows)]
    if not (wholes and new.table and new.change.in_table and new.change.cells):
        return False
    n_changed = sum(len(change.rows) for change in new.table.changes() if change.form == "column")
    return any(n_changed % len(c.rows) == 0 and new.change.is_drawn_from([c]) for c in wholes)


def _is_one_row(new: Difference, causes: Sequence[Difference]) -> bool:
    """Whether it stems from items of the current round alone: a tally draws on earlier rounds."""
    are_items = (cause.kind == "item" and new.step.is_in_round_of(cause.step) for cause in causes)
    is_collection = new.step.before and (new.change.layout or new.name)  # which outlives the round
    return new.marks is None and not is_collection and all(are_items)
