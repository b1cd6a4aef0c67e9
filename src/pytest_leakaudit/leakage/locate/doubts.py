"""Check a suspect step against the values before it: name the step that made the mix, or none.

A mix is sure to start at a step only if all that came before is known to be harmless. Where rows
were lost on the way, an earlier step may have made it, and this one only put it in place.
"""

from typing import NamedTuple

from .differences import Difference, ancestry, names_other_columns
from .rows import MIN_ROWS


class InDoubt(NamedTuple):
    reason: str


def origin_of(mix: Difference, labels: bool) -> Difference | InDoubt:
    """Where a mix was made, if the values leave no doubt."""
    if mix.reads_afresh or mix.change.form == "model":
        return mix
    if mix.step.is_for:  # It computes nothing, though the runs may differ in their rounds.
        return InDoubt(f"the two runs could not be matched in the loop at {mix.step.place}")
    if mix.causes and all(_is_unused(cause, mix) for cause in mix.causes):
        return InDoubt(f"the data could not be followed up to {mix.step.place}")
    handed = [cause for cause in mix.causes if cause.step.place != mix.step.place]
    for cause in handed:
        if cause.change.form == "opaque":
            return _between(cause, mix, "an object that cannot be read")
        if labels and cause.kind == "item" and not cause.step.rounds:
            return _between(cause, mix, "a single value, which may equal a label by chance")
    behind = ancestry([mix], lambda cause: cause.kind in ("item", "unclear", "copy", "carrier"))
    loose = [one for one in behind if _is_loose(one, labels)]
    makers = [one for one in loose if _made_cells(one)]
    if mix.marks is None:  # a statistic, perhaps of earlier ones
        totals = (one for one in makers if one.step.place != mix.step.place and _may_be_totals(one))
        return next((_between(one, mix) for one in totals), mix)
    if not mix.is_reached or mix.marks.guessed:
        return mix
    made = mix
    while len(made.causes) == 1 and made.causes[0].change.digests == mix.change.digests:
        made = made.causes[0]
    if made.kind == "contained":  # It was taken from other rows, and seemed to bring them along.
        return made
    if makers and _is_surely_made(makers, mix):
        return makers[0]
    # Taking the probed rows alone may be as much at fault as what is done with them.
    loose += filter(_has_only_probed_rows, handed)
    if earlier := [one for one in loose if one.step.place != mix.step.place]:
        return _between(earlier[0], mix)
    if not labels and any(_is_resized(cause, mix) for cause in mix.causes):
        return InDoubt(f"it enters at or before {mix.step.place}, where the rows are regrouped")
    return mix


def _is_unused(cause: Difference, mix: Difference) -> bool:
    """Whether a column was merely in the table, of which the statement names other columns."""
    is_namesake = mix.name is not None and str(cause.name) in str(mix.name)  # as in "price_mean"
    is_named = cause.name in mix.step.words or (is_namesake and not mix.step.picks)
    return cause.change.in_table and not is_named and names_other_columns(cause.change, mix.step)


def _is_resized(cause: Difference, mix: Difference) -> bool:
    """Whether a step has other rows than its cause, and whose they are is not certain."""
    if not (cause.marks and mix.marks):
        return False
    before, after = len(cause.marks.watched), len(mix.marks.watched)
    if after > 2 * before and mix.change.is_drawn_from([cause.change]):
        return True  # Each row has met many others, of which a filter may keep the harmless ones.
    return before != after >= MIN_ROWS and not (cause.marks.in_place and mix.marks.in_place)


def _has_only_probed_rows(found: Difference) -> bool:
    return bool(found.kind == "contained" and found.marks and not found.marks.watched.any())


def _is_surely_made(makers: list[Difference], mix: Difference) -> bool:
    """Whether the first of the steps that made cells without rows is the one at fault."""
    first = makers[0]
    is_one_line = all(one.step.place == first.step.place for one in makers)
    if is_one_line and first.step.place == mix.step.place:
        return True
    if any(one.is_taken_from_a_table and one.step.place == first.step.place for one in makers):
        return True
    is_only_placed = mix.change.is_drawn_from([one.change for one in makers])
    return is_only_placed and bool(is_one_line or first.marks or first.kind == "item")


def _is_loose(found: Difference, labels: bool) -> bool:
    """Whether it has probed values but no rows, and is more than a padded copy."""
    if found.kind == "unclear":
        shorter = [o.change for o in found.origins if 0 < o.change.size < found.change.size]
        return bool(found.step.before) or not found.change.is_drawn_from(shorter)
    return found.kind == "item" and not labels  # Labels may be copied one by one.


def _made_cells(found: Difference) -> bool:
    """A loop takes each row in its turn: the fault is in what is done with it."""
    is_new = all(cause.change.digests != found.change.digests for cause in found.causes)
    return is_new and (found.step.is_subscript or not found.step.picks)


def _may_be_totals(found: Difference) -> bool:
    origins = [origin.change for origin in found.origins]
    is_same_size = any(origin.size == found.change.size for origin in origins)
    return found.kind == "unclear" and not (is_same_size or found.change.is_drawn_from(origins))


def _between(
    first: Difference, last: Difference, cause: str = "values whose rows are unknown"
) -> InDoubt:
    start, end = first.step.place, last.step.place
    return InDoubt(f"it enters between {start} and {end}, where the data passes through {cause}")
