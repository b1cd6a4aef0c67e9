"""The runner for a function that returns features or predictions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...locate import Tracer
from ...trials import Data, Output, Skipped, Trial
from .caller import Caller
from .outputs import OutputReader
from .subject import Subject


class FunctionRunner(Caller[Output]):
    def __init__(self, subject: Subject, data: Data, seed: int) -> None:
        self.reader = OutputReader(subject, data)
        super().__init__(subject, data, seed, self.reader)
        self._released: list[Callable[[], bool]] = []  # for the tables of the first output

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_released": []}

    def run(
        self, trials: Sequence[Trial], *, n_jobs: int = 1, traced: bool = False
    ) -> Iterator[Output | Skipped]:
        outcomes = map(self._call_traced, trials) if traced else self.calls(trials, n_jobs)
        return map(self._of_trial, outcomes, trials)  # no name holds an output during the next call

    def _of_trial(self, outcome: Output | Skipped, trial: Trial) -> Output | Skipped:
        """A worker sends back a copy of its trial, which the engine would not recognise."""
        if isinstance(outcome, Skipped):
            return outcome
        may_change = not self._released or not all(is_freed() for is_freed in self._released)
        self._released = self._released or [
            self._loan.watch_release(p.table) for p in outcome.parts
        ]
        return replace(outcome, trial=trial, may_change=may_change)

    def _call_traced(self, trial: Trial) -> Output | Skipped:
        tracer = Tracer(self.subject.function)
        with self._prepared(trial) as (arguments, outer):
            for name, value in (outer | arguments).items():
                tracer.source(value, name)
            outcome = self._outcome(trial, arguments, tracer)
        if isinstance(outcome, Skipped):
            return outcome
        for part in outcome.parts:
            tracer.sink((part.table, part.labels), part.name)
        return replace(outcome, trace=tracer.trace)
