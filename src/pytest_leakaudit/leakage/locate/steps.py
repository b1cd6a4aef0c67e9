"""The record of one run: a tree of steps, with hashes of the values that each read and wrote."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from ...core.tables import Array

# A variable or parameter, then the keys, attributes or column that lead to one part of its value.
Path = tuple[Hashable, ...]
RESULT = "<result>"
HEADING = "<columns>"  # the part of a table that says which columns it has

# text: one that is long enough to hold a table, as JSON does.
# block: many columns hashed together, row by row. counter: an index that only counts the rows.
# opaque: an object that cannot be read, and is known by what it was made from.
# detail: column names, or the settings of a groupby. It explains only what nothing else does.
Form = Literal["scalar", "text", "column", "block", "index", "counter", "model", "opaque", "detail"]

# lookup: a subscript such as `y[train]`. function: a call into the user's code.
# rest: all the rounds of a long loop that were not recorded one by one.
Role = Literal["statement", "lookup", "library", "function", "rest", "source", "sink"]


@dataclass(eq=False, slots=True)
class Layout:
    """The rows that the columns of one table share."""

    length: int
    width: int
    columns: "dict[Path, Hashed]" = field(default_factory=dict)  # index levels too


@dataclass(eq=False, slots=True)
class Hashed:
    """A column, a scalar, or an object that is compared whole."""

    form: Form
    digest: int
    unordered: int | None = None  # a digest that is the same for any order of the rows
    cells: Array | None = None  # a hash for each row, while there is room for them
    layout: Layout | None = None
    name: Hashable = None
    position: int | None = None

    @property
    def is_constant(self) -> bool:
        cells = self.cells
        return cells is not None and self.unordered == (int(cells[:1].sum()) + 1) * len(cells)


Fingerprint = dict[Path, Hashed]


@dataclass(eq=False, repr=False, slots=True)
class Step:
    """One execution of a statement, or of a call or subscript inside one."""

    key: int  # the same for the matching step of any other run
    role: Role
    path: str = ""
    line: int = 0
    name: Hashable = None  # of the function, source or sink
    rounds: tuple[int, ...] = ()  # the round of each loop around it, outermost first
    words: frozenset[Hashable] = frozenset()  # what the statement spells out: columns, keys
    reads: Fingerprint = field(default_factory=dict)
    before: Fingerprint = field(default_factory=dict)  # of values that it changes in place
    writes: Fingerprint = field(default_factory=dict)
    children: "list[Step]" = field(default_factory=list)
    picks: bool = False  # It takes items out of a table, as a subscript or a `for` does.
    sees_more: bool = False  # It was given a lambda, or made calls that were not recorded.
    first_round: int | None = None  # for a later round of a `for`: the key of the first
    taken: Array | slice | None = None  # the rows that a lookup took

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def is_for(self) -> bool:
        return self.picks and self.role == "statement"

    @property
    def is_subscript(self) -> bool:
        return self.role == "lookup" or self.name == "__getitem__"

    def is_in_round_of(self, other: "Step") -> bool:
        """Whether it ran before any loop around the other step went on to its next round."""
        return self.rounds[: len(other.rounds)] == other.rounds

    def walk(self) -> "Iterator[Step]":
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(eq=False, repr=False)
class Trace:
    """What a `Tracer` recorded. It can be pickled, and holds hashes in place of tables."""

    root: Step = field(default_factory=lambda: Step(0, "function"))
    texts: dict[str, str] = field(default_factory=dict)  # of the files and cells that ran
    failure: str | None = None  # why the record is incomplete


def variable_of(path: Path) -> str:
    return str(path[0]).partition(".")[0]
