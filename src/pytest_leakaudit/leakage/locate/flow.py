"""Lay two traces side by side, and link each value that differs to the values it came from.

Values are known by their hashes in both runs, so a link holds however a value travelled: through
a global, an alias, a closure or a file.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, starmap

from ...core.tables import Array
from .changes import Change
from .differences import Difference, Input, likely_causes, name_of
from .kinds import Classifier
from .rows import Pair, WatchedRows
from .statements import Statement, parsed
from .steps import RESULT, Fingerprint, Hashed, Layout, Path, Step, Trace, variable_of

_MAX_TABLES = 12  # the latest that a step has seen, in which the rows of a new one are sought
_DECISION = Change(Hashed("scalar", 0), None)


@dataclass
class _Context:
    """What a step has to work with, as its calls come back."""

    steps: tuple[Step, Step]
    began: int
    tables: list[Pair] = field(default_factory=list)
    seen: list[Input] = field(default_factory=list)
    before: list[Input] = field(default_factory=list)  # what it is going to change in place
    unused: list[Input] = field(default_factory=list)  # not yet handed to one of its calls

    def add(self, inputs: Sequence[Input]) -> None:
        self.seen += inputs
        self.unused += inputs

    @property
    def inputs(self) -> list[Input]:
        return self.unused or self.seen


class Flow:
    """Every difference between two runs that stems from their sources."""

    def __init__(self, real: Trace, probed: Trace, labels: bool, watched: Array | None) -> None:
        self.labels, self.by_row = labels, watched is not None or not labels
        self.sinks: dict[Hashable, list[Input]] = {}
        self._texts = real.texts
        self._rows = WatchedRows(watched)
        self._kinds = Classifier(labels, self.by_row)
        self._clock = count()
        self._known: dict[Hashable, Difference] = {}  # by digests, and by path and digests
        self._forks: dict[tuple[int, int | None], Difference] = {}  # by run and digest
        self._loops: dict[int, _Context] = {}
        self._latest_effect: list[Difference] = []
        self._visit_children(_Context((real.root, probed.root), 0))

    def statement_of(self, step: Step) -> Statement | None:
        file = parsed(self._texts.get(step.path, ""))
        return file.statements.get(step.line) if file else None

    def _visit(self, real: Step, probed: Step, outer: _Context) -> _Context:
        own = _Context((real, probed), next(self._clock))
        if real.role in ("statement", "rest"):
            if first := self._loops.get(real.first_round or 0):
                own.tables = list(first.tables)
                own.add(first.inputs)
            own.add(self._read(real.reads, probed.reads, own))
            own.before = self._read(real.before, probed.before, own)
        else:
            self._hand_over(own, outer)
        self._visit_children(own)
        if real.is_for and real.first_round is None:
            self._loops[real.key] = own
        if real.role in ("source", "sink"):
            own.tables, own.seen, own.unused = outer.tables, outer.seen, outer.unused
        written = self._write(own, outer)
        if real.role == "sink":
            self.sinks[real.name] = written
        elif real.role not in ("statement", "rest"):
            # What a call learnt from callbacks is in the object that it was called on.
            learnt = own.unused if real.role == "library" and not real.writes else []
            outer.add([Input(((real.key, p[0]), *p[1:]), found) for p, found in written + learnt])
            outer.tables += _tables(real.writes, probed.writes)
        return own

    def _visit_children(self, own: _Context) -> None:
        real, probed = own.steps
        twins = {child.key: child for child in probed.children}
        shared = twins.keys() & {child.key for child in real.children}
        detours: dict[int | None, list[tuple[int, Step]]] = {}  # by the last shared step before
        for run, parent in enumerate(own.steps):
            last = None
            for child in parent.children:
                if child.key in shared:
                    last = child.key
                else:
                    detours.setdefault(last, []).append((run, child))
        self._fork(detours.get(None, []), own)
        for child in (child for child in real.children if child.key in shared):
            inner = self._visit(child, twins[child.key], own)
            self._fork(detours.get(child.key, []), inner if real.role == "function" else own)

    def _fork(self, detour: list[tuple[int, Step]], test: _Context) -> None:
        """What one run alone wrote is caused by the test on which the runs parted."""
        if not detour or not test.inputs:
            return
        # One run may merely have stopped recording a loop before the other.
        rests = [step for _, step in detour[:1] + [d for d in detour if d[0]][:1]]
        step = next((step for step in rests if step.role == "rest"), test.steps[0])
        causes = likely_causes(test.inputs, None, step)
        decision = self._new(step, (), _DECISION).settled("mix", causes)
        for run, top in detour:
            for inner in top.walk():
                self._forks.update(((run, p.digest), decision) for p in inner.writes.values())
                if inner.role == "sink":
                    self.sinks.setdefault(inner.name, [Input((RESULT,), decision)])

    def _read(self, real: Fingerprint, probed: Fingerprint, own: _Context) -> list[Input]:
        """The variables of a statement."""
        self._mark_tables(real, probed, own.tables, own)
        found = []
        for path, change in _changes(real, probed):
            known = self._recall(path, change)
            effect = [] if change.form in ("opaque", "detail") else self._latest_effect
            if known is None and (causes := self._forks_behind(change) or effect):
                # It was set in a branch, or changed through a view or as a step of a pipeline.
                known = self._derive(max(causes, key=lambda c: c.time).step, path, change, causes)
            elif known is None and change.form == "column":  # so that no later line is blamed
                known = self._derive(own.steps[0], path, change, [])
            found += self._register(path, known)
        return found

    def _hand_over(self, own: _Context, outer: _Context) -> None:
        """The arguments of a call, which the calling statement may have computed unseen."""
        real, probed = own.steps
        self._mark_tables(real.reads, probed.reads, outer.tables, own)
        is_callback = outer.steps[0].role == "library"
        for path, change in _changes(real.reads, probed.reads):
            found = self._pass_on(real, path, change, outer.before + outer.seen)
            # An earlier statement may well have computed the same value, only to print it.
            known = self._known.get(change.digests)
            if known and not found and (known.time > outer.began or not outer.inputs):
                found = known
            if found is None and outer.inputs:
                causes = likely_causes(outer.inputs, name_of(path, change), real)
                step = outer.steps[0] if real.role == "lookup" else real
                is_iterated = any(cause.change.form == "opaque" for cause in causes)
                is_item = is_callback or (is_iterated and change.layout is None)
                found = self._derive(step, path, change, causes, picked=is_item)
            own.add(self._register(path, found))
        if real.sees_more:
            own.add([one for one in outer.unused if one.difference.has_leaked])
        if any(path[0] == RESULT for path in real.writes) and not is_callback:
            handed = {one.difference.change.digests for one in own.seen}
            outer.unused = [o for o in outer.unused if o.difference.change.digests not in handed]

    def _write(self, own: _Context, outer: _Context) -> list[Input]:
        real, probed = own.steps
        if real.role == "source":
            for table in _tables(real.writes, probed.writes):
                self._rows.mark_source(table)
        elif real.taken is not None:
            for table in _tables(real.writes, probed.writes):
                self._rows.mark_taken(table, own.tables[0], real.taken, probed.taken)
        self._mark_tables(real.writes, probed.writes, own.tables or outer.tables, own, outer.tables)
        changes = list(_changes(real.writes, probed.writes))
        fitted = {path for path, c in changes if path in real.reads and _is_new(c, own.seen)}
        # A second fit reads the model that the first one left, but owes nothing to it.
        own.unused = [one for one in own.unused if one.path not in fitted]
        found = [(path, self._explain(path, c, own, outer)) for path, c in changes]
        written = [one for path, difference in found for one in self._register(path, difference)]
        made = (new for _, new in written if new.step is real and _is_new(new.change, own.seen))
        mixes = [new for new in made if new.kind == "mix"]
        if real.role == "library" and all(child.role != "function" for child in real.children):
            self._note_fresh_reads(own, mixes)
        if real.before or fitted:
            leaked = [new for _, new in written if new.has_leaked and new.time > own.began]
            self._latest_effect = leaked or self._latest_effect
        elif real.role == "library" and not real.writes:
            leaked = [found for _, found in own.seen if found.has_leaked]
            self._latest_effect = leaked or self._latest_effect
        return written

    def _explain(self, path: Path, change: Change, own: _Context, outer: _Context) -> Difference:
        step = own.steps[0]
        if step.role == "source":
            source = self._new(step, path, change).settled("source", [])
            self._kinds.note_source(source)
            return source
        earlier = [one.difference for one in own.before if one.path == path]
        if earlier and earlier[0].change.digests == change.digests:
            return earlier[0]
        known = self._recall(path, change)
        if known and step.role == "function":
            return known
        if found := self._pass_on(step, path, change, own.seen):
            return found
        inputs = own.inputs if step.role != "function" else []
        if known and (known.time > own.began or not (inputs or earlier)):
            return known if known.kind == "noise" else self._copy(step, path, change, known)
        if step.role == "rest":
            inputs = self._feeding(step, path, inputs)
        elif not inputs and step.role != "statement" and _may_hide_inputs(step):
            inputs = outer.seen
        causes = likely_causes(inputs, name_of(path, change), step) + earlier
        causes += [c for c in self._forks_behind(change) if c.time > own.began or not causes]
        return self._derive(step, path, change, causes, in_place=bool(step.before))

    def _recall(self, path: Path, change: Change) -> Difference | None:
        return self._known.get((path, change.digests)) or self._known.get(change.digests)

    def _pass_on(
        self, step: Step, path: Path, change: Change, seen: list[Input]
    ) -> Difference | None:
        """Of the inputs with the very same value, the latest of that name was most likely meant."""
        same = [found for _, found in seen if found.change.digests == change.digests]
        if not same:
            return None
        name = name_of(path, change)
        return self._copy(step, path, change, min(same[::-1], key=lambda c: c.name != name))

    def _copy(self, step: Step, path: Path, change: Change, cause: Difference) -> Difference:
        if change.layout is cause.change.layout and name_of(path, change) == cause.name:
            return cause
        new = self._new(step, path, change)
        new.causes = [cause]
        return new.settled(self._kinds.passed_on(new), new.causes)

    def _derive(
        self,
        step: Step,
        path: Path,
        change: Change,
        causes: list[Difference],
        in_place: bool = False,
        picked: bool = False,
    ) -> Difference:
        new = self._new(step, path, change)
        new.causes = causes
        new.is_picked = picked or step.picks or (len(path) > 2 and change.layout is None)
        assembled = in_place or any(cause.change is _DECISION for cause in causes)
        return new.settled(*self._kinds.classify(new, assembled))

    def _new(self, step: Step, path: Path, change: Change) -> Difference:
        marks, name = self._rows.of(change), name_of(path, change)
        return Difference(step, change, name, marks, time=next(self._clock))

    def _register(self, path: Path, found: Difference | None) -> list[Input]:
        if found is None:
            return []
        self._known[path, found.change.digests] = self._known[found.change.digests] = found
        return [] if found.kind == "noise" else [Input(path, found)]

    def _forks_behind(self, change: Change) -> list[Difference]:
        return list(dict.fromkeys(filter(None, map(self._forks.get, enumerate(change.digests)))))

    def _mark_tables(
        self,
        real: Fingerprint,
        probed: Fingerprint,
        inputs: list[Pair],
        own: _Context,
        nearby: Sequence[Pair] = (),
    ) -> None:
        tables = _tables(real, probed)
        for table in tables:
            self._rows.mark(table, _latest(inputs), _latest(nearby))
        own.tables = own.tables + tables

    def _feeding(self, step: Step, path: Path, inputs: list[Input]) -> list[Input]:
        """What the unrecorded rounds of a loop may have fed into a variable, going by syntax."""
        loop = self.statement_of(step)
        assert loop is not None
        feeding = loop.feeding(variable_of(path))
        names = {name for statement in feeding for name in statement.names_read}
        return [one for one in inputs if variable_of(one.path) in names]

    def _note_fresh_reads(self, own: _Context, mixes: list[Difference]) -> None:
        """A fit or a total over probed rows is a leak of its own, even on data that has leaked."""
        is_summary = any(map(_is_summary, mixes))
        # With other columns to work on, or a model that has leaked, any result would differ.
        is_alike = all(found.change.form not in ("detail", "model") for _, found in own.seen)
        if is_summary and is_alike and any(starmap(self._kinds.is_probed_data, own.seen)):
            for mix in mixes:
                mix.reads_afresh = mix.change.form != "detail"


def _changes(real: Fingerprint, probed: Fingerprint) -> Iterator[tuple[Path, Change]]:
    for path in real | probed:
        one, other = real.get(path), probed.get(path)
        is_same = one is not None and other is not None and one.digest == other.digest
        if not is_same and any(part and part.form != "counter" for part in (one, other)):
            yield path, Change(one, other)


def _tables(real: Fingerprint, probed: Fingerprint) -> list[Pair]:
    found: dict[Layout, Layout | None] = {}
    for path, part in real.items():
        if part.layout is not None and found.get(part.layout) is None:
            found[part.layout] = probed[path].layout if path in probed else None
    return [Pair(*layouts) for layouts in found.items()]


def _latest(tables: Sequence[Pair]) -> list[Pair]:
    return list(dict.fromkeys(tables))[-_MAX_TABLES:]


def _is_summary(mix: Difference) -> bool:
    """Whether most rows are gone, and not just a few at the ends as after `np.diff`."""
    is_smaller = any(cause.change.size > 2 * mix.change.size for cause in mix.causes)
    is_value = mix.change.form != "detail" and None not in mix.change.digests
    return is_smaller and is_value and mix.marks is None and not mix.step.picks


def _is_new(change: Change, inputs: list[Input]) -> bool:
    return all(one.difference.change.digests != change.digests for one in inputs)


def _may_hide_inputs(call: Step) -> bool:
    return call.sees_more or any(part.form == "opaque" for part in call.reads.values())
