"""Put a report on disk, whole or not at all."""

from importlib import import_module
from pathlib import Path

from ..core.files import write_atomically
from .records import Run


def write_report(name: str, run: Run, path: Path) -> None:
    """Write the report that the module `name` renders: json, markdown or html."""
    text = import_module(f".{name}", __package__).render(run)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text)
