"""Find the columns behind a label that no one column determines, by changing them in turn."""

from collections.abc import Hashable

import numpy as np

from ....core.columns import holds_dates
from ....core.seeds import generator
from ...runners.script.agreement import as_numbers
from ...runners.script.evaluations import Scored
from ...runners.script.session import ScriptSession
from ...runners.script.sides import ScriptLabel
from ...runners.script.sources import Edit, EditStep, distinct_rows
from ..halving import halving
from .checks import Names

# Enough to find two columns among sixty by halving.
_MOST_RUNS = 24
_STREAM = 10
_GLANCE = 20


def find_derived_label(session: ScriptSession, one: Scored) -> list[ScriptLabel]:
    """The label, if it is found."""
    if not one.knows_training or (trained := (fit := one.fits[-1]).origin.rows) is None:
        return []
    sources, loaded = session.sources, distinct_rows(trained)
    rows = np.sort(generator(session.seed, _STREAM).permutation(loaded)[: max(2, len(loaded) // 4)])
    untouched = ~np.isin(trained, rows)
    before = as_numbers(session.value(fit, "y"))[untouched]
    leads: dict[Hashable, bool] = {}  # for each column that is found
    features: set[Hashable] = set()  # those of them that reach X too

    def changes_label(names: Names) -> bool:
        (call,) = session.given(Edit([EditStep("shuffled", rows, names, rows)]), fit)
        if call and call.values["y"] == fit.values["y"]:
            return False
        if call and len(names) == 1 and (call.n_rows, call.index) == (fit.n_rows, fit.index):
            after = as_numbers(session.value(call, "y"))[untouched]
            same = after.shape == before.shape and np.allclose(after, before, equal_nan=True)
            leads[names[0]] = not same
            features.update(names if call.values["X"] != fit.values["X"] else ())
        return True

    names, wanted = sources.columns(rows), sources.named(*session.label_names)
    groups = [[name] for name in names if name in wanted]
    if not groups:
        names = [name for name in names if not holds_dates(sources.cells(name, rows[:_GLANCE]))]
        groups = [names[len(names) // 2 :], names[: len(names) // 2]]
    if any(group[1:] for group in halving(groups, changes_label, _MOST_RUNS)) or not leads:
        return []
    columns = tuple(leads if wanted else [name for name in leads if name not in features] or leads)
    return [ScriptLabel(columns, tuple(leads), any(leads[name] for name in columns))]
