"""What keeps a run from changing files, connecting or blocking.

`install` patches Python before any library is imported, so that none keeps an unguarded function.
The file guards lie idle in the server, and `start_run` switches them on.
"""

import functools
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from ..store import RunFolder
from . import linux, mirror, native_files, network, plots, python_files
from .patching import intercept

_RUN = "LEAKAUDIT_RUN"
_NETWORK = "LEAKAUDIT_NETWORK"

# Every Python process that a run starts imports this, and then the module that it hides.
_SITECUSTOMIZE = f"""\
import os, sys
sys.path.remove(os.path.dirname(__file__))
if {_RUN!r} in os.environ:
    from {__name__} import join_run
    join_run()
own = sys.modules.pop(__name__)
try:
    import sitecustomize
except ImportError:
    sys.modules[__name__] = own
"""


def environment(folder: Path, allow_network: bool) -> dict[str, str]:
    """The server's environment variables."""
    (site := folder / "site").mkdir()
    (site / "sitecustomize.py").write_text(_SITECUSTOMIZE)
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return {
        "PYTHONHASHSEED": "0",  # The order of a set of texts is then the same in every audit.
        "OMP_WAIT_POLICY": "PASSIVE",  # Spinning threads of runs side by side starve each other.
        **{name: value for name, value in os.environ.items() if name != _RUN},
        "MPLBACKEND": "agg",
        "PYTHONBREAKPOINT": "0",
        "PYTHONIOENCODING": "utf-8:replace",
        "PYTHONPATH": os.pathsep.join([str(site), *map(os.path.abspath, inherited)]),
        "IPYTHONDIR": str(folder / "store"),
        _NETWORK: "1" if allow_network else "",
    }


@functools.cache
def install() -> None:
    python_files.install()
    native_files.install()
    plots.install()
    intercept(lambda *args, **kwargs: True, "webbrowser:open")
    intercept(_sequential, "joblib.parallel:Parallel.__init__")
    if not os.environ.get(_NETWORK):
        network.install()


def start_run(run: RunFolder, cwd: Path) -> None:
    run.temporary.mkdir(parents=True)
    os.environ.update({_RUN: str(run.path), "TMPDIR": str(run.temporary), "PWD": str(cwd)})
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    sys.dont_write_bytecode, tempfile.tempdir = True, None
    linux.confine_writes([run.path, run.store.folder])
    mirror.active = mirror.Mirror(run)
    plots.skipping = "sandbox draws" not in run.store
    os.chdir(cwd)


def join_run() -> None:
    install()
    mirror.active = mirror.Mirror(RunFolder(Path(os.environ[_RUN])))
    os.chdir(os.getcwd())


def _sequential(init: Any, parallel: Any, /, *args: Any, **kwargs: Any) -> None:
    """In a worker, the audit's hooks would not see the work."""
    init(parallel, *args, **kwargs)
    parallel.n_jobs = 1
