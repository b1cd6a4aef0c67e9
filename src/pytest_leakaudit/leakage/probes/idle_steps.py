"""Alter the data for both runs of a label probe, so that a step which is idle on it has work."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..trials import Data, Probe
from .feature_probes import ChangeRows, Features

# Most code refuses gaps, and each refusal is a call: only code that speaks of them gets any.
_FILLS = r"(fillna|fill_n|[fb]fill|interpolate|[Ii]mput|is_?na|is_?null)"
# One row in this many gets an outlier or loses its label, which leaves the others in the majority.
_ONE_IN = 8
# A model may happen to be flat in one direction, but hardly in three.
_DIRECTIONS = 3


def awakenings(
    probes: list[Probe], data: Data, source: Collection[str], predicts_values: bool
) -> Iterator[list[Probe]]:
    """`probes`, which share a baseline, on each alteration that the code's `source` lines call for.

    Gaps wake a fill by class or a fill of labels. Held-out rows that lie far out wake a clip of the
    predictions to the range of all labels.
    """
    fold, fills = probes[0].trial.fold, filling_lines(source)
    assert fold is not None
    if fills or predicts_values:
        features, steps = Features(data.X), []
        positions = np.arange(len(features.names))
        free = ~np.isin(positions, list(data.label_copies))
        for turn in range(_DIRECTIONS if predicts_values else 0):
            some = free & features.profile.fractional & (positions % _DIRECTIONS >= turn)
            steps.append(ChangeRows("above", fold.test[turn::_ONE_IN], chosen=some))
        if fills:
            named = free & [
                isinstance(name, str) and _names(fills, name) for name in features.names
            ]
            gappy = named if named.any() else free
            steps += [ChangeRows("scattered", rows, (), gappy) for rows in (fold.train, fold.test)]
        name = "some values are missing" if fills else "some rows lie far out"
        yield _altered(probes, name, edit=features.edit(steps))
    if fills_labels(source, data):
        rows = np.sort(fold.train if len(fold.train) else fold.test)[1::_ONE_IN]
        yield _altered(probes, "some labels are missing", unlabelled=rows)


def filling_lines(source: Collection[str]) -> str:
    return " ".join(line for line in source if re.search(_FILLS, line))


def fills_labels(source: Collection[str], data: Data) -> bool:
    """Whether the code's `source` lines fill missing labels, and the data could lack some."""
    labels = "|".join(re.escape(str(name)) for name in ("y", "y_train", *data.label_names))
    return data.can_lack_labels and bool(re.search(rf"\b({labels})\W*\.{_FILLS}", " ".join(source)))


def _names(source: str, column: str) -> bool:
    return column in source and bool(re.search(rf"""[.'"]{re.escape(column)}(?!\w)""", source))


def _altered(probes: list[Probe], name: str, **change: Any) -> list[Probe]:
    real = replace(probes[0].real, name=name, may_raise=True, **change)
    return [Probe(real, replace(probe.trial, **change)) for probe in probes]
