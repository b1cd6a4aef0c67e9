"""Apply the settings to each test and shared fixture, and record the audits that it runs."""

import json
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import pytest

from ..core.overridable import Overridable
from ..core.settings import Settings, using_settings
from .options import marked_settings
from .owners import Node, Owner

if TYPE_CHECKING:
    from ..core.results import AuditResult


class Recorder:
    """Runs wherever tests run: in the one process, or in each xdist worker."""

    def __init__(self, project: Settings, *, describe_errors: bool) -> None:
        self._project, self._describe_errors = project, describe_errors
        self._owner = Overridable[Owner | None](None)
        self._fixture_params: dict[str, dict[str, object]] = {}
        self._outbox: dict[object, Any] = {}

    def record(self, result: "AuditResult", seconds: float) -> None:
        from .outbox import add_audit  # a suite without audits never pays for this import

        if owner := self._owner.value:
            add_audit(self._outbox, owner, result, seconds)

    def current_results(self) -> "list[AuditResult]":
        return owner.results if (owner := self._owner.value) else []

    def take_unsent(self) -> str | None:
        """The audits since the last call, as JSON."""
        unsent, self._outbox = self._outbox, {}
        return json.dumps([*unsent.values()]) if unsent else None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if "leakaudit" in getattr(item, "fixturenames", ()):
            item.add_marker("leakaudit")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            marked_settings(item, self._project)  # a bad marker stops the run before it starts

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        with self._recording(Owner(item)):
            return (yield)

    def pytest_runtest_logstart(self) -> None:
        if owner := self._owner.value:  # a flaky test starts once for each attempt
            owner.results, owner.n_audits = [], 0

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        """A shared fixture owes nothing to the test that happens to need it first or last."""
        if request.scope == "function":
            return (yield)
        params = {fixturedef.argname: request.param} if hasattr(request, "param") else {}
        for dependency in fixturedef.argnames:
            params |= self._fixture_params.get(dependency, {})
        self._fixture_params[fixturedef.argname] = params
        owner = Owner(request.node, fixturedef, params)
        # Finalizers run last in, first out, so these two enclose the fixture's own teardown.
        teardown = ExitStack()
        request.addfinalizer(teardown.close)
        try:
            with self._recording(owner):
                return (yield)
        finally:
            request.addfinalizer(lambda: teardown.enter_context(self._recording(owner)))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        unsent = self.take_unsent()
        if call.excinfo is not None:
            _hide_our_frames()
        report = yield
        if unsent:
            report.leakaudit = unsent  # type: ignore[attr-defined]
        self._attach_error(item, call, report)
        return report

    def pytest_exception_interact(
        self, node: Node, call: pytest.CallInfo[Any], report: object
    ) -> None:
        if isinstance(report, pytest.CollectReport):  # no other hook sees what was raised
            self._attach_error(node, call, report)

    def _attach_error(self, node: Node, call: pytest.CallInfo[Any], report: Any) -> None:
        if self._describe_errors and report.failed and call.excinfo is not None:
            from .outbox import describe_error

            report.leakaudit_error = describe_error(node, call.excinfo.value)

    @contextmanager
    def _recording(self, owner: Owner) -> Iterator[None]:
        with (
            using_settings(marked_settings(owner.node, self._project)),
            self._owner.override(owner),
        ):
            yield


def _hide_our_frames() -> None:
    """End every traceback at the user's own line. `--full-trace` still shows all of it."""
    for name, module in list(sys.modules.items()):
        if name.startswith("pytest_leakaudit."):
            vars(module)["__tracebackhide__"] = True
