"""A script in its sandbox: recorded once, and ready to be replayed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ....core.progress import Progress
from ....core.tables import Rows
from ..sandbox import RunFailed, Sandbox
from .calls import Call, Plan, ScriptRun
from .job import ScriptJob
from .recording import RecordingReader
from .sources import Edit, Sources, positions_in

__tracebackhide__ = True

PRELOAD = (f"{__package__}.job", f"{__package__}.hooks:install")
# The tables of one output and its baseline, which most replays share.
_TABLES_AT_HAND = 24
# Each costs a run to try. A script that asks for more files is going through a folder.
_MOST_CACHES = 4


class ScriptSession:
    def __init__(self, box: Sandbox, job: ScriptJob, progress: Progress) -> None:
        self.box, self.store, self.name, self._job = box, box.store, box.target.name, job
        self.seed, self.label_names = job.seed, job.label_names
        self.progress, self.n_runs = progress, 1
        self.recording: ScriptRun = box.run(self._job)
        self.caches = self._record_without_caches()
        self.calls, self.sources = self.recording.calls, Sources(box.store, self.recording.sources)
        self.evaluations = RecordingReader(self.calls, self.sources).evaluations()
        self._stored = lru_cache(_TABLES_AT_HAND)(box.store.__getitem__)

    def _record_without_caches(self) -> list[str]:
        """What an earlier run left on disk is out of every probe's reach, so it is made anew.

        A file is a cache if the script writes it when it is told that it is not there.
        """
        warm, caches = self._job, list[str]()
        plan = Plan(reuse={key: {} for key in self.recording.calls})
        for path in list(self.recording.asked_for)[-_MOST_CACHES:]:
            self._job = replace(warm, hidden=[*caches, path])
            (run,) = self.replay([plan])
            caches += [path] if run.rewrites and not run.error else []
        self._job = replace(warm, hidden=caches)
        if caches:
            self.recording, self.n_runs = self.box.run(self._job), self.n_runs + 1
        if caches and not self.recording.sources:  # it makes its data, and loads only that file
            self._job, caches = warm, []
            self.recording, self.n_runs = self.box.run(warm), self.n_runs + 1
        return caches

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
        waiting = [replace(self._job, plan=plan) for plan in plans]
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
