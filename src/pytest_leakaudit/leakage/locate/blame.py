"""Slice back from the sinks, and choose the step at which each leak enters."""

import ast
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from .differences import Difference, ancestry
from .doubts import InDoubt, origin_of
from .flow import Flow
from .statements import Statement, root_name
from .steps import Fingerprint, Path, Step, variable_of


class Line(NamedTuple):
    path: str
    number: int


def leaking_lines(flow: Flow, reached: list[Difference], named: bool) -> list[Line | InDoubt]:
    """A line for each leak. `named` says that the audit has proven each of `reached` a leak."""
    reached = [found for found in reached if found.kind != "contained"]
    # A sort by the label or a new column name shows in the output beside the leak, if any.
    main = [found for found in reached if found.kind != "order" and found.change.form != "detail"]
    for outputs in (main, reached):
        suspects = [origin_of(mix, flow.labels) for mix in _first_mixes(outputs, flow)]
        if flow.labels and (named or not suspects):
            suspects += filter(None, map(_joining, outputs))
        if suspects:
            break
    if not suspects and flow.labels:
        suspects += list(filter(None, map(_left_in, main)))[:1]
    culprits = [found for found in suspects if isinstance(found, Difference)]
    lines: dict[Step, list[Line | InDoubt]] = {}
    for culprit in _independent(culprits):
        lines.setdefault(culprit.step, []).append(_line_of(culprit, flow))
    ordered = [line for of_step in lines.values() for line in sorted(of_step)]
    return list(dict.fromkeys(ordered + [one for one in suspects if isinstance(one, InDoubt)]))


def _independent(culprits: list[Difference]) -> list[Difference]:
    """In the order that they ran, without those that only work on the result of another."""
    tainted, kept = set(culprits), dict.fromkeys(culprits)
    for found in ancestry(culprits, lambda cause: True):
        if not tainted.isdisjoint(found.causes):
            tainted.add(found)
            if not found.reads_afresh:
                kept.pop(found, None)
    return sorted(kept, key=lambda found: found.time)


def _first_mixes(outputs: list[Difference], flow: Flow) -> Iterator[Difference]:
    first_rounds: dict[Statement | None, tuple[int, ...]] = {}
    for found in ancestry(outputs, lambda cause: cause.kind != "contained"):
        is_first = found.reads_afresh or not any(cause.has_leaked for cause in found.causes)
        is_mix = is_first and found.kind in ("mix", "order") and not _is_displaced(found)
        loop = getattr(flow.statement_of(found.step), "loop", None)
        # A loop over time meets the watched rows first. Later rounds may read what they like.
        if flow.by_row and loop and found.marks is None and (is_mix or found.is_taken_from_a_table):
            is_first_round = first_rounds.setdefault(loop, found.step.rounds) == found.step.rounds
            is_mix &= is_first_round or any(cause.kind == "item" for cause in found.causes)
        if is_mix:
            yield found


def _is_displaced(found: Difference) -> bool:
    """Whether a column is known by its position alone, and the runs have different numbers."""
    real, probed = found.table or (None, None)
    return bool(real and probed and real.width != probed.width and isinstance(found.name, int))


def _history(output: Difference) -> Iterator[tuple[Difference, Difference]]:
    """The copies that led to a plain copy of the labels, each with its cause; the latest first."""
    line = [output]
    while line[-1].causes and not output.has_leaked:
        line.append(max(line[-1].causes, key=lambda cause: cause.time))
    return (pair for pair in pairwise(line) if pair[0].step.path and pair[0].step.role != "sink")


def _joining(output: Difference) -> Difference | None:
    """Where a plain copy of the labels joined the features."""
    copies = [(copy, cause) for copy, cause in _history(output) if copy.change.in_table]
    moves = [pair for pair in copies if not pair[1].change.in_table or _is_renamed(*pair)]
    # A new name that no line spells out was made from the old one, as those of dummies are.
    joins = [c for c, cause in moves if not cause.change.in_table or c.name in c.step.words]
    joins = joins or [copy for copy, _ in moves]
    # A column may be taken out, recoded and put back under its name.
    return [join for join in joins if join.name == joins[0].name][-1] if joins else None


def _is_renamed(copy: Difference, cause: Difference) -> bool:
    """A step that names no column, as `get_dummies(X)`, only passes on what was among them."""
    return isinstance(copy.name, str) and copy.name != cause.name and cause.name in copy.step.words


