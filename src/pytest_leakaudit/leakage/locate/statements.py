"""What each statement of a source file reads, binds and may change, from its syntax alone."""

import ast
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")


@dataclass(eq=False)
class Statement:
    """A simple statement, the header of a block, or the body of a lambda."""

    line: int
    end: int  # the last line of its block, if it has one
    nodes: Sequence[ast.AST]
    parent: "Statement | None" = None
    is_loop: bool = False
    body: list["Statement"] = field(default_factory=list)  # nested to any depth

    def walk(self) -> Iterator[ast.AST]:
        return (inner for node in self.nodes for inner in ast.walk(node))

    @cached_property
    def loop(self) -> "Statement | None":
        """The innermost loop around it."""
        return self.parent if self.parent is None or self.parent.is_loop else self.parent.loop

    @property
    def is_for(self) -> bool:
        return self.is_loop and isinstance(getattr(self.nodes[0], "ctx", None), ast.Store)

    @property
    def is_return(self) -> bool:
        return bool(self.nodes) and isinstance(self.nodes[0], ast.Return)

    @cached_property
    def reads(self) -> list[ast.expr]:
        """The longest chains of attributes and subscripts that it reads, as `self.y[rows]`."""
        return list({ast.unparse(node): node for node in _chains(self.nodes, set())}.values())

    @cached_property
    def binds(self) -> list[ast.expr]:
        """The variables and attributes that it sets."""
        stored = (node for node in _own_scope(self.nodes) if _is_stored(node))
        return [node for node in stored if isinstance(node, ast.Name | ast.Attribute)]

    @cached_property
    def changes(self) -> list[ast.expr]:
        """The expressions whose values it may change in place."""
        changed: list[ast.expr] = []
        for node in self.walk():
            match node:
                case ast.Subscript() | ast.Attribute() if _is_stored(node):
                    changed.append(node.value)
                case ast.AugAssign():
                    changed.append(node.target)
                case ast.Expr(value=ast.Call() as call):  # It is called for its effect.
                    changed += [call.func, *call.args[:1]]
                case ast.keyword(arg="out"):
                    changed.append(node.value)
        return [node for node in changed if root_name(node)]

    @cached_property
    def fills_output(self) -> bool:
        """Whether its result may be an array that was seen before it was filled."""
        return any(isinstance(node, ast.keyword) and node.arg == "out" for node in self.walk())

    @cached_property
    def words(self) -> frozenset[Hashable]:
        """The texts, attributes and constant subscripts by which it may pick parts of a value."""
        words: set[Hashable] = set()
        for node in self.walk():
            match node:
                case ast.Constant(value=str(text)):  # It may be a query or a formula.
                    words.update([text], re.findall(r"\w+", text))
                case ast.Attribute(attr=word):
                    words.add(word)
                case ast.Subscript(slice=ast.Constant(value=int(position))):
                    words.add(position)
        return frozenset(words)

    @cached_property
    def names_read(self) -> set[str | None]:
        return set(map(root_name, self.reads))

    @cached_property
    def names_written(self) -> set[str | None]:
        return set(map(root_name, [*self.binds, *self.changes]))

    def feeding(self, name: Hashable) -> list["Statement"]:
        """The statements of a loop that may affect a variable, in their order."""
        names, jumps = {name}, ast.Break | ast.Continue | ast.Return
        found = {inner for inner in self.body if any(isinstance(n, jumps) for n in inner.nodes)}
        known: set[Statement] | None = None
        while found != known:
            known = set(found)
            names.update(name for inner in found for name in inner.names_read)
            found |= {inner for inner in self.body if not names.isdisjoint(inner.names_written)}
            found |= {inner.parent for inner in found if inner.parent and inner is not self}
        return sorted(found, key=lambda inner: inner.line)


def root_name(node: ast.AST) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)


def _chains(nodes: Iterable[ast.AST], hidden: set[str | None]) -> Iterator[ast.expr]:
    """`hidden` are the variables of the lambdas and comprehensions around these nodes."""
    for node in nodes:
        own = [argument.arg for argument in node.args.args] if isinstance(node, ast.Lambda) else []
        for loop in getattr(node, "generators", []):
            own += [name.id for name in ast.walk(loop.target) if isinstance(name, ast.Name)]
        if isinstance(node, ast.expr) and (root := root_name(node)):
            if not _is_stored(node) and root not in hidden:
                yield node
            while isinstance(node, ast.Attribute | ast.Subscript):
                yield from _chains([node.slice] if isinstance(node, ast.Subscript) else [], hidden)
                node = node.value
        else:
            yield from [node.target] if isinstance(node, ast.AugAssign) else []
            yield from _chains(ast.iter_child_nodes(node), hidden.union(own))


def _own_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if not isinstance(node, ast.comprehension | ast.Lambda):
            yield from _own_scope(ast.iter_child_nodes(node))


class SourceFile:
    """The statements of one file or notebook cell, by line."""

    def __init__(self, text: str) -> None:
        self.statements: dict[int, Statement] = {}
        self.lambdas: dict[int, Statement] = {}
        tree = ast.parse(text)
        self._add(tree.body, None)
        for node in ast.walk(tree):
            if isinstance(node, ast.Lambda):
                body = Statement(node.body.lineno, node.end_lineno or 0, [])
                body = self.lambdas.setdefault(node.lineno, body)
                body.nodes = [*body.nodes, node.body]

    def _add(self, block: Sequence[ast.AST], parent: Statement | None) -> None:
        for node in block:
            inner = [child for name in _BLOCKS for child in getattr(node, name, [])]
            line, end = _first_line(node), getattr(node, "end_lineno", None) or 0
            if line in self.statements:  # Line events cannot tell two on one line apart.
                shared = self.statements[line]
                shared.nodes, shared.is_loop = [*shared.nodes, node], False
                continue
            is_definition = isinstance(node, _DEFINITIONS)
            header = [child for child in ast.iter_child_nodes(node) if child not in inner]
            nodes = [] if is_definition else header if inner else [node]
            statement = Statement(line, end, nodes, parent, isinstance(node, ast.For | ast.While))
            last = _first_line(inner[0]) - 1 if inner else end
            last = last if is_definition else max(line, last)
            self.statements.update(dict.fromkeys(range(line, last + 1), statement))
            around = parent
            while around is not None:
                around.body.append(statement)
                around = around.parent
            self._add(inner, None if is_definition else statement)


def _first_line(node: ast.AST) -> int:
    return int(getattr(node, "pattern", node).lineno)  # type: ignore[union-attr]


@lru_cache(maxsize=256)  # a notebook has a text for each cell
def parsed(text: str) -> SourceFile | None:
    try:
        return SourceFile(text) if text else None
    except SyntaxError:
        return None
