"""Where the marks of the page's charts go, from an audit's JSON data, in percent of an axis."""

import math
from collections.abc import Callable, Iterable
from typing import Any

Data = dict[str, Any]


def leak(result: Data) -> Data | None:
    """Bars for A and B, and under them the gap with its interval and its budget."""
    real, sham = result.get("score_real"), result.get("score_sham")
    if real is None or sham is None:
        return None
    ends = [sham + end for end in result["interval"] or () if end is not None]
    budget = [] if isinstance(result["tolerance"], str) else [sham + result["tolerance"]]
    place = _axis([0, real, sham, *ends, *budget])

    def span(*values: float) -> Data:
        return {"start": place(min(values)), "size": place(max(values)) - place(min(values))}

    return {
        "real": span(0, real),
        "sham": span(0, sham),
        "gap": span(sham, real),
        "interval": [place(end) for end in ends] if len(ends) == 2 else None,
        "budget": place(budget[0]) if budget else None,
    }


def reliability(bins: list[Data]) -> Data | None:
    """Observed against predicted rates, with the count of each bin under its point."""
    filled = [bin for bin in bins if bin["count"] and bin["observed"] is not None]
    if not filled:
        return None
    # A rare event would sit in one corner of the unit square.
    highest = max(max(bin["predicted"], bin["observed"]) for bin in filled)
    top = next((top for top in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5) if 1.2 * highest <= top), 1)
    largest = max(bin["count"] for bin in filled)
    points = [
        {
            "x": 100 * bin["predicted"] / top,
            "y": 100 * bin["observed"] / top,
            "interval": [100 * min(end / top, 1) for end in bin["interval"]],
            "share": 100 * bin["count"] / largest,
            "marks": " ".join(mark for mark in ("thin", "offending") if bin[mark]),
        }
        for bin in filled
    ]
    return {"points": points, "top": top, "largest": largest}


def ledger(entries: dict[str, Data]) -> list[Data]:
    """Each condition's zeros, with a bar of those added inside one of its capacity."""
    most = max((max(entry["capacity"], entry["added"]) for entry in entries.values()), default=0)
    place = _axis([0, most])
    return [
        {
            **entry,
            "name": name,
            "added_size": place(max(entry["added"], 0)),
            "capacity_size": place(max(entry["capacity"], 0)),
        }
        for name, entry in entries.items()
    ]


def _axis(values: Iterable[float]) -> Callable[[float], float]:
    low, *_, high = sorted(values)
    length = high - low if 0 < high - low < math.inf else 1
    return lambda value: 100 * (value - low) / length