def _left_in(output: Difference) -> Difference | None:
    """Where the labels were recoded into a result, or their column was not dropped."""
    history = list(_history(output))
    remade = [copy for copy, cause in history if copy.change.digests != cause.change.digests]
    if not (output.change.in_table or any(copy.kind == "carrier" for copy in remade)):
        return next(iter(remade + [copy for copy, _ in history]), None)
    narrowed = [copy for copy, cause in history if 1 < copy.change.width < cause.change.width]
    unnamed = [c for c, cause in history if isinstance(cause.name, str) and c.name != cause.name]
    return next(iter(unnamed + narrowed), None)


def _line_of(culprit: Difference, flow: Flow) -> Line | InDoubt:
    step, statement = culprit.step, flow.statement_of(culprit.step)
    if statement is None:
        return InDoubt("the leak is in a library, which none of your own lines calls")
    if not culprit.causes:
        return InDoubt(f"the data could not be followed up to {step.place}")
    if culprit.change.layout and culprit.change.part.cells is None:
        return InDoubt(f"the tables were too large to follow as far as {step.place}")
    if step.role == "rest":
        suspects = _suspects(statement, culprit)
        if len(suspects) != 1:
            return InDoubt(f"it enters late in the long loop at {step.place}")
        return Line(step.path, suspects[0].line)
    return Line(step.path, _line_within(statement, culprit))


def _suspects(loop: Statement, culprit: Difference) -> list[Statement]:
    """The statements of an unrecorded loop that are the first to compute with probed values."""
    step = culprit.step
    names: set[str | None] = {variable_of(p) for p in _paths_of(culprit.causes, step.reads)}
    written = next(iter(_paths_of([culprit], step.writes)), (None,))
    suspects = []
    for statement in loop.feeding(variable_of(written)):
        if not names.isdisjoint(statement.names_read):
            computing = ast.Call | ast.BinOp | ast.Compare | ast.AugAssign
            if not statement.is_for and any(isinstance(n, computing) for n in statement.walk()):
                suspects.append(statement)
            else:
                names |= statement.names_written
    return suspects


def _line_within(statement: Statement, culprit: Difference) -> int:
    """In a statement of several lines, the one that defines the column or reads the cause."""
    step = culprit.step
    is_call = step.role != "statement"
    calls = [n for n in statement.walk() if isinstance(n, ast.Call)]
    calls = [call for call in calls if is_call and call.func.end_lineno == step.line]
    scope = (
        [a for call in calls for a in (*call.args, *call.keywords)] if is_call else statement.nodes
    )
    nodes = [node for top in scope for node in ast.walk(top)]
    if definitions := [line for node in nodes if (line := _defines(node, culprit))]:
        return max(definitions)[1]
    # A column's name may be computed. The expression that makes it still names what it reads.
    names = {cause.name for cause in culprit.causes if isinstance(cause.name, str)}
    readers = [top for top in scope if is_call and _computes_with(top, names)]
    return _line_spelling(readers[0], names) if len(readers) == 1 else step.line


def _computes_with(argument: ast.AST, names: set[str]) -> bool:
    has_call = any(isinstance(node, ast.Call) for node in ast.walk(argument))
    return has_call and _line_spelling(argument, names) > 0


def _line_spelling(top: ast.AST, names: set[str]) -> int:
    texts = (node for node in ast.walk(top) if isinstance(node, ast.Constant))
    return min((text.lineno for text in texts if text.value in names), default=0)


def _paths_of(differences: list[Difference], parts: Fingerprint) -> list[Path]:
    digests = {found.change.digests[0] for found in differences}
    return [path for path, part in parts.items() if part.digest in digests]


def _defines(node: ast.AST, culprit: Difference) -> tuple[int, int] | None:
    """How surely a node defines the culprit's column or entry, and its line."""
    name, part = culprit.name, culprit.change.part
    match node:
        case ast.keyword(arg=key, value=value) if key is not None and key == name:
            return 3, value.lineno
        case ast.Dict(keys=keys) if name is not None:
            lines = [key.lineno for key in keys if key and getattr(key, "value", None) == name]
            return (3, lines[0]) if lines else None
        case ast.Call(args=[ast.Constant(value=str(text))], func=func) if text == name:
            # `(...).alias("rate")` says more than `pl.col("rate")`.
            return 1 if root_name(func) else 2, node.lineno
        case ast.List(elts=columns) | ast.Tuple(elts=columns) if isinstance(name, int):
            is_stacked = part.layout is not None and len(columns) == part.layout.width
            return (1, columns[name].lineno) if is_stacked and name < len(columns) else None
    return None
