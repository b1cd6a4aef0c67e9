"""An audit as properties of its JUnit test case."""

from .records import Record, printable


def properties(record: Record, number: int) -> list[tuple[str, object]]:
    """Names carry the audit's number within its test, since many readers keep one value a name."""
    figure = record.result["figure"] or {}
    low, high = figure.get("interval") or (None, None)
    values = {
        "kind": record.kind,
        "verdict": record.verdict,
        "headline": record.headline,
        "figure": figure.get("name"),
        "value": figure.get("value"),
        "low": low,
        "high": high,
        "seconds": round(record.seconds, 3),
    }
    return [
        (f"leakaudit.{number}.{name}", printable(str(value)))
        for name, value in values.items()
        if value is not None
    ]
