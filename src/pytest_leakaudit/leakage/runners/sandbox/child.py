"""One run: switch the guards on, do the job, and leave its outcome in the run's folder."""

import faulthandler
import functools
import inspect
import io
import marshal
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import CodeType, ModuleType
from typing import NoReturn

from . import guards
from .failures import RunFailed, user_traceback, with_evidence
from .guards import plots
from .notebook import run_notebook
from .preloading import imported_libraries
from .store import RunFolder
from .target import Target

# Enough for every "press Enter"; a menu that asks for ever then meets the end of its input.
_ENTER_PRESSES = 100


def run_child(folder: Path, name: str) -> NoReturn:
    status = 1
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        run = RunFolder(folder / name)
        _redirect_streams(run)
        # Python 3.14's C stack would push the user's line out of the output that is shown.
        faulthandler.enable(**{"c_stack": False} if sys.version_info >= (3, 14) else {})
        target: Target = run.store["sandbox target"]
        guards.start_run(run, target.cwd)
        sys.path[:] = target.import_path
        _do_job(target, run)
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _redirect_streams(run: RunFolder) -> None:
    keyboard = run.path / "input"
    keyboard.write_text("\n" * _ENTER_PRESSES)
    with keyboard.open() as stdin, run.output.open("a") as output:
        for file, descriptor in ((stdin, 0), (output, 1), (output, 2)):
            os.dup2(file.fileno(), descriptor)


def _do_job(target: Target, run: RunFolder) -> None:
    environment, is_first = dict(os.environ), "target finished" not in run.store
    try:
        job = pickle.loads(run.messages["job"])
        run.messages["value"] = job(functools.partial(_run_target, target, run))
    except RunFailed as error:
        run.messages["error"] = error
    except Exception as error:
        error.add_note(f"Raised in the audit's child process:\n{traceback.format_exc()}")
        try:
            run.messages["error"] = error
            run.messages["error"]
        except Exception:
            run.messages["error"] = RuntimeError(error.__notes__[-1])
    if is_first:  # Later runs import the same.
        run.messages["imported"] = (
            imported_libraries(),
            dict(os.environ.items() - environment.items()),
        )


def _run_target(
    target: Target, run: RunFolder, compiler: Callable[..., CodeType] = compile
) -> object:
    sys.argv = [str(target.path or target.name), *target.args]
    process, outcome = os.getpid(), None
    try:
        if target.path is None:
            outcome = _call(target, compiler)
        else:
            (run_notebook if target.is_notebook else _run_script)(target.path, compiler)
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        if not (isinstance(error, SystemExit) and error.code in (0, None)):
            plots.restart_if_skipped()
            # Reports show only the first line.
            cause = traceback.format_exception_only(error)[-1].splitlines()[0]
            headline = f"{target.name} failed with {cause:.200}\n{user_traceback(error)}"
            raise RunFailed(with_evidence(headline, run)) from error
    finally:
        if os.getpid() != process:
            os._exit(0)  # The script forked, and this is the end of its copy.
    run.store["target finished"] = True
    return outcome


def _call(target: Target, compiler: Callable[..., CodeType]) -> object:
    @functools.cache
    def functions_in(file: str) -> dict[tuple[str, int], CodeType]:
        found = [compiler(Path(file).read_bytes(), file, "exec")] if os.path.isfile(file) else []
        for code in found:
            found += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        # Several lambdas may share a line.
        return {(c.co_qualname, c.co_firstlineno): c for c in found if c.co_name != "<lambda>"}

    def recompiled(data: bytes) -> CodeType:
        code = marshal.loads(data)
        return functions_in(code.co_filename).get((code.co_qualname, code.co_firstlineno), code)

    class Recompiling(pickle.Unpickler):
        """Functions that are pickled by value go through `compiler` too."""

        def find_class(self, module: str, name: str) -> object:
            return recompiled if module == "marshal" else super().find_class(module, name)

    outcome = Recompiling(io.BytesIO(target.pickled)).load()()
    if inspect.iscoroutine(outcome):
        import asyncio

        return asyncio.run(outcome)
    return outcome


def _run_script(path: Path, compiler: Callable[..., CodeType]) -> None:
    # runpy would put the old `__main__` back, and with it lose the script's classes for pickle.
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = str(path)
    exec(compiler(path.read_bytes(), str(path), "exec"), vars(main))
