"""Tell by its values whether a column is the labels under another spelling."""

import numpy as np

from .differences import Change
from .hashing import joint

_SAMPLE = 2_000


def is_recoding(result: Change, source: Change) -> bool:
    """Whether one rule turns each cell of `source` into that of `result`, in both runs."""
    new, old = result.cells, source.cells
    if new is None or old is None or result.length != source.length:
        return False
    changed = old[0] != old[1]
    if (new[0] != new[1])[~changed].any():
        return False
    rows = np.concatenate([np.flatnonzero(changed)[:_SAMPLE], np.flatnonzero(~changed)[:_SAMPLE]])
    before = np.concatenate([cells[rows] for cells in old])
    after = np.concatenate([cells[rows] for cells in new])
    distinct = len(np.unique(before))
    clashes = len(np.unique(joint([before, after]))) - distinct
    # Among the short hashes of a long column, different values now and then look alike.
    return clashes <= (distinct // 10 if before.dtype == np.uint16 and distinct > 100 else 0)


def has_same_changes(result: Change, source: Change) -> bool:
    """Whether two columns change alike, up to the order of rows and the names of classes."""
    counts = []
    for cells in (result.cells, source.cells):
        if cells is None:
            return False
        moves = joint(cells)[cells[0] != cells[1]]
        counts.append(np.sort(np.unique(moves, return_counts=True)[1]))
    return bool(
        counts[0].sum() > 2 and counts[0].max() > 1 and np.array_equal(counts[0], counts[1])
    )
