"""The nodes of the data flow: values that are not the same in the two runs, and why."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple, Self

from .changes import Change
from .rows import Marks, Pair, table_of
from .steps import Path, Step

# source    the probed data itself
# noise     differs though its inputs do not, like a clock
# copy      the cells of its cause, moved or recoded one by one
# carrier   holds the labels among other things, or cannot be read
# item      stems from a single row
# order     the same cells in both runs, sorted by something that differs
# contained spares the watched rows
# unclear   its rows were lost or are only guessed, so it may be a copy or a mix
# mix       anything else, and so a leak if it reaches a sink
Kind = Literal["source", "noise", "copy", "carrier", "item", "order", "contained", "unclear", "mix"]


@dataclass(eq=False, repr=False)
class Difference:
    """A part of a value, or the outcome of a test, that the probe changed."""

    step: Step
    change: Change
    name: Hashable  # of its column, key or attribute
    marks: Marks | None = None
    kind: Kind = "mix"
    causes: "list[Difference]" = field(default_factory=list)
    has_leaked: bool = False  # It is a mix, or stems from one.
    time: int = 0
    is_picked: bool = False  # by a subscript or a `for`
    reads_afresh: bool = False  # It follows another leak, but would be one without it.

    @property
    def table(self) -> Pair | None:
        return table_of(self.change)

    @cached_property
    def is_reached(self) -> bool | None:
        """Whether it differs in a watched row."""
        return self.marks.are_reached(self.change) if self.marks else None

    @property
    def is_taken_from_a_table(self) -> bool:
        """Whether it is a cell or a row that a subscript took, as `values[at + 1]` does."""
        has_rows = any(cause.change.layout and cause.kind != "item" for cause in self.causes)
        return self.kind == "item" and self.step.is_subscript and has_rows

    @property
    def origins(self) -> "list[Difference]":
        """Its causes, with each iterator or other unreadable object replaced by what it holds."""
        held = (c.origins if c.change.form == "opaque" else [c] for c in self.causes)
        return list(dict.fromkeys(chain.from_iterable(held)))

    def settled(self, kind: Kind, causes: "list[Difference]") -> Self:
        inherits = kind != "contained" and any(cause.has_leaked for cause in causes)
        self.kind, self.causes, self.has_leaked = kind, causes, inherits or kind in ("mix", "order")
        return self


class Input(NamedTuple):
    """A difference under the name by which one step knows it."""

    path: Path
    difference: Difference


def ancestry(found: list[Difference], follows: Callable[[Difference], bool]) -> list[Difference]:
    """Some differences and all that they came from, in order, as far as `follows` allows."""
    seen, waiting = set(found), list(found)
    while waiting:
        causes = {cause for cause in waiting.pop().causes if cause not in seen and follows(cause)}
        seen |= causes
        waiting += causes
    return sorted(seen, key=lambda one: one.time)


def name_of(path: Path, change: Change) -> Hashable:
    is_member = len(path) > 1 and (change.layout is None or change.name is None)
    return path[-1] if is_member and isinstance(path[-1], str) else change.name


def likely_causes(inputs: Sequence[Input], name: Hashable, step: Step) -> list[Difference]:
    """Of each frame or container, the parts that have this name or that the step spells out.

    Where there are none, all of its parts may be behind the new value.
    """
    by_variable: dict[Hashable, list[Input]] = {}
    for one in inputs:
        by_variable.setdefault(one.path[0], []).append(one)
    causes: list[Input] = []
    unlikely: list[Input] = []
    for parts in by_variable.values():
        picked = [one for one in parts if _is_picked(one, name, step)]
        if any(one.difference.change.form != "index" for one in picked):
            # A series without a name cannot be spelt out, as when it is grouped by a named one.
            causes += picked + [one for one in parts if _is_nameless(one, step)]
        elif all(names_other_columns(one.difference.change, step) for one in parts):
            unlikely += parts
        else:
            causes += parts
    if all(one.difference.change.form == "detail" for one in causes):
        causes += unlikely
    found = list(dict.fromkeys(one.difference for one in causes))
    return [cause for cause in found if cause.change.form != "detail"] or found


def names_other_columns(change: Change, step: Step) -> bool:
    parts = change.layout.columns.values() if change.layout else ()
    names = {part.name for part in parts if part.form == "column" and isinstance(part.name, str)}
    return not names.isdisjoint(step.words) or change.form == "detail"


def _is_nameless(one: Input, call: Step) -> bool:
    change = one.difference.change
    is_lone = change.form == "column" and change.name is None and not change.in_table
    return is_lone and call.role == "library" and not call.picks


def _is_picked(one: Input, name: Hashable, step: Step) -> bool:
    path, difference = one
    own = name_of(path, difference.change)
    if isinstance(own, str) and (own == name or own in step.words):
        return True
    # A number picks a field of a record, but not a column: `X[0]` is a row.
    is_field = difference.change.layout is None and len(path) > 2 and path[-1] in step.words
    return is_field or any(isinstance(key, str) and key in step.words for key in path[1:])
