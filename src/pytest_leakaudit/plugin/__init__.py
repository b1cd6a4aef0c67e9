"""The pytest plugin: its hooks and fixtures. Loading it imports no numerical library."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, TextIO

import pytest

from ..core.audits import observing
from ..core.progress import showing_progress_on
from ..core.settings import using_settings
from .options import Options, script_patterns, wants_reports
from .recording import Recorder
from .reporting import Reporter

if TYPE_CHECKING:
    from .helpers import LeakAudit

_RECORDER = pytest.StashKey[Recorder]()


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.register(Options(parser), "leakaudit-options")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "leakaudit(seed=None, n_jobs=None, tolerance=None): defaults for this test's audits. "
        "Scripts, and tests that use the leakaudit fixture, get this marker.",
    )
    options: Any = config.pluginmanager.get_plugin("leakaudit-options")
    project = options.project_settings(config)
    recorder = config.stash[_RECORDER] = Recorder(project, describe_errors=wants_reports(config))
    config.pluginmanager.register(recorder, "leakaudit-recorder")
    config.pluginmanager.register(Reporter(config, recorder.take_unsent), "leakaudit-reporter")
    if any(patterns := script_patterns(config)):
        from .scripts import ScriptCollector

        config.pluginmanager.register(ScriptCollector(config, *patterns), "leakaudit-scripts")

    run = ExitStack()
    config.add_cleanup(run.close)
    run.enter_context(using_settings(project))
    run.enter_context(observing(recorder.record))
    run.enter_context(showing_progress_on(_terminal(run)))


def _terminal(run: ExitStack) -> TextIO | None:
    """A handle on the terminal that pytest's capturing will not redirect."""
    # Some CI services record a pseudo-terminal, where a bar would fill the log.
    is_log = os.environ.get("CI") or os.environ.get("TERM") == "dumb"
    if is_log or not (sys.stdout.isatty() and os.isatty(1)):
        return None
    return run.enter_context(open(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace"))


# Session scope lets any fixture ask for these, and keeps Hypothesis's health check quiet.
@pytest.fixture(scope="session")
def leakaudit(pytestconfig: pytest.Config) -> "LeakAudit":
    """Every leakaudit helper as a method, and the running test's `.results`."""
    from .helpers import LeakAudit

    return LeakAudit(pytestconfig.stash[_RECORDER].current_results)


@pytest.fixture(scope="session")
def null_dataset() -> Callable[..., Any]:
    """A factory of `(X, y)` whose labels are independent of the features."""
    from .. import datasets

    return datasets.null_dataset


@pytest.fixture(scope="session")
def planted_dataset() -> Callable[..., Any]:
    """A factory of `(X, y)` with a signal planted in the first columns."""
    from .. import datasets

    return datasets.planted_dataset
