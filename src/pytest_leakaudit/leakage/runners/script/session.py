"""A script in its sandbox: recorded once, and ready to be replayed."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ....core.progress import Progress
from ....core.tables import Rows
from ..sandbox import RunFailed, Sandbox
from .calls import Call, Plan, ScriptJob, ScriptRun
from .databases import mixing_rows, reads_own_tables
from .evaluations import Scored
from .job import run_job
from .journal import RECORDED_CALLS
from .recording import RecordingReader
from .rewriting import OPERATE
from .sources import Edit, EditStep, Sources, positions_in

PRELOAD = (f"{__package__}.job", f"{__package__}.hooks:install")
# The tables of one output and its baseline, which most replays share.
_TABLES_AT_HAND = 24
# Each costs a run to try. A script that asks for more files is going through a folder.
_MOST_CACHES = 4


class ScriptSession:
    """Where the first recording leaves something out of the probes' reach, it is made again."""

    def __init__(self, box: Sandbox, job: ScriptJob, progress: Progress) -> None:
        self.box, self.name, self.progress, self.n_runs = box, box.target.name, progress, 1
        self.seed, self.label_names = job.seed, job.label_names
        try:
            first = box.run(partial(run_job, job))
        except RunFailed as failure:
            if OPERATE not in str(failure):
                raise
            first = box.run(partial(run_job, job := self._next(job, follows_operators=False)))
        self._read(job, first)
        if first.unknown_loaders:
            raise ValueError(
                f"loaders= names {first.unknown_loaders[0]!r}, but {self.name} defines no such "
                "function, and none can be imported by that name"
            )
        # A file is a cache if the script writes it when it is told that it is not there.
        for path in list(first.asked_for)[-_MOST_CACHES:]:
            self._record_again(hidden=[*self.job.hidden, path])
        run = self.recording
        in_sqlite = run.statements if run.queries else {}
        self.mixing_queries = mixing_rows(in_sqlite) or mixing_rows(run.queries)
        if mixing_rows(in_sqlite) or reads_own_tables(in_sqlite):
            self._record_again(sql=list(in_sqlite))
        if self.sources.all and not self._tests():
            before = self.job, self.recording
            self._record_again(finds_scores=True)
            if not self._tests():
                self._read(*before)
            self._tell_labels_from_perfect_predictions()

    def _tests(self) -> list[Scored]:
        return [one for one in self.evaluations if one.role == "test"]

    def _tell_labels_from_perfect_predictions(self) -> None:
        """Of two equal sides of a comparison, the labels are the one that follows a shuffle."""
        for one in (one for one in self._tests() if one.labels):
            if calls := [c for c in one.metrics if c.values["truth"] == c.values["prediction"]]:
                shuffle = EditStep("shuffled", one.loaded, one.labels[0], one.loaded)
                recorded = self.store[RECORDED_CALLS]
                for call, made in zip(calls, self.given(Edit([shuffle]), *calls), strict=True):
                    if made and made.values["truth"] == call.values["truth"]:
                        recorded[call.key].is_swapped = not call.is_swapped
                self.store[RECORDED_CALLS] = recorded

    def _next(self, job: ScriptJob, **changes: Any) -> ScriptJob:
        self.n_runs += 1
        return replace(job, store=self.box.store.new_part(), earlier_store=job.store, **changes)

    def _record_again(self, **changes: Any) -> None:
        """The new recording serves, unless the script then fails or loads nothing."""
        job = self._next(self.job, **changes)
        with suppress(RunFailed):
            if (run := self.box.run(partial(run_job, job))).sources and run.rewrites:
                self._read(job, run)

    def _read(self, job: ScriptJob, run: ScriptRun) -> None:
        self.job, self.store, self.recording = job, job.store, run
        self.calls, self.sources = run.calls, Sources(job.store, run.sources)
        self.evaluations = RecordingReader(self.calls, self.sources).evaluations()
        self._stored = lru_cache(_TABLES_AT_HAND)(job.store.__getitem__)

    def value(self, call: Call, role: str) -> Any:
        return self._stored(call.values[role])

    def positions(self, call: Call) -> Rows | None:
        """Where each recorded row of a call stands in this one, or -1; None if nothing tells."""
        recorded = self.calls[call.key]
        same_length = call.n_rows == recorded.n_rows
        has_other_index = call.index and recorded.index and call.index != recorded.index
        if has_other_index and (not same_length or call.trusts_index):
            return positions_in(self.store[recorded.index], self.store[call.index])
        return np.arange(call.n_rows) if same_length else None

    def replay(self, plans: Iterable[Plan], n_jobs: int = 1) -> Iterator[ScriptRun]:
        waiting = [partial(run_job, replace(self.job, plan=plan)) for plan in plans]
        runs = self.box.map(waiting, n_jobs)
        for done in range(1, len(waiting) + 1):
            try:
                run = next(runs)
            except RunFailed as failure:  # a crash or a time-out
                run = ScriptRun(error=str(failure).splitlines()[0])
                runs = self.box.map(waiting[done:], n_jobs)
            self.n_runs += 1
            yield run

    def given(self, edit: Edit, *calls: Call) -> list[Call | None]:
        """What some calls get after an edit. Their models are the recorded ones, so it is quick."""
        plan = Plan(edit, {key: {} for key in self.calls}, frozenset(call.key for call in calls))
        (run,) = self.replay([plan])
        self.progress.advance()
        return [run.calls.get(call.key) for call in calls]
