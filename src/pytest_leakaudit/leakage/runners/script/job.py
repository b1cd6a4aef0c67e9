"""One run of a script, as the sandbox does it in a child process."""

import pkgutil
from collections.abc import Hashable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ....core.seeds import seeded_globals
from ...locate import Tracer
from .. import sandbox
from . import hooks
from .calls import Origin, Plan, ScriptRun
from .journal import RECORDED_CALLS, Enough, Function, Journal
from .loads import load


@dataclass(frozen=True)
class ScriptJob:
    """Records, or replays a `plan`. A callable was `defined_in` a file."""

    store: sandbox.Store
    seed: int
    loaders: Sequence[str]
    label_names: Sequence[Hashable]
    defined_in: Path | None
    plan: Plan | None = None
    hidden: Sequence[str] = ()

    def __call__(self, run_target: Function) -> ScriptRun:
        hooks.install()
        journal = Journal(self.store, self.plan, self.defined_in, self.label_names)
        journal.hidden = self.hidden
        run, on_define = journal.run, self._hook_loaders()
        with seeded_globals(self.seed), ExitStack() as stack:
            sandbox.on_import("torch", lambda torch: torch.manual_seed(self.seed))
            if journal.plan.traced:
                journal.tracer = stack.enter_context(Tracer())
            hooks.journal = journal
            stack.callback(setattr, hooks, "journal", None)
            try:
                run_target(on_define=on_define)
            except Enough:
                pass
            except sandbox.RunFailed as failure:
                if journal.is_recording or isinstance(failure.__cause__, MemoryError):
                    raise
                run.error = f"{failure.__cause__!r:.200}"
        run.rewrites = all(map(sandbox.written_by_run, self.hidden))
        run.trace = journal.tracer and journal.tracer.trace
        if journal.is_recording:  # replays need no origins, which are large
            bare = {key: replace(call, origin=Origin()) for key, call in run.calls.items()}
            self.store[RECORDED_CALLS] = bare
            run.sources, run.confused = journal.sources.all, journal.lineage.guesser.confused
        return run

    def _hook_loaders(self) -> dict[str, Function]:
        """Hook the user's loaders in their modules, or where the script itself defines them."""
        paths = [dotted.split(".") for dotted in self.loaders]
        for path in paths:
            for cut in range(1, len(path)):
                sandbox.on_import(".".join(path[:cut]), partial(_hook_loader, path[cut:]))
        return {path[-1]: partial(hooks.hooked, stand_in=load) for path in paths}


def _hook_loader(path: list[str], module: Any) -> None:
    with suppress(AttributeError):  # it lies in a submodule, which is hooked when it is imported
        owner = pkgutil.resolve_name(f"{module.__name__}:{'.'.join(path[:-1])}")
        is_static = isinstance(vars(owner).get(path[-1]), staticmethod | classmethod)
        hook = hooks.hooked(getattr(owner, path[-1]), load)
        setattr(owner, path[-1], staticmethod(hook) if is_static else hook)
