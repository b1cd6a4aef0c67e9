"""What a study found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from ..core.results import to_builtins
from ..core.settings import one_of
from ..core.tables import Array
from ..core.text import counted, encodable, first_few
from ..leakage.gain.gain import variance_components
from .inference import Contrast, contrast_of
from .protocol import CONDITIONS, Json


@dataclass(frozen=True, kw_only=True, eq=False)
class StudyResult:
    """What `run_study` found, for the conditions "A" to "E"; see there for an example.

    Attributes
    ----------
    replicates : tuple of int
        The seeds.
    scores : mapping of str to ndarray
        A condition's pooled ROC-AUC in each replicate.
    recovery : mapping of str to float
        The share of planted features that a condition protected. Empty when none were planted.
    sham_variance : float or None
        The variance of A−B between shams of one split. None without two shams and two replicates.
    split_variance : float or None
        The variance of A−B between replicates, less the part that their shams explain.
    notes : tuple of str
        What qualifies these figures.
    """

    replicates: tuple[int, ...]
    scores: Mapping[str, Array] = field(repr=False)
    recovery: Mapping[str, float]
    split_variance: float | None
    sham_variance: float | None
    notes: tuple[str, ...]

    def contrast(self, first: str, second: str) -> Contrast:
        """The score of `first` less that of `second`, paired by replicate.

        Parameters
        ----------
        first, second : {"A", "B", "C", "D", "E"}

        Returns
        -------
        Contrast
        """
        for name in (first, second):
            one_of("a condition", name, self.scores)
        return contrast_of(f"{first}−{second}", self.scores[first] - self.scores[second])

    def to_dict(self) -> dict[str, Any]:
        """The summary as strict JSON data, with A against each other condition."""
        contrasts = {f"A-{name}": self.contrast("A", name) for name in CONDITIONS[1:]}
        summary: dict[str, Any] = to_builtins(self)
        summary["contrasts"] = {
            name: to_builtins({"mean": c.mean, "interval": c.interval, "p_value": c.p_value})
            for name, c in contrasts.items()
        }
        return summary

    def __str__(self) -> str:
        lines = [
            f"study of {counted(len(self.replicates), 'replicate')}",
            _by_condition("roc_auc ", {name: s.mean() for name, s in self.scores.items()}),
            f"{self.contrast('A', 'B')}   (reading the true held-out labels)",
            f"{self.contrast('A', 'C')}   (against ranking on training rows only)",
        ]
        if self.recovery:
            lines.append(_by_condition("recovery", self.recovery))
        if self.sham_variance is not None:
            split, sham = self.split_variance, self.sham_variance
            lines.append(f"variance of A−B: {split:.2g} between splits, {sham:.2g} between shams")
        return encodable("\n  ".join([*lines, *(f"note: {note}" for note in self.notes)]))


def _by_condition(title: str, figures: Mapping[str, float]) -> str:
    return "   ".join([title, *(f"{name} {value:.3f}" for name, value in figures.items())])


def essentials(record: Json) -> Json:
    """The part of a replicate's record that a summary needs."""
    return {key: value for key, value in record.items() if key not in ("labels", "folds")}


def summarise(records: Sequence[Json]) -> StudyResult:
    runs = {name: np.array([record["scores"][name] for record in records]) for name in CONDITIONS}
    scores = {name: by_run.mean(axis=1) for name, by_run in runs.items()}
    for values in scores.values():
        values.flags.writeable = False

    split_variance = sham_variance = None
    if len(records) > 1:
        split_variance, sham_variance = variance_components(scores["A"] - scores["B"], runs["B"])

    notes = []
    if lowered := [record["seed"] for record in records if record["target_lowered"]]:
        notes.append(
            "the default target was beyond capacity, and was lowered to what every condition "
            f"could reach, in replicates {first_few(lowered)}"
        )
    if any(record["environment"] != records[0]["environment"] for record in records):
        notes.append("the replicates ran with different library versions or processors")
    return StudyResult(
        replicates=tuple(record["seed"] for record in records),
        scores=scores,
        recovery={
            name: fmean(record["recovery"][name] for record in records)
            for name in CONDITIONS
            if name in records[0]["recovery"]
        },
        split_variance=split_variance,
        sham_variance=sham_variance,
        notes=tuple(notes),
    )
