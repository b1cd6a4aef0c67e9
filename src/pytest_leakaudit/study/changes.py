"""What has changed since a study was stored: its settings, its libraries, or what it computes."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.text import first_few
from .protocol import Json, StudyProtocol, runs_in
from .replicate import run_replicate

# As shares of the predictions' spread. Threads may reorder a sum; with other libraries or another
# processor, solvers stop at other points within their tolerance, usually 1e-4.
_ROUNDING, _SOLVER_TOLERANCE = 1e-10, 1e-3
# A gap over hundreds of predictions varies little, so chance does not triple it.
_NOISE_FACTOR = 3
_NOT_OF_THE_MODEL = {"python", "processor", "pytest_leakaudit"}


def differences(stored: Any, now: Any, where: str = "", shared: bool = False) -> Iterator[str]:
    """The places where two JSON values differ, to the bit; with `shared`, among keys of both."""
    if isinstance(stored, dict) and isinstance(now, dict):
        for key in {**now, **stored}:
            if not shared or (key in stored and key in now):
                inside = f"{where}.{key}".lstrip(".")
                yield from differences(stored.get(key), now.get(key), inside, shared)
    elif isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        for index, pair in enumerate(zip(stored, now, strict=True)):
            yield from differences(pair[0], pair[1], f"{where}[{index}]", shared)
    elif repr(stored) != repr(now):  # max_features=1 is not max_features=1.0
        yield f"{where} is {now!r:.70} (stored: {stored!r:.70})"


def changed_settings(manifest: Json, protocol: Json, environment: Json) -> list[str]:
    """The differences that make another study, whatever a rerun would show.

    An upgrade adds parameters, drops some and renames defaults. Those are left to the rerun.
    """
    versions = {name: environment[name] for name in environment.keys() - _NOT_OF_THE_MODEL}
    upgraded = any(differences(manifest["environment"], versions, shared=True))
    compared = {key: value for key, value in protocol.items() if not (upgraded and key == "model")}
    return list(differences(manifest["protocol"], compared, shared=True))


def rerun(protocol: StudyProtocol, seed: int) -> Json:
    with warnings.catch_warnings(action="ignore"):  # the run that stored it has shown them
        return run_replicate(protocol, seed)


def check_behaviour(protocol: StudyProtocol, stored_protocol: Json, stored: Json) -> str | None:
    """Refuse a protocol that does not repeat a `stored` replicate. Returns a note, if any."""
    again = rerun(protocol, stored["seed"])
    moved = list(differences(stored["environment"], again["environment"]))
    if (gap := _gap(stored, again)) <= (_SOLVER_TOLERANCE if moved else _ROUNDING):
        return None
    if gap <= _NOISE_FACTOR * _gap(again, rerun(protocol, stored["seed"])):
        return "the model's predictions vary from run to run, so a small change to it goes unseen"
    causes = [*differences(stored_protocol["model"], protocol.describe()["model"], "model"), *moved]
    causes = [cause for cause in causes if ".hash is None" not in cause]
    cause = "The settings and libraries are the same, so the model's code or a value that it reads"
    raise ValueError(
        f"the stored study ran another model: replicate {stored['seed']} now gives other "
        f"predictions (ROC-AUC of A {again['scores']['A'][0]:.4f}, stored: "
        f"{stored['scores']['A'][0]:.4f}). "
        + (f"Here {first_few(causes)}. " if causes else f"{cause} has changed. ")
        + "Nothing was changed: use another folder, or the model as it was"
    )


def _gap(first: Json, second: Json) -> float:
    """The root mean square difference of two replicates' predictions, over their spread."""
    a, b = (
        np.concatenate([run["predictions"] for run in runs_in(record["folds"])], axis=None)
        for record in (first, second)
    )
    return float(np.sqrt(np.mean((a - b) ** 2)) / (b.std() or 1)) if len(a) == len(b) else np.inf
