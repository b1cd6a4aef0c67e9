"""Import the target's libraries once, in the server. The user's own modules never are."""

import ast
import contextlib
import importlib
import importlib.util
import itertools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from pytest_leakaudit.core.user_code import imported_modules, is_user_file

from .notebook import as_python, read_cells
from .target import Target, files_imported_by

# Statements after which an import may give something else than it would in the server.
_CHANGES_IMPORTS = re.compile(r"environ\[.*\] =|environ\.(set|up)|load_dotenv\(|path\.insert")


def preload_target(target: Target) -> None:
    """Before the first run: import what the target's source imports, and its local modules'."""
    sources: Iterator[str | bytes]
    if target.path and target.is_notebook:
        sources = map(as_python, read_cells(target.path))
    else:
        sources = (file.read_bytes() for file in (target.path, target.defined_in) if file)
    seen: set[str] = set()
    names = (name for source in sources for name in _library_imports(source, "", target, seen))
    with contextlib.suppress(SyntaxError, ValueError):  # The run reports it.
        for name in itertools.takewhile(bool, names):
            _try_import(name)


def imported_libraries() -> list[str]:
    """What this run has loaded, also lazily or after it changed the environment."""
    names = (name for name, file in imported_modules() if not is_user_file(file))
    return [name for name in names if not name.endswith("__main__")]


def preload_learned(libraries: list[str], environment: dict[str, str], target: Target) -> None:
    """After the first run: import its libraries, under the variables that it set."""
    before = dict(os.environ)
    os.environ.update(environment)
    for name in libraries:
        if name not in sys.modules and not _user_files(name, target):
            _try_import(name)
    for name in environment:
        del os.environ[name]
    os.environ.update(before)


def _library_imports(
    source: str | bytes, package: str, target: Target, seen: set[str]
) -> Iterator[str]:
    """Names in the order of the source; an empty one where it is no longer safe to go on."""
    levels = len(package.split(".")) if package else 0
    statements = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt))
    for node in sorted(statements, key=lambda node: (node.lineno, node.col_offset)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= levels:
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [base, *(f"{base}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Assign | ast.Expr) and _CHANGES_IMPORTS.search(ast.unparse(node)):
            yield ""
        for name in names:
            if not (files := _user_files(name, target)):
                yield name
            for depth, file in enumerate(files):
                if file.endswith(".py") and file not in seen:
                    seen.add(file)
                    parent = ".".join(name.split(".")[: depth + file.endswith("__init__.py")])
                    yield from _library_imports(Path(file).read_bytes(), parent, target, seen)


def _user_files(name: str, target: Target) -> list[str]:
    """The user's files, or folders, that importing `name` would run."""
    if not (files := files_imported_by(name, target.import_path)):
        return []
    # The package of a callable is the user's own, even if it is installed.
    top = Path(files[0].removesuffix("__init__.py"))
    own = target.defined_in is not None and target.defined_in.is_relative_to(top)
    return files if own or is_user_file(files[0]) else []


def _try_import(name: str) -> None:
    # If it matters, the run meets the same error, with the user's own traceback.
    with contextlib.suppress(Exception, SystemExit):
        importlib.import_module(name)
