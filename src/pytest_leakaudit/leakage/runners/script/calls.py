"""What one run of a script is told, and what it reports."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ....core.tables import Rows
from ...locate import Location
from ..sandbox import Store
from .sources import NO_ROWS, Edit, Source

CallKind = Literal["load", "split", "concat", "resample", "fit", "predict", "metric", "decision"]

# The name of a metric that is written with operators, or with torch.
BY_HAND = "by hand"

# The columns that a label is made from.
LabelColumns = tuple[Hashable, ...]

# The roles of the values that a fit is compared by.
INPUTS = ("X", "y", "weights", "settings")


@dataclass(eq=False)
class Origin:
    """The loaded rows that a recorded call got. A row that a resampler made is negative."""

    rows: Rows | None = None
    label_rows: Rows | None = None  # differ from `rows` for a shifted label, or one from elsewhere
    labels: tuple[LabelColumns, ...] = ()  # likeliest first
    sides: tuple[Rows, ...] = ()  # what a split or a resampler returned


@dataclass(eq=False)
class Call:
    """One call that the script made to a function that we follow.

    `site` stands for the script's whole call stack, and `key` for one of the calls from there, so
    it is the same in every run. `values` maps roles, such as "X", to keys of the shared store.
    """

    kind: CallKind
    key: str
    site: str
    location: Location
    name: str
    is_fold: bool  # made by `cross_val_score` or the like, which keeps the model to itself
    n_rows: int = 0
    values: dict[str, str] = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)  # in the recording only
    index: str = ""  # the stored identities of its rows, if they had any
    owns_index: bool = False  # they are those of the table itself, not of a neighbour
    trusts_index: bool = False  # also so if they come from a split that had to go by them
    fits: tuple[str, ...] = ()  # the fits that shaped the model that predicts
    uses: tuple[str, ...] = ()  # the calls from whose predictions a decision is made
    matrices: dict[int, str] = field(default_factory=dict)  # digests of variables, by length
    is_reused: bool = False  # its model is the recorded one
    score: float | None = None  # what a metric returned
    is_swapped: bool = False  # a metric that got the predictions first


@dataclass(frozen=True)
class Plan:
    """What a replay changes, and the work that it may spare."""

    edit: Edit = field(default_factory=Edit)
    # A fit takes the recorded model if these of its `values` are as given: always, for none.
    reuse: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    awaited: frozenset[str] = frozenset()  # the run ends after these calls
    recalled: frozenset[str] = frozenset()  # predictions that a recorded model need not repeat
    scores: Mapping[str, float] = field(default_factory=dict)  # what these metrics are to return
    traced: bool = False


@dataclass(frozen=True)
class ScriptJob:
    """Records, or replays a `plan`. A callable was `defined_in` a file."""

    store: Store
    seed: int
    loaders: Sequence[str]
    label_names: Sequence[Hashable]
    defined_in: Path | None
    plan: Plan | None = None
    earlier_store: Store | None = None  # that of an earlier recording, whose loads are not repeated
    hidden: Sequence[str] = ()  # files that the script is told are not there
    sql: Sequence[str] = ()  # statements that are to run anew, on the tables that they name
    follows_operators: bool = True
    finds_scores: bool = False  # in what the script compares by hand


@dataclass(eq=False)
class ScriptRun:
    calls: dict[str, Call] = field(default_factory=dict)
    error: str | None = None
    realigned: bool = False  # a split got other rows than recorded, and told them by their index
    trace: Any = None
    asked_for: dict[str, None] = field(default_factory=dict)  # files that it found to be there
    queries: dict[str, Location] = field(default_factory=dict)  # whose results it loaded
    statements: dict[str, Location] = field(default_factory=dict)  # all that SQLite was given
    unknown_loaders: list[str] = field(default_factory=list)
    rewrites: bool = False  # whether it made the files that were hidden from it
    sources: list[Source] = field(default_factory=list)  # in the recording only
    # Each key by which tables were joined, the key in the other table, and the columns of its own.
    joins: set[tuple[Hashable, Hashable, frozenset[Hashable]]] = field(default_factory=set)
    confused: Rows = field(default_factory=lambda: NO_ROWS)  # may have been taken for each other
