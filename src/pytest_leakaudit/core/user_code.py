"""Tell the user's code from libraries, and pickle it for a process that cannot import it."""

import io
import marshal
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType

import cloudpickle

_LIBRARY_ROOTS = (
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")),
    Path(__file__).resolve().parents[1],
)


@cache
def is_user_file(filename: str) -> bool:
    """Whether a source file is the user's own: not Python's, an installed library's or ours."""
    path = Path(filename).resolve()
    return not (
        filename.startswith("<frozen")
        or {"site-packages", "dist-packages"}.intersection(path.parts)
        or any(path.is_relative_to(root) for root in _LIBRARY_ROOTS)
    )


def imported_modules() -> Iterator[tuple[str, str]]:
    """The name and the file of each. A lazy module is left out, since a look would load it."""
    for name, module in list(sys.modules.items()):
        namespace = vars(module) if type(module) is ModuleType else {}
        if namespace.get("__name__") == name and isinstance(namespace.get("__file__"), str):
            yield name, namespace["__file__"]


def pickle_with_code(value: object, importable: Callable[[str, str], bool] | None = None) -> bytes:
    """Pickle the user's modules by value, except those that are `importable(name, file)`.

    Under `--import-mode=importlib`, no other process finds a test module by its name.
    """
    registered = cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as stack:
        for name, file in imported_modules():
            is_own = file.endswith(".py") and is_user_file(file)
            if is_own and name not in registered and not (importable and importable(name, file)):
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        _SourcePickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


class _SourcePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the file of code that goes by value, which cloudpickle drops and findings name."""

    def reducer_override(self, value: object) -> object:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)
