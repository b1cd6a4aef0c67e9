"""Compare the traces of a real and a probed run, and name the lines through which the probe got."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Literal

from ...core.tables import Array
from .blame import Line, leaking_lines
from .differences import Input
from .doubts import InDoubt
from .flow import Flow
from .steps import Trace


@dataclass(frozen=True)
class Location:
    """A line of the user's code.

    Attributes
    ----------
    path : str
        The file or notebook.
    line : int
        Counted from 1, within the cell for a notebook.
    source : str
        The text of the line.
    cell : int or None
        The notebook cell, counted from 1 with the markdown cells. None outside a notebook.

    Examples
    --------
    >>> Location("features.py", 12, "rate = y.mean()").cell is None
    True
    """

    path: str
    line: int
    source: str
    cell: int | None = None


@dataclass(frozen=True)
class Located:
    """A line for each independent leak, in the order that they ran, or the reason for none."""

    locations: tuple[Location, ...] = ()
    reason: str | None = None


def find_leaks(
    real: Trace,
    probed: Trace,
    *,
    perturbed: Literal["labels", "features"],
    sinks: Mapping[Hashable, Collection[Hashable]] | None = None,
    watched: Array | None = None,
) -> Located:
    """Name the lines through which the change of the sources reaches the sinks. Never raises.

    `sinks` maps those that are proven to differ to the columns that do, by name or position;
    no columns means any. `watched` is a mask of the source rows that must not notice the probe,
    by default those that it left as they were.
    """
    if failure := real.failure or probed.failure:
        return Located(reason=failure)
    if not any(real.texts.values()):
        return Located(reason="the code that ran is a library's, or its source was not kept")
    try:
        flow = Flow(real, probed, perturbed == "labels", watched)
        sinks = dict.fromkeys(flow.sinks, ()) if sinks is None else sinks
        reached, named = [], True
        for name, columns in sinks.items():
            inputs = flow.sinks.get(name, [])
            among = [one for one in inputs if _is_among(one, columns)]
            reached += [one.difference for one in among or inputs]
            named &= bool(columns) or not inputs
        found = leaking_lines(flow, reached, named)
    except Exception as error:  # The verdict stands without a line.
        return Located(reason=f"the search failed with {error!r:.200}")
    if lines := [line for line in found if isinstance(line, Line)]:
        texts = [real.texts[path].split("\n")[number - 1].strip() for path, number in lines]
        return Located(
            tuple(Location(*line, text) for line, text in zip(lines, texts, strict=True))
        )
    if doubts := [doubt for doubt in found if isinstance(doubt, InDoubt)]:
        return Located(reason=doubts[0].reason)
    if reached and all(found.kind == "contained" for found in reached):
        return Located(reason="the rows that must not change could not be followed to the output")
    if flow.labels and reached:
        return Located(reason="the labels are passed on as they came, and never dropped")
    return Located(
        reason="the difference could not be followed to the output, as happens when it passes "
        "through a database, a thread or another process"
    )


def _is_among(one: Input, columns: Collection[Hashable]) -> bool:
    part = one.difference.change.part
    if part.form != "column" or not columns:
        return True
    return part.name in columns or (part.position in columns and len(one.path) > 1)
