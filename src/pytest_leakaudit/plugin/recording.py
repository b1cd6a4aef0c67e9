"""Apply the settings to each test and shared fixture, and record the audits that it runs."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import pytest

from ..core.audits import observing
from ..core.results import AuditResult
from ..core.settings import Settings, using_settings
from .options import marked_settings

if TYPE_CHECKING:
    from .entries import Outbox

__tracebackhide__ = True


class Owner:
    """What an audit belongs to: a test, or one value of a fixture that outlives a test."""

    def __init__(
        self,
        node: pytest.Item | pytest.Collector,
        fixture: pytest.FixtureDef[Any] | None = None,
        params: dict[str, object] | None = None,
    ) -> None:
        self.node, self.fixture, self.params = node, fixture, params or {}
        self.results: list[AuditResult] = []
        self.n_audits = 0  # apart from `results`, which a test may clear
        self.tests: list[pytest.Item | pytest.Collector] = []  # looked up at the first audit


class Recorder:
    """Runs wherever tests run: in the one process, or in each xdist worker."""

    def __init__(self, project: Settings) -> None:
        self._project = project
        self._owners: list[Owner] = []
        self._fixture_params: dict[str, dict[str, object]] = {}
        self._outbox: Outbox | None = None

    def current_results(self) -> list[AuditResult]:
        return self._owners[-1].results if self._owners else []

    def take_unsent(self, item: pytest.Item | None = None) -> str | None:
        """The audits since the last call, as JSON. `item` gets their JUnit properties."""
        return self._outbox.take(item) if self._outbox else None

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
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        unsent = self.take_unsent(item)
        report = yield
        if unsent:
            report.leakaudit = unsent  # type: ignore[attr-defined]
        return report

    @contextmanager
    def _recording(self, owner: Owner) -> Iterator[None]:
        def record(result: AuditResult, seconds: float) -> None:
            from .entries import Outbox  # a suite without audits never pays for this import

            owner.results.append(result)
            self._outbox = self._outbox or Outbox()
            self._outbox.add(owner, result, seconds)

        self._owners.append(owner)
        try:
            with using_settings(marked_settings(owner.node, self._project)), observing(record):
                yield
        finally:
            self._owners.pop()
