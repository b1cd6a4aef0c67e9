"""Find code that reads the data in one call only, and keeps the result for later calls.

Such state saw the true held-out rows, and no probe can reach it: a selector that is fitted if not
yet fitted, a file that is loaded if it exists, a cache keyed on the features alone. What is kept
but never returned, such as the best score so far or a plot, is no concern.
"""

import ast
from collections.abc import Collection, Iterator, Sequence
from types import ModuleType
from typing import NamedTuple

from . import name_flow as flow
from .name_flow import derived, name_of, names_read
from .outer_names import Variable
from .ran_code import Choice, Coverage, RanFunction, ran_functions

_FILE_CHECKS = {"exists", "isfile", "is_file"}


class StaleLine(NamedTuple):
    """A line that calls pass over, for as long as the variables in its `guard` are filled."""

    path: str
    line: int
    guard: tuple[Variable, ...] = ()


class KeptState:
    """What the `coverage` of some calls shows of state in the outer `variables`, or in files."""

    def __init__(
        self, coverage: Sequence[Coverage], variables: Sequence[Variable], of_features: bool
    ) -> None:
        self.of_features = of_features  # a vocabulary is kept features, but no kept labels
        self.variables = variables
        codes = {code for call in coverage for code in call}
        named = {name for code in codes for name in (*code.co_names, *code.co_freevars)}
        callables = {v: code for v in variables if v.name in named and (code := v.code)}
        by_code = {code: ran_functions(code, coverage) for code in {*codes, *callables.values()}}
        self.functions = [function for found in by_code.values() for function in found]
        self.callables = [(v, f) for v, code in callables.items() for f in by_code[code]]
        self.by_name = {f.code.co_name: f.node for f in self.functions}
        self.by_name |= {variable.name: f.node for variable, f in self.callables}
        self.modules = {v.name for v in variables if isinstance(v.value, ModuleType)}
        self.state = {v.name for v in variables if v.value is not None} - self.modules

        running = {node for function in self.functions for node in function.running}
        self.flows = list(flow.data_flows(flow.walk(f.node for f in self.functions), self.by_name))
        self.live_flows = list(flow.data_flows(running, self.by_name))
        self.influences = [*self.live_flows, *flow.control_flows(running)]

    def stale_lines(self, inputs: Collection[str], keys: Collection[str]) -> list[StaleLine]:
        """The lines whose work on `inputs` is reused. A cache may be keyed on those or `keys`."""
        stale = list(self._behind_caches(inputs))
        for function in self.functions:
            for choice in (choice for choice in function.choices() if choice.unused):
                if (guard := self._guard_if_stale(function, choice, inputs, keys)) is not None:
                    path, line = function.code.co_filename, choice.unused[0].lineno
                    stale.append(
                        StaleLine(path, line, tuple(v for v in self.variables if v.name in guard))
                    )
        return sorted(stale, key=lambda found: found[:2])

    def _behind_caches(self, inputs: Collection[str]) -> Iterator[StaleLine]:
        """The functions that are called but not run, and that read more than their cache's key."""
        for variable, function in self.callables:
            is_cached = variable.is_cache or function.ran_first_only([function.node])
            if function.running or not is_cached or not self._reach_the_result({variable.name}):
                continue
            key = set(flow.parameters(function.node)) if variable.is_cache else set()
            key -= set(getattr(variable.value, "ignore", ()))  # joblib's
            if names_read(function.node) & derived(inputs, self.flows, self.modules | key):
                yield StaleLine(function.code.co_filename, function.node.lineno)

    def _guard_if_stale(
        self, function: RanFunction, choice: Choice, inputs: Collection[str], keys: Collection[str]
    ) -> set[str] | None:
        """If unused code has put the inputs into what is returned: the variables that say so."""
        tainted, tested = derived(inputs, self.flows, self.modules), names_read(*choice.test)
        calls = (node for node in flow.walk(choice.unused) if isinstance(node, ast.Call))
        helpers = [self.by_name[n] for n in {name_of(c.func) for c in calls} & self.by_name.keys()]
        code = [*choice.lines, *helpers]
        is_vocabulary = self.of_features and flow.numbers_its_items(code)
        if not (is_vocabulary or names_read(*choice.unused, *helpers) & tainted):
            return None

        changed = flow.outer_writes(code, function.node).difference(inputs)
        # A local name may stand for an outer one.
        filled = self.state.intersection(name.split(":")[-1] for name in changed)
        stored = changed.intersection(map(name_of, flow.assigned(*code)))
        # A command may write to any file or object that it is given, other than the data.
        arguments = (names_read(a) for call in flow.commands(code) for a in call.args)
        files = {n for names in arguments for n in (names & tested if names & tainted else names)}
        guard = {n for n in filled if tested & derived([n], self.live_flows)}
        if not self._reach_the_result(
            filled | stored | files | flow.passed_on(code) & self.state - tainted
        ):
            return None
        if function.ran_first_only(choice.unused):
            return guard
        # It ran in no call, so either before the audit or never: does its test ask which?
        is_tried = all(isinstance(part, ast.stmt) for part in choice.test)
        asks = tested & (files if is_tried else derived(_FILE_CHECKS, self.live_flows))
        keyed = tested & derived([*inputs, *keys], self.live_flows, self.modules | filled)
        return guard if (guard or asks) and (is_vocabulary or not keyed) else None

    def _reach_the_result(self, names: set[str]) -> bool:
        return flow.RESULT in derived(names, self.influences, self.modules)
