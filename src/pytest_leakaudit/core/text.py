"""Phrases that messages share."""

import sys
from collections.abc import Sequence

_IN_ASCII = str.maketrans({"−": "-", "–": "-", "→": "->", "≥": ">=", "≤": "<="})


def first_few(items: Sequence[object], limit: int = 3) -> str:
    """Name the first offenders and count the rest: `0, 1, 2 and 15 more`."""
    shown = ", ".join(str(item) for item in items[:limit])
    return f"{shown} and {len(items) - limit:,} more" if len(items) > limit else shown


def counted(count: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """Lines of a table, with each column aligned to its side, `<` or `>`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{side}{n}}}" for side, n in zip(sides, widths, strict=False))
    return [layout.format(*row).rstrip() for row in rows]


def encodable(text: str, encoding: str | None = None) -> str:
    r"""`text` as a stream can take it; by default, standard output. For a result's `__str__`.

    Redirected output on Windows is cp1252, which has no minus sign.

    >>> encodable("A−B of 東", "cp1252")
    'A-B of \\u6771'
    """
    encoding = encoding or getattr(sys.stdout, "encoding", None) or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.translate(_IN_ASCII)
    return text.encode(encoding, "backslashreplace").decode(encoding)
