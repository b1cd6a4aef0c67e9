"""What is to be run: a script, a notebook or a callable, with its command line and folder."""

import functools
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from pytest_leakaudit.core.user_code import pickle_with_code

from .notebook import read_cells


@dataclass(frozen=True)
class Target:
    """Build one with `Target.checked`. A callable has no `path`, and is kept pickled."""

    name: str
    path: Path | None
    args: tuple[str, ...]
    cwd: Path
    import_path: tuple[str, ...]
    pickled: bytes = b""
    defined_in: Path | None = None

    @property
    def is_notebook(self) -> bool:
        return self.path is not None and self.path.suffix.lower() == ".ipynb"

    @classmethod
    def checked(cls, run: object, args: object = (), cwd: object = None) -> "Target":
        """Refuse misuse before any process starts."""
        words = _command_line(args)
        if not isinstance(cwd, str | os.PathLike | None):
            raise TypeError(f"cwd must be the path of a folder, got {cwd!r}")
        if cwd is not None and not Path(cwd).expanduser().is_dir():
            raise NotADirectoryError(f"cwd must be a folder, but {os.fspath(cwd)!r} is none")
        folder = Path(cwd or ".").expanduser().resolve()
        inherited = tuple(os.path.abspath(entry) for entry in sys.path)
        if callable(run):
            name, pickled, source = _checked_callable(run)
            return cls(name, None, words, folder, inherited, pickled, source)
        if not isinstance(run, str | os.PathLike):
            raise TypeError(
                "run must be the path of a script or notebook, or a callable such as `main` "
                f"(not its result), got {type(run).__name__}"
            )
        path = _existing_file(Path(run).expanduser(), folder)
        first = path.resolve().parent
        if path.suffix.lower() == ".ipynb":
            read_cells(path)
            if importlib.util.find_spec("IPython") is None:
                raise ModuleNotFoundError(
                    "notebooks run through IPython: pip install 'pytest-leakaudit[notebooks]'"
                )
            first = folder = path.parent if cwd is None else folder
        elif path.suffix.lower() not in (".py", ".pyw", ""):
            raise ValueError(f"run must be a .py script or an .ipynb notebook, got {path.name!r}")
        return cls(path.name, path, words, folder, (str(first), *inherited))


def _command_line(args: object) -> tuple[str, ...]:
    if isinstance(args, Iterable) and not isinstance(args, str | bytes | dict | set):
        words = tuple(args)
        if all(isinstance(word, str | os.PathLike | int | float) for word in words):
            return tuple(os.fspath(w) if isinstance(w, os.PathLike) else str(w) for w in words)
    raise TypeError(f'args must be a list of words, such as ["--epochs", "2"], got {args!r}')


def _existing_file(path: Path, cwd: Path) -> Path:
    # `cwd` comes first, as in `cd cwd && python path`.
    places = list(dict.fromkeys(Path(os.path.abspath(place)) for place in (cwd / path, path)))
    for place in places:
        if place.is_file():
            return place
    if any(place.is_dir() for place in places):
        raise IsADirectoryError(f"run must be a script or notebook, but {str(path)!r} is a folder")
    raise FileNotFoundError(f"no script or notebook at {' or '.join(map(str, places))}")


def _checked_callable(run: Callable[..., Any]) -> tuple[str, bytes, Path | None]:
    function = run.func if isinstance(run, functools.partial) else run
    name = getattr(function, "__name__", type(function).__name__)
    try:
        inspect.signature(run, follow_wrapped=False).bind()
    except TypeError as error:
        raise TypeError(
            f"{name} is called without arguments, but is {error}. Bind them with "
            "functools.partial; `args` is only its command line"
        ) from None
    except ValueError:
        pass  # Native callables have no signature.
    try:
        pickled = pickle_for_child(run)
    except Exception as error:
        raise TypeError(
            f"{name} runs in another process, but cannot be pickled ({error}). Create that "
            "object inside it, or pass the path of a script"
        ) from error
    source = getattr(inspect.getmodule(function), "__file__", None)
    return name, pickled, Path(source) if source else None


def pickle_for_child(value: object) -> bytes:
    """Pickle modules by name, so that they run afresh; by value if the name does not find them."""
    return pickle_with_code(value, functools.partial(_is_importable, tuple(sys.path)))


@functools.cache
def _is_importable(import_path: tuple[str, ...], name: str, file: str) -> bool:
    return os.path.realpath(file) in map(
        os.path.realpath, files_imported_by(name, import_path)[-1:]
    )


def files_imported_by(name: str, import_path: Iterable[str]) -> list[str]:
    """The file, or folder, of each package in a dotted name and of its module. None is run."""
    files, places = [], list(import_path)
    for depth, part in enumerate(name.split(".")):
        spec = PathFinder.find_spec(part, places)
        if spec is None and depth == 0 and part not in sys.modules:
            spec = importlib.util.find_spec(part)  # An editable install has its own finder.
        if spec is None:
            break
        places = list(spec.submodule_search_locations or ())
        if spec.has_location or places:
            files.append(spec.origin or os.path.join(places[0], ""))
    return files
