"""How values flow through source code, by their names alone."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType


def scoped(name: str, code: CodeType) -> str:
    """A helper's own `df` is not the audited one, so it gets a name that no other function has."""
    is_own = name in code.co_varnames[code.co_argcount + code.co_kwonlyargcount :]
    return f"{code.co_name}.{name}" if is_own else name


def scope_locals(function: ast.AST, code: CodeType) -> None:
    for node in ast.iter_child_nodes(function):
        if isinstance(node, ast.Name):
            node.id = scoped(node.id, code)
        elif not isinstance(node, ast.FunctionDef | ast.Lambda):
            scope_locals(node, code)


def _walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (part for node in nodes for part in ast.walk(node))


def _name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _target(stored: ast.AST) -> str:
    """The name or attribute that is bound, or gets an item."""
    return _name(stored.value if isinstance(stored, ast.Subscript) else stored)


def names_read(*nodes: ast.AST) -> set[str]:
    """Names, attributes, and the attribute that `hasattr` or `getattr` asks for."""
    parts = [part for part in _walk(nodes) if not _is_stored(part)]
    asks = (p for p in parts if isinstance(p, ast.Call) and _name(p.func).endswith("attr"))
    texts = {str(a.value) for call in asks for a in call.args if isinstance(a, ast.Constant)}
    return {_name(part) for part in parts} - {""} | texts


def objects_read(nodes: Iterable[ast.AST]) -> set[str]:
    """The objects that a value is taken from, which a mere logger is not."""
    parts = _walk(node for node in nodes if isinstance(node, ast.Assign | ast.Return | ast.Lambda))
    return {_name(part.value) for part in parts if isinstance(part, ast.Attribute | ast.Subscript)}


def derived_names(names: Iterable[str], nodes: Sequence[ast.AST]) -> set[str]:
    """`names`, and all that the assignments and calls among `nodes` make from them."""
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef))
    parameters = {f.name: [a.arg for a in f.args.args if a.arg != "self"] for f in functions}
    flows: list[tuple[set[str], set[str]]] = []
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
            flows.append(
                (names_read(node.value), set(map(_target, filter(_is_stored, ast.walk(node)))))
            )
        elif isinstance(node, ast.Call) and (callee := parameters.get(_name(node.func))):
            flows += [(names_read(a), {p}) for a, p in zip(node.args, callee, strict=False)]
            flows += [(names_read(k.value), {k.arg}) for k in node.keywords if k.arg]
    found = set(names)
    while grown := {n for read, written in flows if read & found for n in written} - found - {""}:
        found |= grown
    return found


def outer_writes(
    code: Sequence[ast.AST],
    function: ast.AST,
    file: ast.Module,
    in_use: set[str],
) -> set[str]:
    """What `code` in a `function` changes, itself or through helpers, apart from local names.

    A method that is called for no result changes its object, if that is one of those `in_use`.
    """
    called = {_name(part.func) for part in _walk(code) if isinstance(part, ast.Call)}
    helpers = [f for f in ast.walk(file) if isinstance(f, ast.FunctionDef) and f.name in called]
    lines = [*code, *helpers]
    methods = (call.func for call in _commands(lines) if isinstance(call.func, ast.Attribute))
    declared = (p for p in _walk([function, *helpers]) if isinstance(p, ast.Global | ast.Nonlocal))
    outer = {name for declaration in declared for name in declaration.names}
    stored = (
        p for p in _walk(lines) if _is_stored(p) and (not isinstance(p, ast.Name) or p.id in outer)
    )
    changed = set(map(_target, stored)) | in_use.intersection(_name(m.value) for m in methods)
    return {name.rpartition(".")[2] for name in changed}  # a local name may stand for an outer one


def files_shared(test: Sequence[ast.AST], unused: Sequence[ast.AST]) -> bool:
    """Whether the statements of a `try` read a path that the `unused` code would write."""
    reads = (
        p for p in _walk(n for n in test if isinstance(n, ast.stmt)) if isinstance(p, ast.Call)
    )
    read, written = (
        {ast.dump(argument) for call in calls for argument in call.args}
        for calls in (reads, _commands(unused))
    )
    return bool(read & written) and not any(isinstance(line, ast.Raise) for line in unused)


def _commands(code: Iterable[ast.AST]) -> Iterator[ast.Call]:
    """The calls that are made for their effect: a statement by itself, or a `with`."""
    for part in _walk(code):
        match part:
            case ast.Expr(ast.Call() as call) | ast.withitem(ast.Call() as call):
                yield call
