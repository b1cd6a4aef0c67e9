"""Where the watched rows of one table are in each run, and whether a column differs in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.tables import Array
from .differences import Change
from .fingerprints import INDEX
from .hashing import joint

_MAX_ANCHORS = 8


@dataclass(frozen=True, eq=False)
class Marks:
    real: Array  # a mask
    probed: Array | None  # a mask, or positions in the order of the real rows; None if unknown

    def crossed(self, change: Change) -> bool | None:
        """Whether a column differs in a watched row; None where that cannot be said."""
        real, probed = (part.column.cells if part and part.column else None for part in change)
        if real is None or probed is None or real.dtype != probed.dtype:
            return None
        # A larger vocabulary changes every row, though the hashes pass over zeros.
        widths = {
            part.grid.width for part in change if part and part.grid and part.position is None
        }
        if len(widths) > 1 and change.name != INDEX:
            return bool(self.real.any())
        if self.probed is None or (self.probed is self.real and len(real) != len(probed)):
            return not _is_within(real[self.real], probed)
        if self.probed.dtype != bool and self.probed.max(initial=0) >= len(probed):
            return None
        return not np.array_equal(real[self.real], probed[self.probed])


def in_place(mask: Array) -> Marks:
    return Marks(mask, mask)


def realigned(mask: Array, columns: Sequence[Change]) -> Marks | None:
    """Find the watched rows again after the probed run sorted or filtered by perturbed values.

    They are the rows that did not change, so the columns that spare them say where they went.
    """
    anchors = []
    for change in columns:
        if Marks(mask, None).crossed(change) is False:
            anchors.append([part.column.cells for part in change])  # type: ignore[union-attr]
        if len(anchors) == _MAX_ANCHORS:
            break
    for chosen in [anchors, *([anchor] for anchor in anchors)] if anchors else []:
        wanted, offered = (joint(cells) for cells in zip(*chosen, strict=True))
        wanted = wanted[mask]
        # Rows that agree in every anchor are paired in their order; one column must be a key.
        identifies = len(np.unique(wanted)) >= (0.9 if chosen is anchors else 1) * len(wanted)
        if identifies and (positions := _positions(wanted, offered)) is not None:
            return Marks(mask, positions)
    return None


def _is_within(wanted: Array, offered: Array) -> bool:
    return _positions(wanted, offered) is not None


def _positions(wanted: Array, offered: Array) -> Array | None:
    """A place in `offered` for each value of `wanted`, repeats in their order, if there is one."""
    ours, theirs = np.argsort(wanted, kind="stable"), np.argsort(offered, kind="stable")
    wanted, offered = wanted[ours], offered[theirs]
    repeat = np.arange(len(wanted)) - np.searchsorted(wanted, wanted)
    places = np.searchsorted(offered, wanted) + repeat
    if places.max(initial=-1) >= len(offered):
        return None
    if (offered[places] != wanted).any():
        return None
    positions = np.empty_like(places)
    positions[ours] = theirs[places]
    return positions
