"""How values flow through source code, by their names alone."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

Function = ast.FunctionDef | ast.Lambda
# The names that a statement reads, and those that it then writes.
Flow = tuple[set[str], set[str]]


def scope_locals(function: ast.AST, own: Collection[str], prefix: str) -> None:
    """A helper's `own` variable `df` is not the audited one, so it becomes `helper:df`."""
    for node in ast.iter_child_nodes(function):
        if isinstance(node, ast.Name) and node.id in own:
            node.id = f"{prefix}:{node.id}"
        elif not isinstance(node, Function):
            scope_locals(node, own, prefix)


def walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (part for node in nodes for part in ast.walk(node))


def parameters(function: Function) -> list[str]:
    return [a.arg for a in ast.walk(function.args) if isinstance(a, ast.arg) and a.arg != "self"]


def name_of(node: ast.AST) -> str:
    """The last name in an expression: `b` for `a.b` and for `a.b[0]`."""
    if isinstance(node, ast.Subscript):
        return name_of(node.value)
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def names_read(*nodes: ast.AST) -> set[str]:
    """Names, attributes, what `hasattr` or `getattr` asks for, and texts, which may name files."""
    parts = [part for part in walk(nodes) if not _is_stored(part)]
    asks = (p for p in parts if isinstance(p, ast.Call) and name_of(p.func).endswith("attr"))
    asked = {str(a.value) for call in asks for a in call.args if isinstance(a, ast.Constant)}
    texts = {repr(p.value) for p in parts if isinstance(p, ast.Constant) and type(p.value) is str}
    return set(map(name_of, parts)) - {"", "self"} | asked | texts


def commands(code: Iterable[ast.AST]) -> Iterator[ast.Call]:
    """The calls that are made for their effect: a statement by itself, a `with`, or a fit."""
    for part in walk(code):
        match part:
            case ast.Expr(ast.Call() as call) | ast.withitem(ast.Call() as call):
                yield call
            case ast.Call(ast.Attribute(attr=method)) if "fit" in method or method == "setdefault":
                yield part


def written(*nodes: ast.AST) -> list[ast.AST]:
    """The expressions that are assigned to, or are given a command."""
    methods = (call.func for call in commands(nodes) if isinstance(call.func, ast.Attribute))
    return [*filter(_is_stored, walk(nodes)), *(method.value for method in methods)]


def outer_writes(code: Sequence[ast.AST], function: Function, state: set[str]) -> set[str]:
    """What `code` in a `function` assigns to, other than local names, and the `state` it commands.

    A local name may stand for one of `state`.
    """
    declarations = (n for n in walk([function, *code]) if isinstance(n, ast.Global | ast.Nonlocal))
    outer = {name for declaration in declarations for name in declaration.names}
    targets = [
        t
        for t in written(*code)
        if not (isinstance(t, ast.Name) and _is_stored(t)) or t.id in outer
    ]
    unscoped = (name_of(target).split(":")[-1] for target in targets)
    return state.intersection(unscoped) | set(map(name_of, filter(_is_stored, targets)))


def passed_on(code: Sequence[ast.AST]) -> set[str]:
    """The objects that are whole arguments of calls, which may change them."""
    arguments = (a for node in walk(code) if isinstance(node, ast.Call) for a in node.args)
    return {name_of(argument) for argument in arguments if not isinstance(argument, ast.Subscript)}


def numbers_its_items(code: Sequence[ast.AST]) -> bool:
    """Whether an item that is put into a container is numbered by it: `codes[c] = len(codes)`."""
    for node in walk(code):
        match node:
            case ast.Assign([ast.Subscript(container)], item) | ast.Call(
                ast.Attribute(container, "setdefault"), [_, item]
            ) if {"len", name_of(container)} <= names_read(item):
                return True
    return False


def overwrites(line: ast.AST) -> bool:
    """Whether it gives a variable a value that is not made from its old one."""
    match line:
        case ast.Assign([ast.Name() | ast.Attribute() as target], value):
            return name_of(target) not in names_read(value)
    return False


def data_flows(nodes: Iterable[ast.AST], functions: Mapping[str, Function]) -> Iterator[Flow]:
    """From what a statement reads to what it writes, and from arguments to parameters."""
    for node in nodes:
        match node:
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr():
                yield names_read(node), set(map(name_of, written(node)))
            case ast.Expr(ast.Call(ast.Attribute(model, method))) if "fit" in method:
                yield names_read(node), {name_of(model)}
            case ast.Call(called, arguments, keywords) if callee := functions.get(name_of(called)):
                pairs = zip(arguments, parameters(callee), strict=False)
                yield from ((names_read(argument), {name}) for argument, name in pairs)
                yield from ((names_read(k.value), {k.arg}) for k in keywords if k.arg)


def loop_flows(nodes: Iterable[ast.AST]) -> Iterator[Flow]:
    for loop in (node for node in nodes if isinstance(node, ast.For | ast.comprehension)):
        yield names_read(loop.iter), set(map(name_of, written(loop.target)))


def values_used(line: ast.AST) -> list[ast.AST]:
    """What a statement or a lambda works with: not what it prints, nor a log that it writes to."""
    match line:
        case ast.Expr(ast.Call(ast.Name("print"))):
            return []
        case ast.Expr(ast.Call(ast.Attribute(), arguments, keywords)):
            return [*arguments, *keywords]
        case ast.Assign() | ast.AugAssign():
            return [line.value]
    return [p for p in ast.iter_child_nodes(line) if isinstance(p, ast.expr | ast.withitem)]


def inner_statements(node: ast.AST) -> list[ast.stmt]:
    clauses = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    return [
        s for clause in clauses for s in ast.iter_child_nodes(clause) if isinstance(s, ast.stmt)
    ]


def is_simple(node: ast.AST) -> bool:
    """Whether it is a statement or a lambda, with no statement inside it."""
    return isinstance(node, ast.stmt | ast.Lambda) and not inner_statements(node)


def derived(names: Iterable[str], flows: Collection[Flow], never: Collection[str] = ()) -> set[str]:
    """`names`, and all that flows from them but not through those that `never` carry anything."""
    found, grown = set[str](), set(names)
    while grown := grown.difference(found, never, [""]):
        found |= grown
        grown = {name for read, changed in flows if read & found for name in changed}
    return found
