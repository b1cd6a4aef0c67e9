"""Gather the audits from the test reports, then write the summary and the files."""

from collections import defaultdict
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ..report.records import Run

# Modes that run no test leave the last run's reports alone.
_LISTINGS = ("collectonly", "setupplan", "showfixtures", "show_fixtures_per_test", "cacheshow")


class Reporter:
    """Only the xdist controller, or the one process of a plain run, writes anything."""

    def __init__(self, paths: dict[str, Path], take_unsent: Callable[[], str | None]) -> None:
        self._paths, self._take_unsent = paths, take_unsent
        self._batches: list[str | None] = []
        self._outcomes: defaultdict[str, set[str]] = defaultdict(set)
        self._interrupted = False
        self._run: Run | None = None
        self._messages: list[str] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._outcomes[report.nodeid].add("failed")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "leakaudit"):
            self._batches.append(report.leakaudit)
        if report.when == "call" or not report.passed:
            xfailed = report.skipped and hasattr(report, "wasxfail")
            self._outcomes[report.nodeid].add("xfailed" if xfailed else report.outcome)

    def pytest_keyboard_interrupt(self) -> None:
        self._interrupted = True

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._batches.append(getattr(node, "workeroutput", {}).pop("leakaudit", None))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            return (yield)  # tears down the fixtures of an interrupted test
        finally:
            self._finish(session)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._run and self._run.records and not terminalreporter.no_summary:
            from ..report.terminal import summary

            terminalreporter.section("leakaudit")
            for line, colour in summary(self._run, every_audit=terminalreporter.verbosity > 0):
                terminalreporter.write_line(line, **({colour: True} if colour else {}))
        for message in self._messages:
            terminalreporter.write_line(message)

    def _finish(self, session: pytest.Session) -> None:
        unsent = self._take_unsent()  # an interrupted test makes no report to carry its audits
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["leakaudit"] = unsent
            return
        batches = [batch for batch in (*self._batches, unsent) if batch]
        listing = any(session.config.getoption(name, False) for name in _LISTINGS)
        if listing or not (batches or self._paths):
            return
        from ..report.files import write_report
        from ..report.records import Run
        from .entries import unpack

        self._run = Run(
            records=unpack(batches, self._outcomes),
            failed_tests=sum("failed" in seen for seen in self._outcomes.values()),
            stopped_early=bool(self._interrupted or session.shouldfail or session.shouldstop)
            or session.exitstatus in (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR),
        )
        for name, path in self._paths.items():
            try:
                write_report(name, self._run, path)
            except OSError as error:
                self._messages.append(f"ERROR: leakaudit could not write {path}: {error}")
                session.exitstatus = session.exitstatus or pytest.ExitCode.INTERNAL_ERROR
            else:
                self._messages.append(f"leakaudit report: {path}")
