"""What each statement of a source file reads, binds and may change, from its syntax alone."""

import ast
import linecache
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from types import FrameType

from . import vocabulary
from .accesses import Access, accesses_in, root_name

RETURNED = "<returned>"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")


@dataclass(frozen=True)
class Operation:
    """What a step can do to rows, going by the names in it."""

    plain: bool = True  # only copies, rearranges or recodes
    combines: bool = False  # joins several values cell by cell
    reorders: bool = False
    sorts: bool = False
    shifts: bool = False
    renumbers: bool = False
    names_columns: bool = False
    selectors: frozenset[str] = frozenset()  # the values that choose rows or cells


@dataclass(eq=False)
class Statement:
    """A simple statement, the header of a block, or the body of a lambda."""

    path: str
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

    @cached_property
    def accesses(self) -> list[Access]:
        return accesses_in(self.nodes)

    @cached_property
    def reads(self) -> list[str]:
        return list(dict.fromkeys(name for access in self.accesses for name in access.names))

    @cached_property
    def binds(self) -> list[str]:
        names = (node for node in _own_scope(self.nodes) if isinstance(node, ast.Name))
        return [name.id for name in names if isinstance(name.ctx, ast.Store)]

    @cached_property
    def changes(self) -> list[ast.expr]:
        """The expressions whose tables it may change in place."""
        changed: list[ast.expr] = []
        for node in self.walk():
            match node:
                case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
                    changed.append(node.value)
                case ast.AugAssign():
                    changed.append(node.target)
                case ast.Expr(value=ast.Call() as call) if called(call) != "print":
                    changed += [call.func, *call.args[:1]]
                case ast.Call():
                    options = {keyword.arg: keyword.value for keyword in node.keywords}
                    if called(node) in vocabulary.MUTATING or "inplace" in options:
                        changed.append(node.func)
                    if "out" in options:
                        changed.append(options["out"])
        return changed

    @cached_property
    def writes(self) -> set[str]:
        """Every name that it binds, or whose value it may change."""
        fitted = [node.func for node in self.walk() if "fit" in called(node)]  # type: ignore[attr-defined]
        names = {*self.binds, *filter(None, map(root_name, [*self.changes, *fitted]))}
        returns = any(isinstance(node, ast.Return | ast.Yield) for node in self.walk())
        return names | {RETURNED} if returns else names

    @cached_property
    def jumps(self) -> bool:
        return any(isinstance(node, ast.Break | ast.Continue | ast.Return) for node in self.nodes)

    @cached_property
    def texts(self) -> frozenset[str]:
        constants = (node.value for node in self.walk() if isinstance(node, ast.Constant))
        attributes = (node.attr for node in self.walk() if isinstance(node, ast.Attribute))
        return frozenset([*(text for text in constants if isinstance(text, str)), *attributes])

    @cached_property
    def operation(self) -> Operation:
        nodes = list(self.walk())
        words = {called(node) for node in nodes} | self.texts.intersection(["r_"])
        words |= {"ignore_index" for node in nodes if getattr(node, "arg", "") == "ignore_index"}
        indexes = [node.slice for node in nodes if isinstance(node, ast.Subscript)]
        moved = bool(words & vocabulary.JOINING or self.changes) and any(map(_is_offset, indexes))
        shifts = moved or bool(words & vocabulary.SHIFTING)
        return Operation(
            plain=not (shifts or any(map(mixes, nodes))),
            combines=bool(words & vocabulary.COMBINING) or any(map(combines, nodes)),
            reorders=bool(words & vocabulary.REORDERING) and not moved,
            sorts=bool(words & vocabulary.SORTING),
            shifts=shifts,
            renumbers=bool(words & vocabulary.RENUMBERING),
            names_columns=bool(words & vocabulary.NAMING),
            selectors=frozenset(access.text for access in accesses_in(indexes)),
        )


