"""One test for each file that `--leakaudit-script` or `leakaudit_scripts` names."""

import fnmatch
import glob
import os
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

import pytest_leakaudit

from ..core.results import AuditFailure
from ..core.text import encodable

_SUFFIXES = (".py", ".ipynb")
_NEVER_SCRIPTS = ("__init__.py", "conftest.py")


class ScriptFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        item = ScriptItem.from_parent(self, name="no_leakage")
        item.add_marker("leakaudit")
        yield item


class ScriptItem(pytest.Item):
    def runtest(self) -> None:
        pytest_leakaudit.assert_no_leakage(self.path)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        """Every frame is pytest's or ours. A script that fails has its traceback in the message."""
        if self.config.getoption("fulltrace", False):
            return super().repr_failure(excinfo, style)
        error = excinfo.value
        text = str(error) if isinstance(error, AuditFailure) else f"{excinfo.typename}: {error}"
        # For one character that the terminal lacks, pytest would escape every line break too.
        return encodable(text, getattr(sys.__stdout__, "encoding", None))


class ScriptCollector:
    """Adds the scripts to the session, and keeps pytest from importing them as test modules."""

    def __init__(self, config: pytest.Config, given: list[str], configured: list[str]) -> None:
        started_in = config.invocation_params.dir
        ini_folder = config.inipath.parent if config.inipath else started_in
        self._given = _find("--leakaudit-script", given, started_in)
        self._scripts = self._given | _find("leakaudit_scripts", configured, ini_folder)
        self._refuse_unquoted_glob(config)

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        collectors = yield
        if file_path.suffix not in _SUFFIXES or _identity(file_path) not in self._scripts:
            return collectors
        return [_script_file(parent, file_path)] if parent.session.isinitpath(file_path) else []

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            named = {_identity(node.path) for node in report.result}
            report.result += [
                _script_file(collector, path)
                for identity, path in sorted(self._scripts.items())
                if identity not in named and self._is_selected(identity, collector.config)
            ]
        return report

    def _is_selected(self, identity: Path, config: pytest.Config) -> bool:
        """As with test files, paths on the command line narrow the configured scripts."""
        folder = config.invocation_params.dir
        ignored = [glob.escape(str(_identity(folder / p))) for p in config.option.ignore or ()]
        ignored += [str(_identity(folder / pattern)) for pattern in config.option.ignore_glob or ()]
        places = [str(place) for place in (identity, *identity.parents)]
        if any(fnmatch.filter(places, pattern) for pattern in ignored):
            return False
        if identity in self._given or config.args_source != config.ArgsSource.ARGS:
            return True
        return any(identity.is_relative_to(_identity(folder / arg)) for arg in config.args)

    def _refuse_unquoted_glob(self, config: pytest.Config) -> None:
        """The shell hands us the first match only, and pytest would import, so run, the others."""
        words = config.invocation_params.args
        for option, after in zip(words, words[2:], strict=False):
            path = config.invocation_params.dir / after
            if (
                option == "--leakaudit-script"
                and path.suffix in _SUFFIXES
                and path.is_file()
                and _identity(path) not in self._scripts
                and not any(map(path.match, config.getini("python_files")))
            ):
                raise pytest.UsageError(
                    f"--leakaudit-script takes one path or glob, but {after} follows it. "
                    "Put a glob in quotes, or repeat the option."
                )


def _script_file(parent: pytest.Collector, path: Path) -> ScriptFile:
    root = parent.config.rootpath
    # pytest has no id of its own for a file outside its root directory.
    name = Path(os.path.relpath(path, root) if path.drive == root.drive else path).as_posix()
    return ScriptFile.from_parent(parent, path=path, nodeid=name)


def _identity(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _find(source: str, patterns: list[str], folder: Path) -> dict[Path, Path]:
    """Each script as it was spelt, under its real path."""
    found: dict[Path, Path] = {}
    for pattern in patterns:
        expanded = os.path.expanduser(pattern)
        if (folder / expanded).is_dir():
            problem = f"that is a folder. Name its files, as in '{Path(pattern, '*.py')}'"
            raise pytest.UsageError(f"{source}={pattern}: {problem}.")
        # A file's own name may hold [ or *.
        names = [expanded] if (folder / expanded).is_file() else _matches(expanded, folder)
        paths = [Path(os.path.normpath(folder / n)) for n in names if n.endswith(_SUFFIXES)]
        if not paths:
            raise pytest.UsageError(
                f"{source}={pattern}: no script (.py) or notebook (.ipynb) matches in {folder}."
            )
        found |= {_identity(path): path for path in paths}
    return found


def _matches(pattern: str, folder: Path) -> Iterator[str]:
    for name in sorted(glob.iglob(pattern, root_dir=folder, recursive=True)):
        path = Path(name)
        in_virtualenv = any((folder / up / "pyvenv.cfg").exists() for up in path.parents[:-1])
        if (folder / path).is_file() and path.name not in _NEVER_SCRIPTS and not in_virtualenv:
            yield name
