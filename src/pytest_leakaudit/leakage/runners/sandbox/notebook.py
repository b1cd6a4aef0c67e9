"""Read a notebook, and run its cells in one IPython shell."""

import ast
import functools
import inspect
import json
import linecache
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from .guards import linux, plots
from .guards.network import record_refusal

# Without these magics the code runs once, and under the cell's own name and line numbers.
_TIMING_CELL = re.compile(r"\A(\s*)%%(?:(?:time|timeit|prun)\b.*|capture[ \t]*$)", re.MULTILINE)
_TIMING_LINE = re.compile(r"get_ipython\(\).run_line_magic\('time(?:it)?', (['\"]\w.*)\)$", re.M)
# Commands that later cells may depend on, and that need no network.
_FILE_COMMAND = re.compile(
    r"\s*(cat|cd|cp|echo|grep|gunzip|gzip|head|ls|mkdir|mv|pwd|rm|tail|tar|touch|unzip|wc)(\s|$)"
)


class NotebookCell(NamedTuple):
    number: int
    source: str
    may_raise: bool


def notebook_cell(filename: str) -> tuple[Path, int] | None:
    """The notebook and the cell (from 1, markdown included) of a code object's file name."""
    path, mark, number = filename.rpartition("#cell")
    return (Path(path), int(number)) if mark and number.isdecimal() else None


def read_cells(path: Path) -> list[NotebookCell]:
    """The code cells."""
    try:
        notebook = json.loads(path.read_bytes())
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        cells = [
            NotebookCell(
                number,
                "".join(cell["source"]).replace("\r\n", "\n"),
                "raises-exception" in cell.get("metadata", {}).get("tags", ()),
            )
            for number, cell in enumerate(notebook["cells"], start=1)
            if cell["cell_type"] == "code"
        ]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a Jupyter notebook of format 4 ({error!r})") from None
    if not language.lower().startswith("python"):
        raise ValueError(f"{path} is a notebook in {language}; only Python can be audited")
    return cells


def as_python(cell: NotebookCell) -> str:
    """The cell with its magics turned into calls, each line at its own number."""
    source = _TIMING_CELL.sub(r"\1", cell.source)
    blank = re.match(r"(?:[ \t]*\n)*", source)
    assert blank
    # IPython drops leading blank lines.
    python = blank[0] + str(_shell().transform_cell(source[blank.end() :]))
    return _TIMING_LINE.sub(lambda call: ast.literal_eval(call[1]), python)


def run_notebook(path: Path, compiler: Callable[..., CodeType]) -> None:
    import asyncio

    shell = _shell()
    sys.modules["__main__"] = shell.user_module
    loop = asyncio.Runner()
    for cell in read_cells(path):
        filename = f"{path}#cell{cell.number}"
        try:
            source = as_python(cell)
            linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
            code = compiler(source, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            with shell.builtin_trap:
                outcome = eval(code, shell.user_ns)
                if code.co_flags & inspect.CO_COROUTINE:
                    loop.run(outcome)
        except Exception:
            if not cell.may_raise:
                raise
        plots.close_figures()  # As the inline backend does.


@functools.cache
def _shell() -> Any:
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    config = Config()
    config.HistoryManager.enabled = False
    shell = InteractiveShell.instance(config=config, display_page=True)
    shell.system = lambda command: print(_run_command(shell.var_expand(command, depth=1)))
    shell.getoutput = _command_output
    shell.ask_exit = sys.exit
    shell.enable_matplotlib = lambda gui=None: (None, "agg")
    shell.display_formatter.active_types = ["text/plain"]
    for name in ("gui", "debug"):
        shell.register_magic_function(lambda line: None, "line", name)
    for name in ("pip", "uv", "conda", "mamba", "micromamba"):
        shell.register_magic_function(lambda line, name=name: _skip(f"{name} {line}"), "line", name)
    for name in ("bash", "sh"):
        shell.register_magic_function(lambda line, cell: print(_run_command(cell)), "cell", name)
    shell.register_magic_function(lambda line, cell: _skip(line), "cell", "script")
    return shell


def _command_output(command: str, split: bool = True, depth: int = 0) -> Any:
    from IPython.utils.text import SList

    output = _run_command(_shell().var_expand(command, depth=depth + 1))
    return SList(output.splitlines()) if split else output


def _run_command(command: str) -> str:
    """Run a shell escape only if it cannot reach the user's files or the network."""
    steps = filter(str.strip, re.split(r"[;&|\n`]|[$<>]\(", command.replace("2>&1", "")))
    if not (linux.writes_confined and all(map(_FILE_COMMAND.match, steps))):
        _skip(command)
        return ""
    streams: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return str(subprocess.run(command, shell=True, errors="replace", **streams).stdout)


def _skip(command: str) -> None:
    record_refusal(f"The shell command {command.strip()!r} was skipped: run it before the audit.")
