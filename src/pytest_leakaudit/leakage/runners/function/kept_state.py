"""Find code that reads the data in one call only, and keeps the result for later calls.

Such state saw the true held-out rows, and no probe can reach it: a selector that is fitted if not
yet fitted, a file that is loaded if it exists, a cache keyed on the features alone. What is kept
but never used again, such as the best score so far or a plot, is no concern.
"""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from types import ModuleType
from typing import NamedTuple

from . import name_flow as flow
from .emptying import CONTAINERS, Emptier
from .name_flow import derived, name_of, names_read
from .outer_names import Variable, outer_variables
from .ran_code import Choice, Coverage, RanFunction, ran_functions
from .subject import Subject

_FILE_CHECKS = {"exists", "isfile", "is_file", "listdir", "glob", "iterdir"}
_SAVES = re.compile("dump|save|write|^to_")
# A text that names no file, such as the title of a plot.
_WORD = re.compile(r"'[^./]*'")


class StaleLine(NamedTuple):
    """A line that calls pass over, for as long as the variables in its `guard` are filled."""

    path: str
    line: int
    guard: Sequence[Variable] = ()


class KeptState:
    """What the `coverage` of some calls shows of state in outer variables or in files."""

    def __init__(self, coverage: Sequence[Coverage], subject: Subject) -> None:
        self.subject, self.variables = subject, (variables := outer_variables(subject.function))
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
        self.nodes = list(flow.walk(function.node for function in self.functions))
        self.emptied = Emptier(self.nodes).emptied
        self.flows = list(flow.data_flows(self.nodes, self.by_name))
        self.live_flows = list(flow.data_flows(running, self.by_name))
        lines = (node for node in running if isinstance(node, ast.stmt | ast.Lambda))
        self.uses = {part: names_read(part) for line in lines for part in flow.values_used(line)}

    def stores_of(self, inputs: Collection[str]) -> list[Variable]:
        """The variables in which some line puts its work on `inputs`, and that the code uses."""
        called = {name_of(node.func) for node in self.nodes if isinstance(node, ast.Call)}
        named = {node for name, node in self.by_name.items() if name in called}
        # What a decorator, `partial` or `map` calls may be given anything.
        unknown = {
            p for f in self.functions if f.node not in named for p in flow.parameters(f.node)
        }
        sources = unknown.difference(self.subject.inputs).union(inputs)
        tainted = derived(sources, [*self.flows, *flow.loop_flows(self.nodes)], self.modules)
        names = set[str]()
        containers = {v.name for v in self.variables if isinstance(v.value, CONTAINERS)}
        for function in self.functions:
            every_call = set(flow.inner_statements(function.node)).intersection(function.running)
            for line in filter(flow.is_simple, ast.walk(function.node)):
                is_renewed = line in every_call and flow.overwrites(line)
                if not is_renewed and names_read(*flow.values_used(line)) & tainted:
                    learns_on = "partial_fit" in names_read(line)  # unlike `fit`, which starts anew
                    names |= flow.outer_writes(
                        [line], function.node, self.state if learns_on else containers
                    )
        # What is emptied and then saved would be lost from its file.
        saves = (call for call in flow.commands(self.nodes) if _SAVES.search(name_of(call.func)))
        names -= names_read(*saves).union(self.subject.inputs)
        used = {name for name in names if self._are_used({name})}
        return [v for v in self.variables if v.name in used and not v.code]

    def stale_lines(
        self, inputs: Collection[str], keys: Collection[str], of_features: bool
    ) -> list[StaleLine]:
        """The lines whose work on `inputs` is reused. A cache may be keyed on those or `keys`."""
        stale = list(self._behind_caches(inputs))
        tainted = derived(inputs, self.flows, self.modules)
        for function in self.functions:
            for choice in (choice for choice in function.choices() if choice.unused):
                code = [*choice.unused, *self._helpers_of(choice)]
                if of_features and flow.numbers_its_items([*choice.lines, *code]):
                    stale += self._if_kept(function, choice, keys=())  # a vocabulary is no cache
                elif names_read(*code) & tainted:
                    stale += self._if_kept(function, choice, [*inputs, *keys])
        return sorted(stale, key=lambda found: found[:2])

    def _behind_caches(self, inputs: Collection[str]) -> Iterator[StaleLine]:
        """The functions that are called but not run, and that read more than their cache's key."""
        for variable, function in self.callables:
            is_cached = variable.is_cache or function.ran_first_only([function.node])
            if function.running or not is_cached or not self._are_used({variable.name}):
                continue
            key = set(flow.parameters(function.node)) if variable.is_cache else set()
            key -= set(getattr(variable.value, "ignore", ()))  # joblib's
            if names_read(function.node) & derived(inputs, self.flows, self.modules | key):
                yield StaleLine(function.code.co_filename, function.node.lineno)

    def _if_kept(
        self, function: RanFunction, choice: Choice, keys: Collection[str]
    ) -> Iterator[StaleLine]:
        """A choice's unused code, if it has run before and what it left is still used."""
        tested, helpers = names_read(*choice.test), self._helpers_of(choice)

        def is_tested(name: str) -> bool:
            return bool(tested & derived([name], self.live_flows))

        left = flow.outer_writes([*choice.lines, *helpers], function.node, self.state)
        guard = set(filter(is_tested, left & self.state - self.subject.inputs.keys()))
        # A call may also write to a file or an object that it gets, other than the data.
        code, data = (
            [*choice.unused, *helpers],
            derived(self.subject.inputs, self.flows, self.modules),
        )
        arguments = [names_read(a) for call in flow.commands(code) for a in call.args]
        given = (flow.passed_on(code) & self.state - data).union(
            *(a for a in arguments if not a & data)
        )
        asks_for_file = any(map(is_tested, _FILE_CHECKS))
        may_be_file = asks_for_file or all(isinstance(part, ast.stmt) for part in choice.test)
        files = {name for names in arguments for name in names if may_be_file and is_tested(name)}
        left |= files | {name for name in given if not (asks_for_file and _WORD.fullmatch(name))}

        # Code that ran in no call did so before the audit if its test asks just that.
        is_keyed = tested & derived(keys, self.live_flows, self.modules | guard)
        ran_before = (guard or asks_for_file or files) and not is_keyed
        looks = [*choice.test, *(_appended_to(function, choice) if files else ())]
        own_tests = looks if choice.lines is choice.unused else ()
        has_run = ran_before or function.ran_first_only(choice.unused)
        if has_run and self._are_used(left.difference(self.subject.inputs), own_tests):
            held = [variable for variable in self.variables if variable.name in guard]
            yield StaleLine(function.code.co_filename, choice.unused[0].lineno, held)

    def _helpers_of(self, choice: Choice) -> list[flow.Function]:
        calls = (node for node in flow.walk(choice.unused) if isinstance(node, ast.Call))
        return [self.by_name[n] for call in calls if (n := name_of(call.func)) in self.by_name]

    def _are_used(self, names: set[str], tests: Sequence[ast.AST] = ()) -> bool:
        """The `tests` of an `if` only look at them, unless they assign one by the way."""
        assignments = (node for node in flow.walk(tests) if isinstance(node, ast.NamedExpr))
        elsewhere = (read for part, read in self.uses.items() if part not in tests)
        spellings = names | set(map(repr, names))  # as in `vars(self)["name"]`
        return bool(spellings & names_read(*assignments).union(*elsewhere))


def _appended_to(function: RanFunction, choice: Choice) -> Iterator[ast.AST]:
    """A log is begun if it is missing, and else given to the same command, which reads nothing."""
    begun_by = {name_of(call.func) for call in flow.commands(choice.unused)}
    for call in flow.commands(function.running):
        if name_of(call.func) in begun_by:
            yield from (a for a in call.args[:1] if ast.Call not in map(type, ast.walk(a)))
