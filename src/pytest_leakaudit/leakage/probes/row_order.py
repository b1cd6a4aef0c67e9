"""The same rows in another order, or drawn again."""

from collections.abc import Collection, Iterable
from functools import partial

import numpy as np

from ...core.seeds import generator
from ...core.tables import Rows, refill_rows
from ..trials import Data, Fold, Trial

_STREAM = 4


def permuted_rows(fold: Fold | None, sides: Iterable[Rows], length: int, seed: int) -> Trial:
    """Every row of each of `sides` takes the place of another row of that side."""
    rows, rng = np.arange(length), generator(seed, _STREAM)
    for side in sides:
        cycle = rng.permutation(side)
        rows[cycle] = np.roll(cycle, 1)
    return Trial("rows in another order", fold, rows=rows)


def redrawn_rows(data: Data, fold: Fold | None, kinds: Collection[str], seed: int) -> Trial:
    """Every row takes the "labels" or "features" of another, and only half of the rows give theirs.

    Code that sorts its rows would undo a mere shuffle, and a loaded table would still match.
    """
    rng, rows = generator(seed, _STREAM), np.arange(data.n_rows)
    donors = rng.permutation(np.resize(rng.permutation(rows)[: len(rows) // 2 + 1], len(rows)))
    relabel = (rows, donors) if data.labels and "labels" in kinds else None
    edit = partial(refill_rows, donors=donors) if "features" in kinds else None
    return Trial(f"redrawn {' and '.join(kinds)}", fold, relabel, edit)
