"""Phrases that messages share."""

from collections.abc import Sequence


def first_few(items: Sequence[object], limit: int = 3) -> str:
    """Name the first offenders and count the rest: `0, 1, 2 and 15 more`."""
    shown = ", ".join(str(item) for item in items[:limit])
    return f"{shown} and {len(items) - limit:,} more" if len(items) > limit else shown


def counted(count: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
