"""The same rows in another order."""

from collections.abc import Iterable

import numpy as np

from ...core.seeds import generator
from ...core.tables import Rows
from ..trials import Fold, Trial

_STREAM = 4


def permuted_rows(fold: Fold | None, sides: Iterable[Rows], length: int, seed: int) -> Trial:
    """Every row of each of `sides` takes the place of another row of that side."""
    rows, rng = np.arange(length), generator(seed, _STREAM)
    for side in sides:
        cycle = rng.permutation(side)
        rows[cycle] = np.roll(cycle, 1)
    return Trial("rows in another order", fold, rows=rows)
