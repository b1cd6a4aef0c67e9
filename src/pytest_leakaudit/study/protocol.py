"""Everything that decides a replicate's values, apart from its seed."""

import platform
import sys
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.base import clone

from ..core.settings import read_share, whole_number
from ..sparsity.ranking import read_k
from .data import Cohort, read_source
from .models import describe

Json = dict[str, Any]

CONDITIONS = ("A", "B", "C", "D", "E")
# For one real dataset, several shams let their variance be told from that of the split.
_SHAMS_FOR_REAL_LABELS = 5


class StudyProtocol:
    """The checked arguments of `run_study`."""

    def __init__(
        self, data: object, model: Any, k: int, target: float | None, cv: int, n_shams: int | None
    ) -> None:
        self.source = source = read_source(data)
        check_model(model)
        self.model = clone(model)
        self.k = read_k(k, source.describe()["n_features"], minimum=1)
        self.cv = whole_number("cv", cv, minimum=2)
        if cv > source.smallest_class:
            raise ValueError(
                f"cv={cv} needs {cv} rows of each class, but one has {source.smallest_class}: "
                "use fewer folds"
            )
        if n_shams is None:
            real = isinstance(source, Cohort) and not source.permuted
            n_shams = _SHAMS_FOR_REAL_LABELS if real else 1
        self.target = None if target is None else read_share("target", target, closed=True)
        self.n_shams = whole_number("n_shams", n_shams, minimum=1)

    def describe(self) -> Json:
        return {
            "data": self.source.describe(),
            "model": describe(self.model),
            "k": self.k,
            "target": self.target,
            "cv": self.cv,
            "n_shams": self.n_shams,
        }


def runs_in(folds: Iterable[Json], conditions: Iterable[str] = CONDITIONS) -> list[Json]:
    """The runs of stored folds: one for each sham in B, and one in each other condition."""
    return [run for fold in folds for name in conditions for run in fold["conditions"][name]]


def check_model(model: Any) -> None:
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
        raise TypeError(
            f"model must be a classifier such as RandomForestClassifier(), got {model!r:.80}"
        )
    if not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
        raise TypeError(
            f"model must have predict_proba or decision_function, for ROC-AUC, got {model!r:.80}"
        )


def environment(model: Any) -> dict[str, str]:
    """What else can move the last bits: library versions, and the processor's vector units."""
    parts = [model, *model.get_params().values()]
    packages = {kind.__module__.partition(".")[0] for part in parts for kind in type(part).__mro__}
    libraries = {"numpy", "scipy", "sklearn", *packages}
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in libraries}
    features = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found", [])
    return {
        "python": platform.python_version(),
        "processor": " ".join([platform.system(), platform.machine(), *features]),
        **{name: str(found) for name, found in sorted(versions.items()) if found},
        "pytest_leakaudit": version("pytest-leakaudit"),
    }
