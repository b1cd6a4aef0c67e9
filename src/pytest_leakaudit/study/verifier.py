"""Check a stored study: its files, its figures, and a sample of its replicates."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..core.audits import audit
from ..core.progress import Progress
from ..core.results import AuditResult
from ..core.settings import whole_number
from ..core.text import counted, first_few
from . import recompute, store
from .changes import changed_settings, differences, rerun
from .data import permuted_labels, read_source, synthetic
from .models import NotRebuildable, describe, rebuild
from .protocol import Json, StudyProtocol, check_model, environment

_LISTED = 20  # a screenful
_SOUND = "the stored study is complete and its figures follow from its predictions"
_RESTORE = "Restore the files, or delete the damaged ones and call run_study again."
_VERSIONS = "Verify with the versions that wrote the store; n_reruns=0 leaves out the reruns."


@dataclass(frozen=True, kw_only=True)
class VerificationResult(AuditResult):
    """What `verify_study` found; see there for an example.

    Attributes
    ----------
    problems : tuple of str
        The first 20 of `n_problems`.
    n_replicates, n_summaries : int
        How many were recomputed from the stored predictions.
    rerun : tuple of int
        The seeds of the replicates that ran again.
    advice : str or None
        What to do, unless it passed.
    """

    kind: ClassVar[str] = "study"

    problems: tuple[str, ...]
    n_problems: int
    n_replicates: int
    n_summaries: int
    rerun: tuple[int, ...]
    advice: str | None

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
        if self.advice:
            yield self.advice


@audit
def verify_study(
    out: str | os.PathLike[str], *, data: Any = None, model: Any = None, n_reruns: int = 3
) -> VerificationResult:
    """Recompute a stored study's scores, ledger sums and summaries with separate arithmetic.

    A store may come from anyone: nothing is written, no pickle is loaded, and the only code that
    it can name is an estimator of scikit-learn or XGBoost.

    Parameters
    ----------
    out : path
        The folder that `run_study` wrote.
    data, model : optional
        As `run_study` had them. They are needed for the reruns, unless the data is synthetic and
        the model is made of scikit-learn's and XGBoost's estimators.
    n_reruns : int, default 3
        How many replicates to run again and compare to the bit.

    Returns
    -------
    VerificationResult
        Inconclusive for a later format, and for a rerun that differs under other libraries.

    Raises
    ------
    ValueError
        If `out` holds no study, or `data` or `model` is not the study's.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from pytest_leakaudit.study import run_study, synthetic, verify_study
    >>> with TemporaryDirectory() as out:
    ...     _ = run_study(synthetic(30, 80), model=GaussianNB(), k=4, replicates=[0, 1], out=out)
    ...     result = verify_study(out)
    >>> result.verdict, result.rerun
    ('pass', (0, 1))
    """
    folder = store.read_folder(out)
    n_reruns = whole_number("n_reruns", n_reruns, minimum=0)
    if not (folder / store.MANIFEST).exists() and not (folder / store.REPLICATES).exists():
        raise ValueError(f"{folder} holds no study: pass the folder that run_study had as `out`")
    check, notes, advice = _Inspection(folder), [], _RESTORE
    if check.read_manifest(model):
        check.replicates()
        check.completeness()
    if not (check.problems or check.doubts):
        if why := check.rerun(data, model, n_reruns):
            notes = [f"no replicate was rerun, so the predictions themselves are unchecked: {why}"]
        if model is not None:
            advice = f"Check that the model's code is as it was. If so: {advice}"
    return VerificationResult(
        verdict="fail" if check.problems else "inconclusive" if check.doubts else "pass",
        headline=[*check.problems, *check.doubts, _SOUND][0],
        notes=tuple(notes),
        problems=tuple(check.problems[:_LISTED]),
        n_problems=len(check.problems),
        n_replicates=len(check.figures),
        n_summaries=check.n_summaries,
        rerun=tuple(check.rerun_seeds),
        advice=advice if check.problems else _VERSIONS if check.doubts else None,
    )


class _Inspection:
    """The findings so far. A file that cannot be read is a finding, and the rest go on."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest: Json = {}
        self.protocol: Json = {}
        self.stamps: list[str] = []
        self.problems: list[str] = []
        self.doubts: list[str] = []
        self.figures: dict[int, Json] = {}  # recomputed, by seed
        self.n_summaries = 0
        self.rerun_seeds: list[int] = []

    def read_manifest(self, model: Any) -> bool:
        with self._examining(path := self.folder / store.MANIFEST):
            self.manifest = self._read(path)
            _require(self.manifest, format=int)
            if reason := store.unknown_format(self.manifest):
                self.doubts.append(f"the folder {reason}")
                return False
            self.protocol = now = self.manifest["protocol"]
            _require(self.manifest, environment=dict)
            _require(self.protocol, data=dict, model=dict, k=int, cv=int, n_shams=int)
            _require(self.protocol["data"], kind=str, n_samples=int, n_features=int)
            with suppress(Exception):  # the rerun will say why
                now = {**now, "model": describe(rebuild(now["model"]) if model is None else model)}
            self.stamps = store.stamps(self.protocol, now)
        return not self.problems

    def replicates(self) -> None:
        for path in store.stored_files(self.folder, store.REPLICATES):
            with self._examining(path) as faults:
                record = self._read(path)
                _require(record, seed=int, environment=dict, target_lowered=bool)
                if path.stem != str(seed := record["seed"]):
                    raise store.DamagedFile(f"holds replicate {seed}")
                faults += recompute.replicate_faults(record, self.protocol)
                self.figures[seed] = recompute.figures_of(record, self.protocol)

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
                if len(set(seeds)) < len(seeds):
                    raise store.DamagedFile("counts a replicate twice")
                if self.figures.keys() >= set(seeds):
                    figures = recompute.summary_of([self.figures[seed] for seed in seeds])
                    faults += recompute.mismatches(summary, figures, "")
                    self.n_summaries += 1
        present = {path.stem for path in store.stored_files(self.folder, store.REPLICATES)}
        if missing := sorted(seed for seed in planned | summarised if str(seed) not in present):
            count = counted(len(missing), "replicate")
            self.problems.append(f"{count} missing: {first_few(missing, 10)}")
        if self.problems:
            return
        if not self.figures:
            self.problems.append("every replicate is missing")
        for section, covered in (("plan", planned), ("summary", summarised)):
            if seeds := sorted(self.figures.keys() - covered):
                self.problems.append(f"the {section} of replicates {first_few(seeds)} is missing")

    def rerun(self, data: Any, model: Any, n_reruns: int) -> str | None:
        """What the caller gave stands in for what the store only names. Returns why none ran."""
        design = dict(self.protocol["data"])
        kind = design.pop("kind")
        if n_reruns == 0:
            return "n_reruns is 0"
        if data is None and kind != "synthetic":
            return "the store holds only the data's hash; pass data=(X, y)"
        if kind == "permuted_labels" and isinstance(data, tuple | list) and len(data) == 2:
            data = permuted_labels(*data)
        if data is not None:
            self._refuse_another("data", (data := read_source(data)).describe(), {})
        if model is not None:
            check_model(model)
            self._refuse_another("model", describe(model), environment(model))
        seeds = sorted(self.figures)
        spread = np.linspace(0, len(seeds) - 1, min(n_reruns, len(seeds))).round().astype(int)
        with self._examining(self.folder / store.MANIFEST), Progress("reruns", len(spread)) as bar:
            try:
                model = rebuild(self.protocol["model"]) if model is None else model
            except (NotRebuildable, TypeError) as reason:  # the second, from other versions
                return f"{reason}; pass model=..."
            settings = (self.protocol[name] for name in ("k", "target", "cv", "n_shams"))
            protocol = StudyProtocol(data or synthetic(**design), model, *settings)
            for index in spread:
                self._compare(protocol, seeds[index])
                bar.advance()
        return None

    def _compare(self, protocol: StudyProtocol, seed: int) -> None:
        stored = self._read(self.folder / store.REPLICATES / f"{seed}.json")
        moved = list(differences(stored["environment"], environment(protocol.model)))
        try:
            again = rerun(protocol, seed)
        except Exception as error:
            finding = f"a rerun of replicate {seed} raised {error!r:.200}"
            moved += ["memory ran out"] if isinstance(error, MemoryError) else []
        else:
            self.rerun_seeds.append(seed)
            again |= {key: stored[key] for key in ("environment", "protocol_sha256")}
            if (change := next(differences(stored, again), None)) is None:
                return
            finding = f"a rerun of replicate {seed} differs: {change}"
        if moved:
            self.doubts.append(f"{finding}, but here {first_few(moved)}")
        else:
            self.problems.append(finding)

    def _refuse_another(self, part: str, described: Json, versions: Json) -> None:
        if changes := changed_settings(self.manifest, {part: described}, versions):
            raise ValueError(f"{part} is not that of the stored study: {first_few(changes)}")

    def _read(self, path: Path) -> Json:
        content, intact = store.parse(path)
        if not intact:
            self._report(path, "was changed after it was written: its checksum differs")
        if self.stamps and content["protocol_sha256"] not in self.stamps:
            raise store.DamagedFile("belongs to another protocol than study.json's")
        return content

    @contextmanager
    def _examining(self, path: Path) -> Iterator[list[str]]:
        faults: list[str] = []
        try:
            yield faults
        except FileNotFoundError:
            self._report(path, "is missing")
        except OSError as error:
            self._report(path, f"cannot be read ({error.strerror})")
        except store.DamagedFile as error:
            self._report(path, str(error))
        except Exception as error:  # whatever a value of the wrong kind leads to
            self._report(path, f"lacks a field, or has one of the wrong shape ({error!r:.100})")
        for fault in faults:
            self._report(path, f"is inconsistent: {fault}")

    def _report(self, path: Path, problem: str) -> None:
        self.problems.append(f"{path.relative_to(self.folder).as_posix()} {problem}")


def _require(content: Json, **kinds: type) -> None:
    for key, kind in kinds.items():
        if type(content.get(key)) is not kind:
            raise store.DamagedFile(f"lacks a field, or has one of the wrong shape: {key}")
