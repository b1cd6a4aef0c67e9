"""One run of a script, as the sandbox does it in a child process."""

import pkgutil
import sys
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ....core.seeds import seeded_globals
from ...locate import Tracer
from .. import sandbox
from . import databases, hooks
from .by_hand import Decisions, HandScores
from .calls import BY_HAND, Origin, ScriptJob, ScriptRun
from .journal import RECORDED_CALLS, Enough, Function, Journal
from .loads import load
from .rewriting import Rewriter


def run_job(job: ScriptJob, run_target: Function) -> ScriptRun:
    hooks.install()
    run = (journal := Journal(job)).run
    rewriter = _prepare(journal)
    with seeded_globals(job.seed), ExitStack() as stack:
        sandbox.on_import("torch", lambda torch: torch.manual_seed(job.seed))
        if journal.plan.traced:
            journal.tracer = stack.enter_context(Tracer())
        hooks.journal = journal
        stack.callback(setattr, hooks, "journal", None)
        try:
            run_target(rewriter.compile_script)
        except Enough:
            pass
        except sandbox.RunFailed as failure:
            if journal.is_recording or isinstance(failure.__cause__, MemoryError):
                raise
            run.error = f"{failure.__cause__!r:.200}"
        finally:
            if journal.is_recording:  # replays need no origins, which are large
                calls = {key: replace(call, origin=Origin()) for key, call in run.calls.items()}
                job.store[RECORDED_CALLS] = calls
    run.trace = journal.tracer and journal.tracer.trace
    if journal.is_recording:
        run.sources, run.confused = journal.sources.all, journal.lineage.guesser.confused
        run.rewrites = all(map(sandbox.written_by_run, job.hidden))
        run.unknown_loaders = [name for name in job.loaders if not _exists(name, rewriter.defined)]
    return run


def _prepare(journal: Journal) -> Rewriter:
    """Hook what depends on the run."""
    paths = [dotted.split(".") for dotted in journal.job.loaders]
    for path in paths:
        for cut in range(1, len(path)):
            sandbox.on_import(".".join(path[:cut]), partial(_hook_loader, path[cut:]))
    sandbox.intercept(
        partial(databases.connect, journal), "sqlite3:connect", "sqlite3.dbapi2:connect"
    )
    by_hand = (c for c in journal.recorded.values() if c.kind == "decision" or c.name == BY_HAND)
    everywhere = journal.is_recording and journal.job.follows_operators
    lines = None if everywhere else {call.location.line for call in by_hand}
    rewriter = Rewriter(lines, {path[-1] for path in paths})
    observer = (HandScores if journal.job.finds_scores else Decisions)(journal)
    rewriter.install(observer.operate, partial(hooks.hooked, stand_in=load))
    return rewriter


def _hook_loader(path: list[str], module: Any) -> None:
    with suppress(AttributeError):  # it lies in a submodule, which is hooked when it is imported
        owner = pkgutil.resolve_name(f"{module.__name__}:{'.'.join(path[:-1])}")
        is_static = isinstance(vars(owner).get(path[-1]), staticmethod | classmethod)
        hook = hooks.hooked(getattr(owner, path[-1]), load)
        setattr(owner, path[-1], staticmethod(hook) if is_static else hook)


def _exists(loader: str, defined: set[str]) -> bool:
    """A list of loaders may serve several scripts, so one that is not used is no error."""
    first, last = loader.partition(".")[0], loader.rpartition(".")[2]
    if last in defined or first == Path(sys.argv[0]).stem:  # an import would run the script again
        return last in defined
    with suppress(ImportError, AttributeError):
        return callable(pkgutil.resolve_name(loader))
    return False
