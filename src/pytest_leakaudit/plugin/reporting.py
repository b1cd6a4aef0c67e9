"""Gather the audits from the test reports, then write the summary and the files."""

from collections import defaultdict
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import pytest

from ..core.text import encodable
from .options import junit_takes_properties, report_paths

if TYPE_CHECKING:
    from ..report.records import Run
    from .inbox import Attempt

# Modes that run no test leave the last run's reports alone.
_LISTINGS = ("collectonly", "setupplan", "showfixtures", "show_fixtures_per_test", "cacheshow")


class Reporter:
    """Only the xdist controller, or the one process of a plain run, writes anything."""

    def __init__(self, config: pytest.Config, take_unsent: Callable[[], str | None]) -> None:
        is_worker, self._take_unsent = hasattr(config, "workerinput"), take_unsent
        self._paths = {} if is_worker else report_paths(config)
        self._junit = not is_worker and junit_takes_properties(config)
        self._attempts: defaultdict[str, list[Attempt]] = defaultdict(lambda: [[]])
        self._unsent: list[str | None] = []
        self._interrupted = False
        self._run: Run | None = None
        self._messages: list[str] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._attempts[report.nodeid].append([report])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._attempts[nodeid].append([])

    @pytest.hookimpl(tryfirst=True)  # before the JUnit writer, which reads the teardown's report
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        attempt = self._attempts[report.nodeid][-1]
        attempt.append(report)
        if self._junit and report.when == "teardown" and _has_audits(attempt):
            from ..report.junit import properties
            from .inbox import records_on, was_rerun

            for number, record in enumerate([] if was_rerun(attempt) else records_on([attempt]), 1):
                report.user_properties.extend(properties(record, number))

    def pytest_keyboard_interrupt(self) -> None:
        self._interrupted = True

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._unsent.append(getattr(node, "workeroutput", {}).pop("leakaudit", None))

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
                terminalreporter.write_line(encodable(line), **({colour: True} if colour else {}))
        for message in self._messages:
            terminalreporter.write_line(encodable(message))

    def _finish(self, session: pytest.Session) -> None:
        self._unsent.append(self._take_unsent())  # an interrupted test makes no report
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["leakaudit"] = self._unsent[-1]
            return
        unsent = [batch for batch in self._unsent if batch]
        attempts = [attempt for of_test in self._attempts.values() for attempt in of_test]
        listing = any(session.config.getoption(name, False) for name in _LISTINGS)
        if listing or not (self._paths or unsent or any(map(_has_audits, attempts))):
            return
        from ..report.files import write_report
        from .inbox import assemble

        broken = session.exitstatus in (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR)
        stopped = self._interrupted or session.shouldfail or session.shouldstop or broken
        self._run = assemble(attempts, unsent, stopped_early=bool(stopped))
        for name, path in self._paths.items():
            try:
                write_report(name, self._run, path)
            except OSError as error:
                self._messages.append(f"ERROR: leakaudit could not write {path}: {error}")
                session.exitstatus = session.exitstatus or pytest.ExitCode.INTERNAL_ERROR
            else:
                self._messages.append(f"leakaudit report: {path}")


def _has_audits(attempt: "Attempt") -> bool:
    return any(hasattr(report, "leakaudit") for report in attempt)
