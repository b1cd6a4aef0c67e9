"""The source keeps to the map in docs/contributing.md."""

import ast
import inspect
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import pytest_leakaudit

PACKAGE = Path(pytest_leakaudit.__file__).parent
MODULES = {
    path.relative_to(PACKAGE.parent).with_suffix("").parts: ast.parse(path.read_text("utf-8"))
    for path in PACKAGE.rglob("*.py")
}


def imports():
    """Pairs of an importing and an imported module, as tuples of names."""
    for module, tree in MODULES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = resolve_name("." * node.level + (node.module or ""), ".".join(module[:-1]))
                yield from ((module, (*base.split("."), alias.name)) for alias in node.names)


def test_no_two_folders_import_each_other():
    folders = {module[:-1] for module in MODULES}
    needs = defaultdict(set)
    for importer, imported in imports():
        depth = next(
            (d for d, (a, b) in enumerate(zip(importer, imported, strict=False)) if a != b), 0
        )
        sides = importer[: depth + 1], imported[: depth + 1]
        if depth and folders.issuperset(sides):
            needs[sides[0]].add(sides[1])
    assert len(list(TopologicalSorter(needs).static_order())) > 10  # raises on a cycle


def test_no_class_name_is_used_twice():
    nodes = (node for tree in MODULES.values() for node in tree.body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_map_names_every_folder():
    text = (Path(__file__).parents[1] / "docs" / "contributing.md").read_text("utf-8")
    folders = {"/".join(module[1:-1]) for module in MODULES} - {""}
    assert sorted(folder for folder in folders if f"`{folder}/`" not in text) == []


@pytest.mark.parametrize("name", [n for n in pytest_leakaudit.__all__ if n.startswith("audit_")])
def test_an_audit_documents_each_parameter_and_has_an_example(name):
    function = getattr(pytest_leakaudit, name)
    headers = [line.partition(" :")[0] for line in inspect.getdoc(function).splitlines()]
    documented = {word.lstrip("*") for header in headers for word in header.split(", ")}
    assert set(inspect.signature(function).parameters) - documented == set()
    assert ">>>" in function.__doc__


def test_the_tests_have_the_folders_of_the_source():
    tests = Path(__file__).parent
    tested = {path.parent.relative_to(tests).parts for path in tests.rglob("test_*.py")}
    assert tested ^ {module[1:-1] for module in MODULES} <= {("leakage", "runners")}
