"""Lay two runs side by side, and link each value that differs to the values it came from."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from .fingerprints import INDEX, Part, Path
from .rows import Watch, has_same_changes, is_recoding
from .statements import Statement
from .steps import Step
from .watching import WatchedRows

# given: a perturbed argument. copy: cells moved or recoded, each on its own.
# confined: differs in no watched row. mix: anything else, and so a possible leak.
Kind = Literal["given", "copy", "confined", "mix"]


@dataclass(eq=False)
class Difference:
    """A part of a value, or the outcome of a test, that the perturbation changed."""

    step: Step
    order: int
    path: Path
    part: Part | None
    kind: Kind
    sources: list["Difference"] = field(default_factory=list)
    inputs: frozenset[Hashable] = frozenset()  # the texts through which the step read them
    doubtful: bool = False  # a column whose rows were lost track of


@dataclass(eq=False)
class _Read:
    path: Path
    real: Part | None
    probed: Part | None
    sources: list[Difference]  # none for noise

    @property
    def name(self) -> Hashable:
        return self.real.name if self.real else None


class Flow:
    """Every difference between two runs that stems from their arguments."""

    def __init__(self, real: list[Step], probed: list[Step], watch: Watch) -> None:
        self.watch = watch
        self.rows = WatchedRows(watch)
        self.found: dict[int, dict[Path, Difference]] = {}
        self.by_statement: dict[Statement | None, list[Difference]] = {}
        self.labels: list[_Read] = []
        self._pairs: dict[int, _Pair] = {}
        self._forks: dict[Step, Step] = {}
        twins = {step.key: step for step in probed}
        self._shared = {step.key for step in real if step.key in twins}
        for order, step in enumerate(real):
            if step.key in twins:
                pair = self._pairs[step.key] = _Pair(self, step, twins[step.key], order)
                found = self.found[step.key] = pair.differences()
                self.by_statement.setdefault(step.statement, []).extend(found.values())
        self.output = list(self.found[real[-1].key].values())

    def origin(self, step: Step, path: Path) -> Difference | None:
        """Why the value that a step wrote differs, or was written in one run alone."""
        if step.key in self._shared:
            return self.found.get(step.key, {}).get(path)
        passed = []
        while step.key not in self._shared and step.previous is not None:
            passed.append(step)
            step = self._forks.get(step, step.previous)
        self._forks.update(dict.fromkeys(passed, step))
        return self._pairs[step.key].decision if step.key in self._pairs else None


class _Pair:
    """One step, as both runs took it."""

    def __init__(self, flow: Flow, real: Step, probed: Step, order: int) -> None:
        self.flow, self.real, self.probed, self.order = flow, real, probed, order
        self.operation = real.operation
        if any(part.is_code for path, part in real.reads.items() if path[0] in real.used):
            self.operation = replace(self.operation, plain=False)

    @cached_property
    def reads(self) -> list[_Read]:
        """The reads that differ."""
        reads = []
        for path in self.real.reads | self.probed.reads:
            real, probed = self.real.reads.get(path), self.probed.reads.get(path)
            if _differ(real, probed):
                origins = (step.origins.get(path) for step in (self.real, self.probed))
                sources = (self.flow.origin(*origin) for origin in origins if origin)
                reads.append(_Read(path, real, probed, list(dict.fromkeys(filter(None, sources)))))
        return reads

    @cached_property
    def used(self) -> list[_Read]:
        """The perturbed reads that a new value may depend on."""
        roots = self.real.used | self.probed.used
        used = [read for read in self.reads if read.path[0] in roots and read.sources]
        if self.operation.names_columns and self.real.statement is not None:
            words = self.real.statement.texts | self.real.words
            named = {read.path[:-1] for read in used if read.path[1:] and read.name in words}
            return [read for read in used if read.path[:-1] not in named or read.name in words]
        return used

    @cached_property
    def decision(self) -> Difference | None:
        """The difference that sent the runs separate ways after this step."""
        return self._difference((), None, "mix", self.used)

    @cached_property
    def _by_digests(self) -> dict[tuple[int | None, int | None], list[_Read]]:
        reads: dict[tuple[int | None, int | None], list[_Read]] = {}
        for read in self.reads:
            reads.setdefault(_digests(read.real, read.probed), []).append(read)
        return reads

    def differences(self) -> dict[Path, Difference]:
        changes = {}
        written = [{path[0] for path in step.writes} for step in (self.real, self.probed)]
        for path in self.real.writes | self.probed.writes:
            real, probed = (
                (step.writes if path[0] in roots else step.reads).get(path)
                for step, roots in zip((self.real, self.probed), written, strict=True)
            )
            if _differ(real, probed):
                changes[path] = real, probed
        self.flow.rows.follow(self.real, self.probed, self.operation, changes.values())
        found = {path: self._explain(path, *change) for path, change in changes.items()}
        return {path: difference for path, difference in found.items() if difference is not None}

    def _explain(self, path: Path, real: Part | None, probed: Part | None) -> Difference | None:
        if self.real.previous is None:
            given = Difference(self.real, self.order, path, real, "given")
            self.flow.labels.append(_Read(path, real, probed, [given]))
            return given
        kind, reads = self._classify(path, real, probed)
        crossed = self.flow.rows.crossed(real, probed)
        if crossed is False:
            kind = "confined"
        elif crossed and not self.flow.watch.labels and not self._is_passed_on(real, probed):
            kind = "mix"
        difference = self._difference(path, real or probed, kind, reads)
        if difference is not None and kind == "mix" and crossed is None:
            difference.doubtful = self.flow.watch.follows_rows and any(
                _same_length(real, read.real) for read in reads
            )
        return difference

    def _is_passed_on(self, real: Part | None, probed: Part | None) -> bool:
        return _digests(real, probed) in self._by_digests

    def _classify(
        self, path: Path, real: Part | None, probed: Part | None
    ) -> tuple[Kind, list[_Read]]:
        if same := self._by_digests.get(_digests(real, probed)):
            return "copy", [min(same, key=lambda read: self._distance(path, read))]
        operation, used, labels = self.operation, self.used, self.flow.watch.labels
        # What is changed in place builds on what it was.
        before = [read for read in self.reads if read.path == path and read not in used]
        if self._replaces(path):
            before = []
        if real is not None and probed is not None and real.column and probed.column:
            namesakes = [read for read in used if real.name is not None and read.name == real.name]
            if moved := [read for read in namesakes if _is_permutation(real, probed, read)]:
                if not operation.shifts and not self._is_selected():
                    return "copy", moved
            elif namesakes and operation.plain and not operation.combines:
                if not self._is_selected() and (isinstance(real.name, str) or operation.reorders):
                    return "copy", namesakes + before
            if labels and (recoded := self._recoded(real, probed)):
                return "copy", [recoded]
        if self.real.role == "loop":
            return "mix", self._reads_of_loop(path) + before
        if labels:
            is_copy = not (operation.combines or self._is_selected() or self._spreads(real, probed))
        else:
            is_copy = not operation.combines or (real is not None and real.column is not None)
        return ("copy" if operation.plain and is_copy else "mix"), used + before

    def _replaces(self, path: Path) -> bool:
        return self.real.statement is None or path[0] in self.real.statement.binds

    def _distance(self, path: Path, read: _Read) -> tuple[bool, ...]:
        """Of several reads with the same value, the one that was most likely passed on."""
        is_result = not isinstance(read.path[0], str)
        unused = read.path[0] not in self.real.used
        return read.path != path, not is_result, unused, read.path[-1] != path[-1]

    def _is_selected(self) -> bool:
        """Whether labels choose the rows, as in `X[y == 1]`."""
        selectors = self.operation.selectors
        return self.flow.watch.labels and any(read.path[0] in selectors for read in self.used)

    def _spreads(self, real: Part | None, probed: Part | None) -> bool:
        """Whether labels changed the number of rows, or a column other than their own."""
        if real is None or probed is None or real.grid is None or probed.grid is None:
            return False
        if real.grid.length != probed.grid.length or real.name == INDEX:
            return True
        return self.operation.sorts and any(
            isinstance(part.name, str) and part.name == real.name and path[0] in self.real.used
            for path, part in self.real.reads.items()
        )

    def _recoded(self, real: Part, probed: Part) -> _Read | None:
        """The labels of which a column is only another spelling."""
        carriers = [read for read in self.used if _is_clean(read)]
        # A handful of cells is a function of anything.
        if real.grid is None or (real.grid.length < 8 and not self.operation.plain):
            return None
        if real.grid.length < 8 and self.operation.combines:
            return None
        if len(carriers) < len([read for read in self.used if isinstance(read.path[0], str)]):
            return None
        if self.real.role == "loop" or (self.real.statement and self.real.statement.loop):
            carriers = carriers + self.flow.labels * bool(self.real.statement.changes)  # type: ignore[union-attr]
        lengths = {part.grid.length for part in self.real.reads.values() if part.grid}
        for read in carriers[:8]:
            if read.real is None or read.probed is None:
                continue
            result, source = (real, probed), (read.real, read.probed)
            if is_recoding(result, source):
                return read
            rearranged = self.operation.reorders or not _same_length(real, read.real)
            if rearranged and not self.operation.shifts and real.grid.length in lengths:
                if has_same_changes(result, source):
                    return read
        return None

    def _reads_of_loop(self, path: Path) -> list[_Read]:
        """What the unrecorded rounds fed into one variable, going by syntax and earlier rounds."""
        assert self.real.statement is not None
        feeding = statements_feeding(self.real.statement, path[0])
        names = {name for statement in feeding for name in statement.reads}
        seen = [found for inner in feeding for found in self.flow.by_statement.get(inner, [])[:50]]
        reads = [read for read in self.used if read.path[0] in names]
        return [*reads, _Read(("<earlier rounds>",), None, None, seen)]

    def _difference(
        self, path: Path, part: Part | None, kind: Kind, reads: Iterable[_Read]
    ) -> Difference | None:
        reads = [read for read in reads if read.sources]
        if not reads:  # noise, such as a clock or an unseeded generator
            return None
        sources = list(dict.fromkeys(source for read in reads for source in read.sources))
        inputs = frozenset(read.path[0] for read in reads)
        return Difference(self.real, self.order, path, part, kind, sources, inputs)


def statements_feeding(loop: Statement, name: Hashable) -> list[Statement]:
    """The statements of a loop that may affect a variable, in their order."""
    names, feeding = {name}, set[Statement]()
    while True:
        more = {inner for inner in loop.body if not names.isdisjoint(inner.writes)}
        more |= {inner for inner in loop.body if inner.jumps}
        more |= {inner.parent for inner in more | feeding if inner.parent is not None}
        if more <= feeding:
            return sorted(feeding, key=lambda statement: statement.line)
        feeding |= more
        names.update(name for inner in more for name in inner.reads)


def _is_clean(read: _Read) -> bool:
    return all(source.kind != "mix" for source in read.sources)


def _differ(real: Part | None, probed: Part | None) -> bool:
    first, second = _digests(real, probed)
    return first != second


def _digests(real: Part | None, probed: Part | None) -> tuple[int | None, int | None]:
    return real and real.digest, probed and probed.digest  # type: ignore[return-value]


def _same_length(first: Part | None, second: Part | None) -> bool:
    if first is None or second is None or first.grid is None or second.grid is None:
        return False
    return first.grid.length == second.grid.length


def _is_permutation(real: Part, probed: Part, read: _Read) -> bool:
    return all(
        old is not None and old.column and new.column and old.column.bag == new.column.bag
        for new, old in ((real, read.real), (probed, read.probed))
    )
