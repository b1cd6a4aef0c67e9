"""Walk back from the output, and choose the line to name."""

import ast
from collections.abc import Hashable, Iterable, Sequence

from .accesses import accesses_in
from .flow import Difference, Flow, statements_feeding
from .statements import Statement, called, combines, mixes


def leaking_line(flow: Flow, columns: Sequence[Hashable]) -> tuple[str, int] | None:
    """The file and line of the first mix that reaches the output, or else of a copy's arrival."""
    output = [difference for difference in flow.output if difference.kind != "confined"]
    affected = [difference for difference in output if _is_among(difference, set(columns))]
    output = affected or output
    mixed = [found for found in _ancestry(output) if found.kind == "mix"]
    if mixed:
        culprit = min(mixed, key=lambda found: found.order)
        others = (found for found in mixed if found.step.statement is not culprit.step.statement)
        if culprit.doubtful and any(found.doubtful for found in others):
            return None
    elif (arrival := _arrival(output)) is not None:
        culprit = arrival
    else:
        return None
    statement = culprit.step.statement
    if statement is not None and culprit.step.role == "loop":
        statement = _only_suspect(statement, culprit)
    return None if statement is None else (statement.path, _line_within(statement, culprit))


def _is_among(difference: Difference, columns: set[Hashable]) -> bool:
    part = difference.part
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


def _arrival(output: list[Difference]) -> Difference | None:
    """Where a mere copy joined the columns that are returned."""
    chains = []
    for difference in output:
        chain = [difference]
        while chain[-1].sources:
            chain.append(max(chain[-1].sources, key=lambda source: source.order))
        chains.append(list(zip(chain, chain[1:], strict=False)))
    for chain in chains:
        for copy, source in chain:
            if copy.step.role in ("statement", "loop") and _is_placed(copy, source):
                return copy
    for chain in sorted(chains, key=lambda chain: not (chain and _in_table(chain[0][0])))[:1]:
        steps = [(copy, source) for copy, source in chain if copy.step.role == "statement"]
        for copy, source in steps:
            if _in_table(copy) and copy.part.name != source.part.name:  # type: ignore[union-attr]
                return copy
        busy = [copy for copy, _ in steps if not _only_hands_on(copy)]
        return next(iter(busy or [copy for copy, _ in steps]), None)
    return None


def _in_table(difference: Difference) -> bool:
    part = difference.part
    return part is not None and part.grid is not None and part.grid.width > 1


def _is_placed(copy: Difference, source: Difference) -> bool:
    if not _in_table(copy) or copy.part is None or source.part is None:
        return False
    renamed = isinstance(copy.part.name, str) and copy.part.name != source.part.name
    return renamed or not _in_table(source)


def _only_hands_on(copy: Difference) -> bool:
    """Whether a statement returns a variable, or the result of another function of the user's."""
    assert copy.step.statement is not None
    node = copy.step.statement.nodes[0]
    bare = isinstance(node, ast.Return) and isinstance(node.value, ast.Name)
    return bare or not all(isinstance(text, str) for text in copy.inputs)


def _only_suspect(loop: Statement, culprit: Difference) -> Statement | None:
    """The one statement of an unrecorded loop that can have mixed what differed on entry."""
    names, suspects = set(culprit.inputs), []
    for statement in statements_feeding(loop, culprit.path[0] if culprit.path else None):
        if not names.isdisjoint(statement.reads):
            operation = statement.operation
            if (
                operation.plain
                and not operation.combines
                and (statement.writes or statement.is_loop)
            ):
                names |= statement.writes
            else:
                suspects.append(statement)
    return suspects[0] if len(suspects) == 1 else None


def _line_within(statement: Statement, culprit: Difference) -> int:
    """In a statement of several lines, that of the first operation on what differs."""
    name = culprit.part.name if culprit.part else None
    named = [scope for node in statement.walk() if (scope := _definition(node, name))]

    def reads_difference(node: ast.AST) -> bool:
        return any(
            not culprit.inputs.isdisjoint([access.text, *access.names])
            for access in accesses_in([node])
        )

    nodes = [inner for node in named[:1] or statement.nodes for inner in ast.walk(node)]
    operations = [node for node in nodes if isinstance(node, ast.Call | ast.BinOp | ast.Compare)]
    for test in (mixes, combines):
        found = [node for node in operations if test(node) and (named or reads_difference(node))]
        if found:
            first = min(found, key=lambda node: (node.end_lineno, node.end_col_offset))
            return (first.func.end_lineno if isinstance(first, ast.Call) else 0) or first.lineno
    return named[0].lineno if named else statement.line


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