def called(node: ast.AST) -> str:
    """The last name of the function that a node calls; empty for any other node."""
    if not isinstance(node, ast.Call):
        return ""
    return getattr(node.func, "attr", None) or getattr(node.func, "id", "<unnamed>")


def mixes(node: ast.AST) -> bool:
    """Whether an operation may draw on several rows at once."""
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.MatMult | ast.SetComp | ast.DictComp)
    name = called(node)
    if name == "where":  # With one argument it lists positions.
        return len(node.args) == 1 and root_name(node.func) in ("np", "numpy")
    if name == "sort":
        return root_name(node.func) in ("np", "numpy") or not (node.args or node.keywords)
    if name == "map":
        return False
    strategy = any(keyword.arg in ("strategy", "method") for keyword in node.keywords)
    return strategy or not (name in vocabulary.PLAIN or name in vocabulary.COMBINING)


def combines(node: ast.AST) -> bool:
    """Whether an operator has more than one operand that is not a constant."""
    match node:
        case ast.BinOp():
            operands = [node.left, node.right]
        case ast.Compare():
            operands = [node.left, *node.comparators]
        case ast.AugAssign():
            operands = [node.target, node.value]
        case _:
            return False
    return sum(bool(accesses_in([operand])) for operand in operands) > 1


def _is_offset(index: ast.expr) -> bool:
    first = index.elts[0] if isinstance(index, ast.Tuple) and index.elts else index
    return isinstance(first, ast.Slice) and (first.lower or first.upper) is not None


def _own_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if not isinstance(node, ast.comprehension | ast.Lambda):
            yield from _own_scope(ast.iter_child_nodes(node))


class Source:
    """The statements of one file, by line."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.statements: dict[int, Statement] = {}
        self.lambdas: dict[int, Statement] = {}
        tree = ast.parse(text)
        self._add(tree.body, None)
        for node in ast.walk(tree):
            if isinstance(node, ast.Lambda):
                body = Statement(path, node.body.lineno, node.end_lineno or 0, [node.body])
                known = self.lambdas.setdefault(node.lineno, body)
                if known is not body:
                    known.nodes = [*known.nodes, node.body]

    def _add(self, block: Sequence[ast.AST], parent: Statement | None) -> None:
        for node in block:
            inner = [child for name in _BLOCKS for child in getattr(node, name, [])]
            line, end = _first_line(node), getattr(node, "end_lineno", None) or 0
            if line in self.statements:  # Line events cannot tell two on one line apart.
                shared = self.statements[line]
                shared.nodes = [*shared.nodes, node]
                shared.is_loop = False
                continue
            is_loop = isinstance(node, ast.For | ast.While)
            statement = Statement(self.path, line, end, _header(node, inner), parent, is_loop)
            last = max(line, _first_line(inner[0]) - 1) if inner else end
            if isinstance(node, _DEFINITIONS) and _first_line(inner[0]) == line:
                last = line - 1
            self.statements.update(dict.fromkeys(range(line, last + 1), statement))
            around = parent
            while around is not None:
                around.body.append(statement)
                around = around.parent
            self._add(inner, None if isinstance(node, _DEFINITIONS) else statement)


def _first_line(node: ast.AST) -> int:
    return int(getattr(node, "pattern", node).lineno)  # type: ignore[union-attr]


def _header(node: ast.AST, inner: list[ast.AST]) -> list[ast.AST]:
    if isinstance(node, _DEFINITIONS):
        return []
    return (
        [child for child in ast.iter_child_nodes(node) if child not in inner] if inner else [node]
    )


def source_of(frame: FrameType) -> Source | None:
    """The parsed file or notebook cell that a frame runs; None when its text is not kept."""
    path = frame.f_code.co_filename
    linecache.checkcache(path)
    text = "".join(linecache.getlines(path, frame.f_globals))
    return _parsed(path, text) if text else None


@lru_cache(maxsize=32)
def _parsed(path: str, text: str) -> Source | None:
    try:
        return Source(path, text)
    except SyntaxError:
        return None
