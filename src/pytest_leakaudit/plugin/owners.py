"""What an audit belongs to: a test, or one value of a fixture that outlives a test."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ..core.results import AuditResult

Node = pytest.Item | pytest.Collector


@dataclass(eq=False)
class Owner:
    """A test, or a shared `fixture` with its `params` and the `node` of its scope."""

    node: Node
    fixture: pytest.FixtureDef[Any] | None = None
    params: dict[str, object] = field(default_factory=dict)
    results: "list[AuditResult]" = field(default_factory=list)
    n_audits: int = 0  # apart from `results`, which a test may clear

    @cached_property
    def tests(self) -> list[Node]:
        """The test itself, or the selected tests that share the fixture, in source order."""
        sharing = filter(self._is_shared_by, self.node.session.items) if self.fixture else ()
        # A fixture that is only ever requested at run time is listed under its scope.
        return [*sorted(sharing, key=source_order)] or [self.node]

    def _is_shared_by(self, item: pytest.Item) -> bool:
        if self.fixture is None or self.fixture.argname not in getattr(item, "fixturenames", ()):
            return False
        chain = item.listchain()
        params = item.callspec.params if hasattr(item, "callspec") else {}
        return (
            self.node in chain
            and any(node.nodeid == self.fixture.baseid for node in chain)
            and all(params.get(name) is value for name, value in self.params.items())
        )


def source_order(node: Node) -> tuple[str, int, list[int], str]:
    line = node.location[1] if isinstance(node, pytest.Item) else None
    indices = [*node.callspec.indices.values()] if hasattr(node, "callspec") else []
    return node.nodeid.partition("::")[0], line or 0, indices, node.nodeid
