"""Which model was scored on which rows, and the sets of held-out rows among them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from ....core.tables import Rows
from ...locate import Location
from .calls import Call, LabelColumns
from .sources import NO_ROWS, distinct_rows

Role = Literal["test", "validation", "training"]


@dataclass(eq=False)
class Scored:
    """One model's predictions for one set of rows, and the metrics that they reached.

    `rows` hold the features and `label_rows` the labels, position by position, unless they could
    not be traced. `trained` are the rows that reached the fit, or those that are taken to have.
    `labels` is empty for a label that no one loaded column determines.
    """

    fits: list[Call] = field(default_factory=list)
    predictions: list[Call] = field(default_factory=list)
    metrics: list[Call] = field(default_factory=list)
    pooled: list[Call] = field(default_factory=list)  # metrics over several folds
    partial: list[Call] = field(default_factory=list)  # metrics over some of the rows
    decisions: list[Call] = field(default_factory=list)  # made by hand from the predictions
    labels: tuple[LabelColumns, ...] = ()
    split: Call | None = None  # the one that set these rows apart
    variant: tuple[int, int] = (0, 0)  # the source, and which preparation of its rows was split
    turn: int = 0  # how often this line had scored this model before, on other rows
    role: Role = "test"

    def __post_init__(self) -> None:
        self.rows = self.label_rows = self.trained = self.trained_labels = NO_ROWS
        self.first_call = (self.predictions or self.metrics)[0]
        self.model = self.fits[-1].name if self.fits else None
        self.knows_training = bool(self.fits) and all(f.origin.rows is not None for f in self.fits)
        # The same for the folds of one loop, each of which has a model of its own.
        self.line = self.first_call.site, self.turn

    @property
    def calls(self) -> list[Call]:
        return [*self.fits, *self.predictions, *self.metrics, *self.pooled, *self.decisions]

    @property
    def location(self) -> Location:
        return (self.metrics or self.pooled or self.predictions)[0].location

    @property
    def loop(self) -> Hashable:
        """The same for folds of one table, and for models of its parts, as for each shop."""
        return self.line, self.variant

    @property
    def is_mostly_trained_on(self) -> bool:
        return 2 * len(self.shared) > len(self.loaded)

    @cached_property
    def loaded(self) -> Rows:
        """The distinct loaded rows that are scored."""
        return distinct_rows(self.label_rows)

    @cached_property
    def shared(self) -> Rows:
        """Those of them that the model was trained on."""
        return self.loaded[np.isin(self.loaded, self.trained_labels)]


class Holdout:
    """Test evaluations that share their label and, unless they are `joint`, their rows."""

    def __init__(self, members: list[Scored], joint: bool = False) -> None:
        self.members, self.joint, self.first = members, joint, members[0]
        self.loaded = distinct_rows(*(one.loaded for one in (members if joint else members[:1])))
        self.fits = [fit for one in members for fit in one.fits]
        self.metrics = [metric for one in members for metric in one.metrics]
        self.calls = [call for one in members for call in one.calls]
        self.lines = {one.line for one in members if one.fits}
        self.loops, self.label = {one.loop for one in members}, self.first.labels[:1]

    def assign(self, role: Role) -> None:
        for member in self.members:
            member.role = role

    def trains_on(self, other: "Holdout") -> bool:
        known = (member for member in self.members if member.knows_training)
        return any(np.isin(other.loaded, member.trained_labels).any() for member in known)

    def is_apart_from(self, other: "Holdout") -> bool:
        """Other rows, and no fold of the same loop: folds are all tests, even those in time."""
        return self.lines.isdisjoint(other.lines) and not np.isin(self.loaded, other.loaded).any()


def holdouts_of(evaluations: Iterable[Scored]) -> list[Holdout]:
    groups: dict[object, list[Scored]] = {}
    for one in evaluations:
        if one.role == "test" and len(one.loaded):
            groups.setdefault((one.labels[:1], one.loaded.tobytes()), []).append(one)
    return [Holdout(members) for members in groups.values()]


def loops_of(holdouts: list[Holdout]) -> list[list[Holdout]]:
    """The folds of each loop. A holdout that is scored outside any loop is its only fold."""
    loops = dict.fromkeys(one.loop for holdout in holdouts for one in holdout.members)
    return [[holdout for holdout in holdouts if loop in holdout.loops] for loop in loops]
