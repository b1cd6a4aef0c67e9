"""Check a stored study: its files, its figures, and a sample of its replicates."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..core.audits import audit
from ..core.progress import Progress
from ..core.results import AuditResult, Verdict
from ..core.settings import whole_number
from ..core.text import counted, first_few
from . import recompute, store
from .data import permuted_labels, synthetic
from .models import NotRebuildable, rebuild
from .protocol import Json, Protocol, read_protocol
from .replicate import run_replicate

__tracebackhide__ = True

_LISTED = 20


@dataclass(frozen=True, kw_only=True)
class VerificationResult(AuditResult):
    """`problems` holds the first of `n_problems`; `rerun` the seeds that ran again."""

    kind: ClassVar[str] = "study"

    problems: tuple[str, ...] = ()
    n_problems: int = 0
    n_replicates: int = 0
    n_summaries: int = 0
    rerun: tuple[int, ...] = ()

    def details(self) -> Iterator[str]:
        yield from self.problems[1:]
        if self.n_problems > len(self.problems):
            yield f"and {counted(self.n_problems - len(self.problems), 'more problem')}"
        yield (
            f"recomputed the scores and ledger sums of {counted(self.n_replicates, 'replicate')}, "
            f"and {self.n_summaries} {'summary' if self.n_summaries == 1 else 'summaries'}"
        )
        if self.rerun:
            yield f"reran replicates {first_few(self.rerun, 10)} and compared them to the bit"
        if self.problems:
            yield "Restore the files, or delete the damaged ones and call run_study again."


@audit
def verify_study(
    out: str | os.PathLike[str], *, data: Any = None, model: Any = None, n_reruns: int = 3
) -> VerificationResult:
    """Recompute a stored study's scores, ledger sums and summaries with separate arithmetic.

    `n_reruns` replicates are also run again and compared to the bit, where the protocol can
    rebuild the data (synthetic) and the model (scikit-learn or XGBoost), or they are passed.
    """
    folder = store.read_folder(out)
    n_reruns = whole_number("n_reruns", n_reruns, minimum=0)
    if not (folder / store.MANIFEST).exists() and not (folder / store.REPLICATES).exists():
        raise ValueError(f"{folder} holds no study: pass the folder that run_study had as `out`")
    check = _Check(folder)
    if check.read_manifest():
        check.replicates()
        check.completeness()
        if not check.problems:
            check.rerun(data, model, n_reruns)

    verdict: Verdict = "pass"
    headline = "the stored study is complete and its figures follow from its predictions"
    if check.problems:
        verdict, headline = "fail", check.problems[0]
    elif check.doubts:
        verdict, headline = "inconclusive", check.doubts[0]
    return VerificationResult(
        verdict=verdict,
        headline=headline,
        notes=tuple(check.notes),
        problems=tuple(check.problems[:_LISTED]),
        n_problems=len(check.problems),
        n_replicates=len(check.scores),
        n_summaries=check.n_summaries,
        rerun=tuple(check.rerun_seeds),
    )


class _Check:
    """The findings so far. A file that cannot be read is a finding, and the rest go on."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.protocol: Json = {}
        self.problems: list[str] = []
        self.doubts: list[str] = []
        self.notes: list[str] = []
        self.scores: dict[int, dict[str, list[float]]] = {}
        self.recovery: dict[int, dict[str, float]] = {}
        self.n_summaries = 0
        self.rerun_seeds: list[int] = []

    def read_manifest(self) -> bool:
        path, manifest = self.folder / store.MANIFEST, {}
        with self._examining(path):
            manifest = self._read(path)
        if self.problems:
            return False
        store.check_format(manifest, self.folder)
        self.protocol = manifest["protocol"]
        return True

    def replicates(self) -> None:
        for path in store.stored_files(self.folder, store.REPLICATES):
            with self._examining(path) as faults:
                record = self._read(path)
                if path.stem != str(seed := record["seed"]):
                    raise store.DamagedFile(f"holds replicate {seed}")
                faults += recompute.replicate_faults(record, self.protocol)
                self.recovery[seed] = recompute.recovery_of(record, self.protocol)
                self.scores[seed] = recompute.scores_of(record)

    def completeness(self) -> None:
        """Every planned replicate is there, and every one is in a summary that is right."""
        planned: set[int] = set()
        summarised: set[int] = set()
        for path in store.stored_files(self.folder, store.PLANS):
            with self._examining(path):
                planned.update(map(int, self._read(path)["replicates"]))
        for path in store.stored_files(self.folder, store.SUMMARIES):
            with self._examining(path) as faults:
                summary = self._read(path)
                summarised.update(seeds := list(map(int, summary["replicates"])))
                if self.scores.keys() >= set(seeds):
                    figures = recompute.summary_of(
                        [self.scores[seed] for seed in seeds],
                        [self.recovery[seed] for seed in seeds],
                    )
                    faults += recompute.mismatches(summary, figures, "")
                    self.n_summaries += 1
        missing = sorted(seed for seed in planned | summarised if not self._path(seed).exists())
        if missing:
            count = counted(len(missing), "replicate")
            self.problems.append(f"{count} missing: {first_few(missing, 10)}")
        if self.problems:
            return
        if not self.scores:
            self.problems.append("every replicate is missing")
        for section, covered in (("plan", planned), ("summary", summarised)):
            if left_out := sorted(self.scores.keys() - covered):
                self.problems.append(
                    f"the {section} of replicates {first_few(left_out)} is missing"
                )

    def rerun(self, data: Any, model: Any, n_reruns: int) -> None:
        try:
            if n_reruns == 0:
                raise NotRebuildable("n_reruns is 0")
            protocol = self._rebuilt(data, model)
        except NotRebuildable as reason:
            self.notes.append(
                f"no replicate was rerun, so the predictions themselves are unchecked: {reason}"
            )
            return
        seeds = sorted(self.scores)
        spread = np.linspace(0, len(seeds) - 1, min(n_reruns, len(seeds))).round().astype(int)
        with Progress("reruns", len(spread)) as progress:
            for index in spread:
                self._compare(run_replicate(protocol, seeds[index]))
                progress.advance()

    def _compare(self, again: Json) -> None:
        seed = again["seed"]
        stored = self._read(self._path(seed))
        del stored["protocol_sha256"]
        moved = list(store.differences(stored.pop("environment"), again.pop("environment")))
        self.rerun_seeds.append(seed)
        if (change := next(store.differences(stored, again), None)) is None:
            return
        finding = f"a rerun of replicate {seed} differs: {change}"
        if moved:
            self.doubts.append(
                f"{finding}, but here {first_few(moved)}. Verify with the stored versions, "
                "or pass n_reruns=0"
            )
        else:
            self.problems.append(finding)

    def _rebuilt(self, data: Any, model: Any) -> Protocol:
        stored = self.protocol
        design = dict(stored["data"])
        kind = design.pop("kind")
        if data is None and kind != "synthetic":
            raise NotRebuildable("the store holds only the data's hash; pass data=(X, y)")
        if data is None:
            data = synthetic(**design)
        elif kind == "permuted_labels" and isinstance(data, tuple | list) and len(data) == 2:
            data = permuted_labels(*data)
        compared = ["data"] if model is None else ["data", "model"]
        try:
            model = rebuild(stored["model"]) if model is None else model
        except NotRebuildable as reason:
            raise NotRebuildable(f"{reason}; pass model=...") from None
        protocol = read_protocol(
            data, model, *(stored[k] for k in ("k", "target", "cv", "n_shams"))
        )
        given = protocol.describe()
        for part in compared:
            if changes := list(store.differences(stored[part], given[part], part)):
                raise ValueError(f"{part} is not that of the stored study: {first_few(changes)}")
        return protocol

    def _path(self, seed: int) -> Path:
        return self.folder / store.REPLICATES / f"{seed}.json"

    def _read(self, path: Path) -> Json:
        content, intact = store.parse(path)
        if not intact:
            self._report(path, "was changed after it was written: its checksum differs")
        if self.protocol and content["protocol_sha256"] != store.digest(self.protocol):
            raise store.DamagedFile("belongs to another protocol than study.json's")
        return content

    @contextmanager
    def _examining(self, path: Path) -> Iterator[list[str]]:
        faults: list[str] = []
        try:
            yield faults
        except FileNotFoundError:
            self._report(path, "is missing")
        except store.DamagedFile as error:
            self._report(path, str(error))
        except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
            self._report(path, f"lacks a field, or has one of the wrong shape ({error!r:.100})")
        for fault in faults:
            self._report(path, f"is inconsistent: {fault}")

    def _report(self, path: Path, problem: str) -> None:
        self.problems.append(f"{path.relative_to(self.folder).as_posix()} {problem}")
