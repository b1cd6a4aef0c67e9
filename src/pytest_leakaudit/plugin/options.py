"""Command-line options, ini keys and the marker, each checked before any test runs."""

import os
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pytest

from ..core.settings import Settings, resolve_n_jobs, resolve_tolerance, whole_number

# Each field of Settings: its name after `--leakaudit-` or `leakaudit_`, and its help.
_SETTINGS = {
    "seed": ("seed", "Seed for audits called without rng (default: 0)."),
    "n_jobs": ("jobs", "Processes for each audit, or -1 for every core (default: 1)."),
    "tolerance": ("tolerance", "Budget for A-B in label audits, such as 0.02 (default: strict)."),
}
_REPORTS = {"json": "JSON", "html": "HTML", "markdown": "Markdown"}


class Options:
    def __init__(self, parser: pytest.Parser) -> None:
        self._parser = parser
        group = parser.getgroup("leakaudit", "audits of ML evaluations")
        description = "Audit each of these scripts or notebooks for leaks, as a test of its own."
        group.addoption(
            "--leakaudit-script", action="append", metavar="PATH_OR_GLOB", help=description
        )
        parser.addini("leakaudit_scripts", description, type="args")
        for name, title in _REPORTS.items():
            group.addoption(f"--leakaudit-{name}", metavar="PATH", help=f"Write a {title} report.")
        for name, description in _SETTINGS.values():
            group.addoption(f"--leakaudit-{name}", metavar=name.upper(), help=description)
            parser.addini(f"leakaudit_{name}", description, default=None)

    def project_settings(self, config: pytest.Config) -> Settings:
        """The defaults, under the ini file, under the command line."""
        chosen = {}
        for field, (name, description) in _SETTINGS.items():
            key, flag = f"leakaudit_{name}", f"--leakaudit-{name}"
            given = {key: self._ini_text(config, key, description), flag: config.getoption(flag)}
            for source, text in given.items():
                if text is not None:
                    chosen[field] = _checked(source, field, _parsed(text))
        return Settings(**chosen)

    def _ini_text(self, config: pytest.Config, key: str, description: str) -> str | None:
        with suppress(TypeError, pytest.UsageError, pytest.PytestWarning):
            value = config.getini(key)
            return None if value is None else str(value)
        # Native TOML tables are typed, and before pytest 9.2 a key has one type at a time.
        self._parser.addini(key, description, type="float")
        try:
            return str(config.getini(key))
        except (TypeError, pytest.UsageError) as error:
            raise pytest.UsageError(f"{key} must be one number or word. {error}") from None


def marked_settings(node: pytest.Item | pytest.Collector, project: Settings) -> Settings:
    """The project's settings under the markers on `node`; for each key the closest wins."""
    # pytest.param(marks=...) is closer than the function.
    marks = [*(node.callspec.marks if hasattr(node, "callspec") else ()), *node.iter_markers()]
    chosen: dict[str, Any] = {}
    for mark in (mark for mark in marks if mark.name == "leakaudit"):
        source = f"leakaudit marker on {node.nodeid}"
        if unknown := [*mark.args, *sorted(mark.kwargs.keys() - _SETTINGS.keys())]:
            raise pytest.UsageError(
                f"{source}: the keywords are seed=, n_jobs= and tolerance=, got {unknown[0]!r}"
            )
        for field, value in mark.kwargs.items():
            if value is not None:
                chosen.setdefault(field, _checked(source, field, value))
    return replace(project, **chosen) if chosen else project


def script_patterns(config: pytest.Config) -> tuple[list[str], list[str]]:
    """The paths and globs from the command line, and those from the configuration file."""
    try:
        configured = config.getini("leakaudit_scripts")
    except (TypeError, ValueError, pytest.UsageError) as error:
        raise pytest.UsageError(f"leakaudit_scripts must list paths or globs. {error}") from None
    return config.getoption("--leakaudit-script") or [], [str(item) for item in configured]


def junit_takes_properties(config: pytest.Config) -> bool:
    """The default schema, xunit2, allows none in a test case, and strict readers skip the file."""
    is_written = bool(config.getoption("xmlpath", None))
    return is_written and config.getini("junit_family") in ("xunit1", "legacy")


def wants_reports(config: pytest.Config) -> bool:
    return any(config.getoption(f"--leakaudit-{name}") for name in _REPORTS)


def report_paths(config: pytest.Config) -> dict[str, Path]:
    """Where each report that was asked for goes, whatever folder the tests move to."""
    paths: dict[str, Path] = {}
    for name in _REPORTS:
        flag = f"--leakaudit-{name}"
        if (given := config.getoption(flag)) is None:
            continue
        path = config.invocation_params.dir / os.path.expanduser(os.path.expandvars(given))
        if problem := _why_unwritable(path, given):
            raise pytest.UsageError(f"{flag}={given}: {problem}. Give the path of a report file.")
        if (path := path.resolve()) in paths.values():
            raise pytest.UsageError(
                f"{flag}={given}: another report goes there. Give each its own."
            )
        paths[name] = path
    if "html" in paths and not find_spec("jinja2"):
        raise pytest.UsageError(
            "--leakaudit-html needs Jinja2: install the extra, pytest-leakaudit[report]."
        )
    return paths


def _why_unwritable(path: Path, given: str) -> str | None:
    if given.endswith(("/", os.sep)) or (os.path.exists(path) and not path.is_file()):
        return "that is a folder or a device"
    if path.suffix == ".py":  # the value was left out, and a test file took its place
        return "that is a Python file"
    folder = next(parent for parent in path.parents if os.path.exists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        return f"{folder} is not a folder that can be written to"
    return None


def _parsed(text: str) -> object:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text


def _checked(source: str, field: str, value: object) -> Any:
    try:
        if field == "seed":
            return whole_number("seed", value, minimum=0)
        return resolve_n_jobs(value) if field == "n_jobs" else resolve_tolerance(value)
    except (TypeError, ValueError) as error:
        raise pytest.UsageError(f"{source}: {error}") from None
