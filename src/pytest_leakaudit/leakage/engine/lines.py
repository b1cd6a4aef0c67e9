"""From proven differences to the lines where they enter."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, Literal

from ..compare.cells import Shape
from ..compare.comparer import Key
from ..locate import Location, find_leaks
from .investigation import Hit, Investigation

# The first probe changes the most columns. Each further one costs a call or two, for a leak that
# the first was blind to.
_MOST_PROBES = 4


def leaking_lines(
    investigation: Investigation[Any], hits: Sequence[Hit], perturbed: Literal["labels", "features"]
) -> tuple[tuple[Location, ...], tuple[str, ...]]:
    """The line of each independent leak, or else a note on why there is none."""
    locations: list[Location] = []
    reasons: list[str] = []
    explained: set[Key] = set()
    for hit in hits:
        if explained.issuperset(hit.keys) or len(reasons) == _MOST_PROBES:
            continue
        sinks: dict[Hashable, list[Hashable]] = defaultdict(list)
        for part, column in hit.keys:
            sinks[part] += [] if isinstance(column, Shape) else [column]
        real, probed = map(investigation.trace_of, (hit.probe.real, hit.probe.trial))
        if real is None or probed is None:
            continue
        found = find_leaks(real, probed, perturbed=perturbed, sinks=sinks, watched=hit.probe.watch)
        locations += found.locations
        reasons.append(f"no line is named: {found.reason}")
        explained.update(hit.keys)
    return tuple(dict.fromkeys(locations)), () if locations else tuple(reasons[:1])
