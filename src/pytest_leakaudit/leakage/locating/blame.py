"""Walk back from the output, and choose the line to name."""

import ast
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise

from .accesses import accesses_in
from .differences import Difference
from .flow import Flow
from .operations import called, combines, looks_ahead, mixes
from .statements import Statement

_OWN_ROLES = ("statement", "loop")


def leaking_line(flow: Flow, columns: Sequence[Hashable]) -> tuple[str, int] | None:
    """The file and line of the first mix that reaches the output, or else of a copy's arrival."""
    output = [difference for difference in flow.output if difference.kind != "confined"]
    wanted = set(columns)
    output = [difference for difference in output if _is_among(difference, wanted)] or output
    mixed = [found for found in _ancestry(output) if found.kind == "mix"]
    culprit = _first(mixed, flow) if mixed else _arrival(output, flow)
    statement = culprit.step.statement if culprit else None
    if culprit and statement and culprit.step.role == "loop":
        statement = _only_suspect(statement, culprit, flow)
    if culprit is None or statement is None:
        return None
    return statement.path, _line_within(statement, culprit, flow)


def _is_among(difference: Difference, columns: set[Hashable]) -> bool:
    part = difference.change.real
    if part is None or part.grid is None or part.position is None:
        return True
    return part.name in columns or (part.position in columns and len(difference.path) > 1)


def _ancestry(output: Iterable[Difference]) -> list[Difference]:
    """All that the output came from. A column that spares the watched rows ends the search."""
    seen = dict.fromkeys(output)
    waiting = list(seen)
    while waiting:
        for source in waiting.pop().sources:
            if source not in seen and source.kind != "confined":
                seen[source] = None
                waiting.append(source)
    return list(seen)


def _first(mixed: list[Difference], flow: Flow) -> Difference | None:
    """The earliest, unless its rows were lost track of and a later step may be at fault."""
    first = min(mixed, key=lambda found: found.order)
    if not flow.watch.is_by_row:
        return first
    rivals = (found for found in mixed if found.step.statement is not first.step.statement)
    has_rival = any(not found.step.operation.plain for found in rivals)
    return None if has_rival and _may_be_row_wise(first) else first


def _may_be_row_wise(found: Difference) -> bool:
    rows = {part.grid.length for read in found.reads if (part := read.change.real) and part.grid}
    own = found.change.real
    return found.crossed is None and bool(own and own.grid and own.grid.length in rows)


def _arrival(output: list[Difference], flow: Flow) -> Difference | None:
    """Where a mere copy of the labels joined what is returned."""
    chains = []
    for difference in output if flow.watch.labels else []:
        line = [difference]
        while line[-1].sources:
            line.append(max(line[-1].sources, key=lambda source: source.order))
        if not _is_handed_back(difference, line[-1]):
            chains.append([pair for pair in pairwise(line) if pair[0].step.role in _OWN_ROLES])
    for chain in chains:
        for copy, source in chain:
            is_spelt = _is_renamed(copy, source) and copy.change.name in copy.step.spelt
            if _in_table(copy) and (is_spelt or not _in_table(source)):
                return copy
    for chain in chains[:1]:
        # The label column was left in a frame that then lost its names, or is all there is.
        unnamed = [
            copy for copy, _ in chain if _in_table(copy) and isinstance(copy.change.name, int)
        ]
        busy = [copy for copy, _ in chain if not _only_hands_on(copy)]
        unknown = [copy for copy in busy if not copy.step.operation.plain]
        return next(iter(unnamed[-1:] + unknown + busy + [copy for copy, _ in chain[-1:]]), None)
    return None


def _is_handed_back(returned: Difference, argument: Difference) -> bool:
    if _in_table(returned):
        return isinstance(returned.change.name, str) and not _is_renamed(returned, argument)
    return len(returned.path) > 1 and returned.path[1] in (1, 2, 3)


def _in_table(difference: Difference) -> bool:
    part = difference.change.real
    return part is not None and part.grid is not None and part.grid.width > 1


def _is_renamed(copy: Difference, source: Difference) -> bool:
    return isinstance(copy.change.name, str) and copy.change.name != source.change.name


def _only_hands_on(copy: Difference) -> bool:
    """Whether a statement returns a variable, or the result of another function of the user's."""
    assert copy.step.statement is not None
    node = copy.step.statement.nodes[0]
    bare = isinstance(node, ast.Return) and isinstance(node.value, ast.Name)
    return bare or any(read.is_result for read in copy.reads)


def _only_suspect(loop: Statement, culprit: Difference, flow: Flow) -> Statement | None:
    """The one statement of an unrecorded loop that can have mixed what differed on entry."""
    names, suspects = {read.path[0] for read in culprit.reads}, []
    for statement in loop.feeding(culprit.path[0]):
        if not names.isdisjoint(statement.reads):
            operation = statement.operation
            if operation.plain and not operation.combines and statement.writes:
                names |= statement.writes
            else:
                suspects.append(statement)
    # Those that ran in the recorded rounds did no harm there.
    suspects = [suspect for suspect in suspects if suspect not in flow.by_statement] or suspects
    return suspects[0] if len(suspects) == 1 else None


def _line_within(statement: Statement, culprit: Difference, flow: Flow) -> int:
    """In a statement of several lines, that of the operation at fault if it can be told."""
    name = culprit.change.name
    named = [scope for node in statement.walk() if (scope := _definition(node, name))][:1]
    nodes = [inner for node in named or statement.nodes for inner in ast.walk(node)]
    operations = [node for node in nodes if isinstance(node, ast.Call | ast.BinOp | ast.Compare)]
    operations.sort(key=lambda node: (node.end_lineno, node.end_col_offset))
    operations = [node for node in operations if named or _concerns(node, culprit)]
    ahead = [node for node in operations if flow.watch.is_by_row and looks_ahead(node)]
    found = ahead or list(filter(mixes, operations)) or list(filter(combines, operations))
    lines = [getattr(node, "func", node).end_lineno or statement.line for node in found]
    # The first use of the labels is the leak; the first use of other rows may be an honest lag.
    if lines and (ahead or len(set(lines)) == 1 or not flow.watch.is_by_row):
        return lines[0]
    return named[0].lineno if named else statement.line


def _concerns(node: ast.AST, culprit: Difference) -> bool:
    """Whether an expression reads a variable, or names a column, that fed the culprit."""
    roots = {read.path[0] for read in culprit.reads}
    if any(roots.intersection([access.text, *access.names]) for access in accesses_in([node])):
        return True
    texts = {inner.value for inner in ast.walk(node) if isinstance(inner, ast.Constant)}
    return any(
        isinstance(read.change.name, str) and read.change.name in texts for read in culprit.reads
    )


def _definition(node: ast.AST, name: Hashable) -> ast.expr | None:
    """The expression that a keyword, a dictionary key or an alias gives this column name."""
    if isinstance(node, ast.keyword) and name is not None and node.arg == name:
        return node.value
    if isinstance(node, ast.Dict) and name is not None:
        pairs = zip(node.keys, node.values, strict=True)
        return next((value for key, value in pairs if getattr(key, "value", None) == name), None)
    if isinstance(node, ast.Call) and called(node) == "alias" and node.args:
        return node if getattr(node.args[0], "value", None) == name else None
    return None
