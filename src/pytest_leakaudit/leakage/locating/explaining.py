"""For one step: which reads caused each value that differs, and is that value a mere copy?"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

from .differences import Change, Difference, Kind, Read
from .fingerprints import INDEX, Path
from .recoding import has_same_changes, is_recoding
from .single_rows import is_tally, row_behind
from .statements import Statement
from .steps import Step
from .watching import WatchedRows

_FEW_ROWS = 8  # A handful of cells is a function of anything.
_MAX_CARRIERS = 8


@dataclass
class Context:
    labels: bool  # whether labels were perturbed, rather than features
    rows: WatchedRows
    arguments: list[Read]
    by_statement: dict[Statement | None, list[Difference]]


class Explainer:
    """Explains a step, or the `piece` of its statement that gives one element of a tuple."""

    def __init__(
        self,
        step: Step,
        order: int,
        reads: list[Read],
        context: Context,
        piece: Statement | None = None,
    ) -> None:
        self._step, self._order, self._reads, self._context = step, order, reads, context
        self._roots, self.operation = step.used, step.operation
        if piece is not None:
            self._roots = step.used.intersection(
                root
                for access in piece.accesses
                for root in ([access.text] if access.text in step.used else access.names)
            )
            self.operation = piece.operation_besides(step.followed)
        if any(part.is_code for path, part in step.reads.items() if path[0] in self._roots):
            self.operation = replace(self.operation, plain=False, names_columns=False)
        elif self.operation.selectors_mix and self._has_perturbed_selector:
            self.operation = replace(self.operation, plain=False)

    def explain(self, changes: dict[Path, Change]) -> dict[Path, Difference]:
        step = self._step
        if step.previous is None:
            return {path: self._given(path, change) for path, change in changes.items()}
        pieces = step.statement.pieces if step.statement and step.role == "statement" else {}
        parts = {
            path: Explainer(step, self._order, self._reads, self._context, piece)
            for path, piece in pieces.items()
        }
        found = {
            path: (parts.get(path[:1]) or parts.get(path[:2]) or self)._explain(path, change)
            for path, change in changes.items()
        }
        return {path: difference for path, difference in found.items() if difference.sources}

    @cached_property
    def decision(self) -> Difference | None:
        """The difference that sent the runs separate ways after this step."""
        reads = self._feeding_loop(None) if self._step.role == "loop" else self._used
        found = Difference(self._step, self._order, (None,), Change(None, None), "mix", reads)
        return found if found.sources else None

    def _given(self, path: Path, change: Change) -> Difference:
        given = Difference(self._step, self._order, path, change, "given", [])
        self._context.arguments.append(Read(path, change, [given]))
        return given

    def _explain(self, path: Path, change: Change) -> Difference:
        kind, reads = self._classify(path, change)
        crossed = self._context.rows.crossed(change)
        if crossed is False:
            kind = "confined"
        elif crossed and not self._context.labels:
            kind = "mix"
        row = None
        if crossed is None and not self._context.labels:
            if (row := row_behind(self._step, change, reads)) is not None:
                kind = "copy"
            elif is_tally(self._step, change, reads):
                kind = "mix"
        # Of the writes into one column, the first that reached a watched row is enough.
        earlier = [read for read in reads if read.path == path and _has_crossed(read)]
        return Difference(
            self._step, self._order, path, change, kind, earlier or reads, crossed, row
        )

    def _classify(self, path: Path, change: Change) -> tuple[Kind, list[Read]]:
        if same := self._by_digests.get(change.digests):
            return "copy", [min(same, key=lambda read: self._distance(path, read))]
        operation, before = self.operation, self._before(path)
        namesakes = self._by_name.get(change.name, []) if change.name is not None else []
        moved = [read for read in namesakes if read.change.bags == change.bags]
        if moved and not (operation.shifts or self._is_selected):
            return "copy", moved
        if self._context.labels and (recoded := self._recoded(change)):
            return "copy", [recoded]
        if self._step.role == "loop":
            return "mix", self._feeding_loop(path[0]) + before
        reads = [read for read in self._used if read in namesakes or self._may_feed(read, change)]
        if self._context.labels:
            is_copy = not (operation.combines or self._is_selected or self._spreads(change))
        else:
            is_copy = not operation.combines or change.length is not None
        return ("copy" if operation.plain and is_copy else "mix"), reads + before

    @cached_property
    def _used(self) -> list[Read]:
        """The perturbed reads that a new value may depend on."""
        used = (read for read in self._reads if read.path[0] in self._roots or read.is_result)
        return [read for read in used if read.sources and "<changed>" not in read.path]

    @cached_property
    def _by_digests(self) -> dict[Hashable, list[Read]]:
        reads: dict[Hashable, list[Read]] = {}
        for read in self._reads:
            reads.setdefault(read.change.digests, []).append(read)
        return reads

    @cached_property
    def _by_name(self) -> dict[Hashable, list[Read]]:
        reads: dict[Hashable, list[Read]] = {}
        for read in self._used:
            reads.setdefault(read.change.name, []).append(read)
        return reads

    @cached_property
    def _words(self) -> set[str]:
        return self._step.spelt

    @cached_property
    def _named(self) -> set[Path]:
        """The frames of which the statement spells out a perturbed column."""
        columns = (read for read in self._used if read.path[1:])
        return {read.path[:-1] for read in columns if read.change.name in self._words}

    def _may_feed(self, read: Read, change: Change) -> bool:
        """Whether a column that was read with its whole frame can be behind a new value."""
        if read.change.name is None or not read.path[1:] or read.is_result:
            return True
        operation, is_named = self.operation, isinstance(read.change.name, str)
        frames = (namesake.path[:-1] for namesake in self._by_name.get(change.name, []))
        # Each column of `df - means` or `X[rows]` comes from the column of its own name.
        if operation.plain and read.path[:-1] in frames and not self._is_selected:
            if operation.reorders and not operation.combines:
                return False
            return not is_named or read.change.name in self._words
        if not is_named or read.change.name in self._words:
            return True
        if operation.names_columns and read.path[:-1] in self._named:
            return False
        # polars returns groups in any order.
        is_unordered = self.operation.names_columns and _is_reordered(change)
        is_noisy = self.operation.draws or bool(self._noisy - {read.path[0]})
        return not (is_unordered or (self._context.labels and is_noisy))

    @cached_property
    def _noisy(self) -> set[Hashable]:
        """The variables that differ for no reason of ours."""
        return {read.path[0] for read in self._reads if not read.sources} & self._roots

    def _before(self, path: Path) -> list[Read]:
        """What is changed in place builds on what it was."""
        statement = self._step.statement
        if statement is None or self._step.role in ("call", "access"):
            return []
        if self._step.role != "loop" and path[0] in statement.binds:
            return []
        replaced = len(path) == 2 and path[1] in statement.replaces
        return [] if replaced else [read for read in self._reads if read.path == path]

    def _distance(self, path: Path, read: Read) -> tuple[bool, ...]:
        """Of several reads with the same value, the nearest was most likely passed on."""
        unused = read.path[0] not in self._roots
        return read.path != path, not read.is_result, unused, read.path[-1] != path[-1]

    @cached_property
    def _has_perturbed_selector(self) -> bool:
        return any(read.path[0] in self.operation.selectors for read in self._used)

    @property
    def _is_selected(self) -> bool:
        """Whether labels choose the rows, as in `X[y == 1]`."""
        return self._context.labels and self._has_perturbed_selector

    def _spreads(self, change: Change) -> bool:
        """Whether labels changed the number of rows, or a column other than their own."""
        if not self._context.labels or change.real is None or change.real.grid is None:
            return False
        if change.length is None or change.name == INDEX:
            return True
        return (
            self.operation.sorts
            and isinstance(change.name, str)
            and change.name not in self._by_name
            and any(part.name == change.name for part in self._step.reads.values())
        )

    def _recoded(self, change: Change) -> Read | None:
        """The labels of which a column is only another spelling."""
        step, operation = self._step, self.operation
        if change.length is None or step.statement is None:
            return None
        if change.length < _FEW_ROWS and (operation.combines or not operation.plain):
            return None
        variables = [read for read in self._used if not read.is_result]
        if step.role != "call" and step.statement.changes and step.statement.repeats:
            # Built cell by cell, by whatever tests and arithmetic.
            candidates = [*variables, *self._context.arguments]
        elif all(source.is_unmixed for read in variables for source in read.sources):
            candidates = variables
        else:
            return None
        lengths = {part.grid.length for part in step.reads.values() if part.grid}
        lengths.add(sum(lengths))
        for read in candidates[-_MAX_CARRIERS:]:
            if is_recoding(change, read.change):
                return read
            rearranged = operation.reorders or change.length != read.change.length
            comparable = rearranged and not operation.shifts and change.length in lengths
            if comparable and has_same_changes(change, read.change):
                return read
        return None

    def _feeding_loop(self, name: Hashable) -> list[Read]:
        """What the unrecorded rounds fed into one variable, going by syntax and earlier rounds."""
        assert self._step.statement is not None
        feeding = self._step.statement.feeding(name)
        names = {name for statement in feeding for name in statement.reads}
        seen = [
            found for inner in feeding for found in self._context.by_statement.get(inner, [])[:50]
        ]
        reads = [read for read in self._used if read.path[0] in names]
        return [*reads, Read(("<earlier rounds>",), Change(None, None), seen)]


def _has_crossed(read: Read) -> bool:
    return any(source.crossed and source.kind == "mix" for source in read.sources)


def _is_reordered(change: Change) -> bool:
    real, probed = change.bags
    return real is not None and real == probed
