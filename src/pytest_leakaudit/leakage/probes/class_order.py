"""Probes for code that numbers the classes in the order in which they first appear."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...core.labels import Labels
from ...core.tables import Rows
from ..trials import Probe, Trial

# Each is a call; code that tells classes apart shows it long before.
_MOST_RENAMINGS = 10


def _first_appearances(trial: Trial, labels: Labels) -> tuple[Rows, Rows]:
    """The classes in the order in which a trial shows them, and the first row of each."""
    classes, first = np.unique(
        labels.codes[trial.label_source(len(labels.codes))], return_index=True
    )
    return classes[np.argsort(first)], np.sort(first)


def reorders_classes(probe: Probe, labels: Labels) -> bool:
    if labels.task != "classification" or labels.several:
        return False
    before, after = (_first_appearances(trial, labels)[0] for trial in (probe.real, probe.trial))
    return not np.array_equal(before, after)


def renamed_classes(real: Trial, labels: Labels) -> Iterator[Probe]:
    """The labels of `real`, with each class under the name of each other class in turn."""
    rows = np.flatnonzero(labels.known)
    row_with = rows[np.unique(labels.codes[rows], return_index=True)[1]]
    shown = labels.codes[real.label_source(len(labels.codes))[rows]]
    for step in range(1, min(len(row_with), _MOST_RENAMINGS)):
        relabel = rows, np.roll(row_with, step)[shown]
        yield Probe(real, Trial("renamed classes", real.fold, relabel))


def keeping_class_order(probe: Probe, labels: Labels) -> Probe:
    """The probe, but for the few rows that would change where a class first appears."""
    rows = np.arange(len(labels.codes))
    real, changed = (trial.label_source(len(rows)) for trial in (probe.real, probe.trial))
    classes, first_rows = _first_appearances(probe.real, labels)
    first_row_of = np.full(len(labels.classes) + 1, len(rows))  # the last is for a missing label
    first_row_of[classes] = first_rows
    spared = rows < first_row_of[labels.codes[changed]]
    spared[first_rows] = True
    relabel = rows, np.where(spared, real, changed)
    return replace(probe, trial=replace(probe.trial, relabel=relabel, may_raise=True))
