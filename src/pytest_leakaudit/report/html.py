"""One page that needs no network and no script. Its charts are inline SVG."""

import re
from typing import Any

import jinja2

from . import charts
from .records import Run, interval, number, printable

_OPEN_AT_FIRST = 20


def render(run: Run) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, interval=interval)
    environment.tests.update(table_row=_is_table_row)
    environment.globals.update(charts=charts)
    return environment.get_template("page.html").render(run=run, open_at_first=_OPEN_AT_FIRST)


def _is_table_row(line: str) -> bool:
    """Aligned columns scroll on a narrow screen, where prose wraps."""
    return sum(" " not in cell for cell in re.split("  +", line)) >= 4


def _as_text(value: Any) -> Any:
    """Bare floats are coordinates; figures go through `number`. Markup is a subclass of str."""
    if type(value) is float:
        return f"{value:.4g}"
    return printable(value) if type(value) is str else value
