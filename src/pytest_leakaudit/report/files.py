"""Put a report on disk, whole or not at all."""

import os
from importlib import import_module
from pathlib import Path

from .records import Run


def write_report(name: str, run: Run, path: Path) -> None:
    """Write the report that the module `name` renders: json, markdown or html."""
    text = import_module(f".{name}", __package__).render(run)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".leakaudit-{os.getpid()}.tmp")
    try:
        partial.write_text(text, encoding="utf-8", newline="\n")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
