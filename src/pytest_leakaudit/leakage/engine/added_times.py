"""Match the rows of code that adds times to a series, as `asfreq` does, by their time."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from ...core.columns import read_times
from ...core.tables import Array, Table, index_of
from ..trials import Output, Trial
from .functions import FunctionInvestigation


class AddedTimes:
    """Reads outputs for an investigation: an added row counts as the given row on one `side` of it.

    Neither side is right by itself. The labels of the row before are known at an added time, but
    the features of the row after are not.
    """

    def __init__(self, investigation: FunctionInvestigation, time: Any, times: Array) -> None:
        """`time` is the audit's argument, and `times` its value for each row."""
        self.investigation, self.time, self.times = investigation, time, times
        self.side: Literal["before", "after"] = "before"

    def rows_before_added_ones(self, output: Output) -> Array:
        """No rows, unless the output has most given dates, each of one row, and others too."""
        own, times = self._times_of(output.parts[0].table), self.times
        if own is None or len(np.unique(times)) < len(times) or np.isin(times, own).mean() < 0.5:
            return np.zeros(0, dtype=np.intp)
        return np.unique(self._neighbours(own[~np.isin(own, times)], times))

    def count_as(self, side: Literal["before", "after"]) -> None:
        self.side, self.investigation.runner.read = side, self._read
        self.investigation.forget()

    def _read(self, returned: Any, trial: Trial) -> Output:
        output = self.investigation.runner.reader(returned, trial)
        part, given = output.parts[0], self.times if trial.rows is None else self.times[trial.rows]
        if (own := self._times_of(part.table)) is None:
            return output
        # Labels that come back are left out unseen, as an added row has none of its own.
        part = replace(part, rows=self._neighbours(own, given), traced=True, labels=None)
        return replace(output, parts=(part,))

    def _neighbours(self, own: Array, given: Array) -> Array:
        order, before = np.argsort(given), self.side == "before"
        places = np.searchsorted(given[order], own, "right" if before else "left") - before
        return np.asarray(order[places.clip(0, len(order) - 1)])

    def _times_of(self, table: Table) -> Array | None:
        for source in (self.time if isinstance(self.time, str) else None, index_of(table)):
            with suppress(TypeError, ValueError):
                if (own := read_times(source, table)).dtype.kind == self.times.dtype.kind == "M":
                    return own
        return None
