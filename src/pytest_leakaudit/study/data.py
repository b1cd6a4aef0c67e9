"""Where each replicate's data comes from: a cohort, its permuted labels, or the generator."""

import hashlib
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..core.labels import read_labelled
from ..core.tables import Array, Rows, Table, take_rows
from ..datasets import check_design, planted_dataset
from ..sparsity.cells import Cells, read_abundances
from ..sparsity.sparsifier import read_compositions


@dataclass(frozen=True, eq=False)
class Cohort:
    """Compositions and their classes. The model gets tables of the type of `template`."""

    cells: Cells
    classes: Array
    codes: Rows
    template: Table
    sha256: str
    permuted: bool
    n_signal = 0

    def __repr__(self) -> str:
        return f"Cohort(permuted={self.permuted})"

    @property
    def smallest_class(self) -> int:
        return int(np.bincount(self.codes).min())

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "permuted_labels" if self.permuted else "real_labels",
            "n_samples": len(self.codes),
            "n_features": self.cells.shape[1],
            "sparse": sparse.issparse(self.template),
            "sha256": self.sha256,
        }

    def draw(self, rng: np.random.Generator) -> "Cohort":
        """One replicate's truth."""
        return replace(self, codes=rng.permutation(self.codes)) if self.permuted else self


@dataclass(frozen=True)
class Synthetic:
    n_samples: int
    n_features: int
    n_signal: int
    effect: float

    @property
    def smallest_class(self) -> int:
        return self.n_samples // 2

    def describe(self) -> dict[str, Any]:
        return {"kind": "synthetic", **asdict(self)}

    def draw(self, rng: np.random.Generator) -> Cohort:
        return _read_cohort(*planted_dataset(**asdict(self), rng=rng))


def permuted_labels(X: Table, y: Any) -> Cohort:
    """A null from a real matrix: each replicate permutes all labels, and takes them as true.

    Parameters
    ----------
    X : table
        Abundances, with a row for each sample.
    y : array-like or str
        The classes, or the name of their column in `X`.

    Returns
    -------
    Cohort
        The `data` of `run_study`.

    Examples
    --------
    >>> from pytest_leakaudit.datasets import planted_dataset
    >>> from pytest_leakaudit.study import permuted_labels
    >>> permuted_labels(*planted_dataset())
    Cohort(permuted=True)
    """
    return _read_cohort(X, y, permuted=True)


def synthetic(n_samples: int, n_features: int, n_signal: int = 0, effect: float = 0.0) -> Synthetic:
    """New sparse compositions for each replicate, from `datasets.planted_dataset`.

    Parameters
    ----------
    n_samples, n_features : int
    n_signal : int, default 0
        How many features, the first ones, carry the signal.
    effect : float, default 0.0
        The log units that cases have more of them. The default is a null.

    Returns
    -------
    Synthetic
        The `data` of `run_study`.

    Examples
    --------
    >>> from pytest_leakaudit.study import synthetic
    >>> synthetic(96, 381, n_signal=8, effect=1)
    Synthetic(n_samples=96, n_features=381, n_signal=8, effect=1.0)
    """
    check_design(n_samples, n_features, n_signal, effect)
    if effect and not n_signal:
        raise ValueError(f"effect={effect!r} has no feature to act on: pass n_signal too")
    return Synthetic(int(n_samples), int(n_features), int(n_signal), float(effect))


def read_source(data: object) -> Cohort | Synthetic:
    if isinstance(data, Cohort | Synthetic):
        return data
    if isinstance(data, tuple | list) and len(data) == 2:
        return _read_cohort(*data)
    raise TypeError(
        "data must be (X, y), permuted_labels(X, y) or synthetic(n_samples, n_features), "
        f"got {type(data).__name__}"
    )


def _read_cohort(X: Table, y: Any, permuted: bool = False) -> Cohort:
    X, labels = read_labelled(X, y)
    if labels.several:
        raise ValueError(f"y has {len(labels.several)} columns, but the study takes one of classes")
    if labels.task != "classification":
        raise ValueError(
            f"y has {len(labels.classes):,} different values, but the study compares classes: "
            "cut it into classes first"
        )
    if not labels.known.all():
        raise ValueError(
            f"y is missing at row {np.argmin(labels.known)}: drop rows without a label"
        )
    # Hashed as given: rescaling may round differently on another machine.
    given = read_abundances("X", X)
    digest = hashlib.sha256(f"{given.shape} {np.dtype(given.dtype)}".encode())
    for part, dtype in ((given.places, "<i8"), (given.values, "<f8"), (labels.codes, "<i8")):
        digest.update(part.astype(dtype).tobytes())
    template = take_rows(X, np.arange(1))  # without a row, a list of records has no names
    cells = read_compositions(X)
    return Cohort(cells, labels.classes, labels.codes, template, digest.hexdigest(), permuted)
