"""How values flow through source code, by their names alone."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

Function = ast.FunctionDef | ast.Lambda
# The names that a statement reads, and those that it then writes.
Flow = tuple[set[str], set[str]]

# Stands for whatever a function returns.
RESULT = "<result>"
_HEAD = ast.expr | ast.withitem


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
    """Names, attributes, file names, and the attribute that `hasattr` or `getattr` asks for."""
    parts = [part for part in walk(nodes) if not _is_stored(part)]
    asks = (p for p in parts if isinstance(p, ast.Call) and name_of(p.func).endswith("attr"))
    asked = {str(a.value) for call in asks for a in call.args if isinstance(a, ast.Constant)}
    texts = (p.value for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str))
    files = {text for text in texts if "." in text or "/" in text}
    return set(map(name_of, parts)) - {"", "self"} | asked | files


def commands(code: Iterable[ast.AST]) -> Iterator[ast.Call]:
    """The calls that are made for their effect: a statement by itself, a `with`, or a fit."""
    for part in walk(code):
        match part:
            case ast.Expr(ast.Call() as call) | ast.withitem(ast.Call() as call):
                yield call
            case ast.Call(ast.Attribute(attr=method)) if "fit" in method or method == "setdefault":
                yield part


def assigned(*nodes: ast.AST) -> list[ast.AST]:
    return list(filter(_is_stored, walk(nodes)))


def written(*nodes: ast.AST) -> list[ast.AST]:
    """The expressions that are assigned to, or are given a command."""
    methods = (call.func for call in commands(nodes) if isinstance(call.func, ast.Attribute))
    return [*assigned(*nodes), *(method.value for method in methods)]


def outer_writes(code: Sequence[ast.AST], function: Function) -> set[str]:
    """What `code` in a `function` changes, apart from binding its local names."""
    declarations = (n for n in walk([function, *code]) if isinstance(n, ast.Global | ast.Nonlocal))
    outer = {name for declaration in declarations for name in declaration.names}
    return {
        name_of(target)
        for target in written(*code)
        if not (isinstance(target, ast.Name) and _is_stored(target)) or target.id in outer
    }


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


def data_flows(nodes: Iterable[ast.AST], functions: Mapping[str, Function]) -> Iterator[Flow]:
    """From what a statement reads to what it writes, and from arguments to parameters."""
    for node in nodes:
        match node:
            case ast.Return() | ast.Yield() | ast.Lambda() if getattr(node, "value", node):
                yield names_read(node), {RESULT}
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr() | ast.Expr():
                yield names_read(node), set(map(name_of, written(node)))
            case ast.Call(called, arguments, keywords) if callee := functions.get(name_of(called)):
                pairs = zip(arguments, parameters(callee), strict=False)
                yield from ((names_read(argument), {name}) for argument, name in pairs)
                yield from ((names_read(k.value), {k.arg}) for k in keywords if k.arg)


def control_flows(nodes: Collection[ast.AST]) -> Iterator[Flow]:
    """From the head of an `if`, a loop or a `with` to all that `nodes` write under it."""
    for node in nodes:
        if inner_statements(node) and not isinstance(node, Function):
            under = data_flows((part for part in ast.walk(node) if part in nodes), {})
            head = (part for part in ast.iter_child_nodes(node) if isinstance(part, _HEAD))
            yield names_read(*head), {name for _, names in under for name in names}


def inner_statements(node: ast.AST) -> list[ast.stmt]:
    clauses = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    return [
        s for clause in clauses for s in ast.iter_child_nodes(clause) if isinstance(s, ast.stmt)
    ]


def derived(names: Iterable[str], flows: Collection[Flow], never: Collection[str] = ()) -> set[str]:
    """`names`, and all that flows from them but not through those that `never` carry anything."""
    found, grown = set[str](), set(names)
    while grown := grown.difference(found, never, [""]):
        found |= grown
        grown = {name for read, changed in flows if read & found for name in changed}
    return found
