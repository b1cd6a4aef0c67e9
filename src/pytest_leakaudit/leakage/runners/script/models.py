"""What a model was set up with, and how a recorded fit is put in place of a new one."""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Number
from pathlib import PurePath
from typing import Any

import numpy as np

from ....core.hashing import hash_rows
from ....core.tables import Table, as_table, column_names, is_frame, is_table

# Kept on the model itself, so that it survives being saved and loaded.
_FITS, _IS_RECORDED = "_leakaudit_fits", "_leakaudit_is_recorded"
# Pipelines within searches within ensembles go no deeper.
_DEPTH = 12
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
# The digest of what is no table.
NOTHING = "nothing"


def digest(table: Table) -> str:
    if table is None:
        return NOTHING
    layout = column_names(table) if is_frame(table) else np.shape(table)[1:]
    return hashlib.sha1(repr(layout).encode() + hash_rows(table).tobytes()).hexdigest()


class Setup:
    """Describes settings and arguments in words that are the same whenever the values are."""

    def __init__(self, is_users: Callable[[str], bool]) -> None:
        self._is_users = is_users
        self.is_self_contained = True  # the description is all that a fit depends on
        self._generators: list[Any] = [np.random]
        self.earlier_fits: list[str] = []  # of parts that are taken as they are

    @property
    def random_states(self) -> list[Any]:
        """Where the random streams stand. Work that is spared must leave them as it would have."""
        return [g.get_state() if hasattr(g, "get_state") else g.state for g in self._generators]

    @random_states.setter
    def random_states(self, states: list[Any]) -> None:
        for generator, state in zip(self._generators, states, strict=False):
            if hasattr(generator, "set_state"):
                generator.set_state(state)
            else:
                generator.state = state

    def settings(self, model: Any) -> dict[str, str]:
        self._note_code(type(model))
        if not hasattr(model, "get_params"):
            self.is_self_contained = False
            return {"class": type(model).__name__}
        settings = _settings_of(model)
        described = {name: self.describe(value) for name, value in settings.items()}
        self._note_earlier_fits(model, settings)
        return {"class": type(model).__name__, **described}

    def describe(self, value: Any, depth: int = _DEPTH) -> str:
        if isinstance(value, str | bytes | Number | np.generic | PurePath | slice | range | None):
            return repr(value)
        if isinstance(value, np.random.RandomState | np.random.Generator):
            self._generators.append(getattr(value, "bit_generator", value))
            return "a generator"
        if inspect.isclass(value) or inspect.isroutine(value):
            self._note_code(value)
            return str(getattr(value, "__qualname__", ""))
        if depth > 0:
            if isinstance(value, Mapping):
                value = list(value.items())
            if isinstance(value, set | frozenset):
                value = sorted(value, key=repr)
            if isinstance(value, list | tuple):
                return f"[{', '.join(self.describe(item, depth - 1) for item in value)}]"
            if is_table(value) or hasattr(value, "__array__"):
                return digest(as_table(value))
            self._note_code(type(value))
            if hasattr(value, "get_params"):
                self._note_earlier_fits(value, settings := _settings_of(value))
                return type(value).__name__ + self.describe(settings, depth - 1)
            if type(value).__module__.startswith("scipy.stats") and hasattr(value, "kwds"):
                return str(value.dist.name) + self.describe([value.args, value.kwds], depth - 1)
            if getattr(value, "__dict__", None):
                held = [vars(value), getattr(value, "args", ()), getattr(value, "keywords", ())]
                return type(value).__name__ + self.describe(held, depth - 1)
        self.is_self_contained &= isinstance(value, np.dtype | np.ufunc)
        return _ADDRESS.sub("", repr(value))[:200]

    def _note_code(self, code: Any) -> None:
        """The user's own code may read anything, so it always runs."""
        module = sys.modules.get(getattr(code, "__module__", None) or "builtins")
        file = getattr(module, "__file__", None)
        if module is None or module.__name__ == "__main__" or (file and self._is_users(file)):
            self.is_self_contained = False

    def _note_earlier_fits(self, model: Any, settings: Mapping[str, Any]) -> None:
        """These are scikit-learn's ways to say that a fit builds on an earlier one."""
        cv = settings.get("cv")
        frozen = type(model).__name__ == "FrozenEstimator" or settings.get("prefit") is True
        if frozen or (isinstance(cv, str) and cv == "prefit"):
            self.is_self_contained = False
            self.earlier_fits += [key for part in settings.values() for key in fits_of(part)]
        elif settings.get("warm_start") is True and fits_of(model):
            self.is_self_contained = False


def _settings_of(model: Any) -> dict[str, Any]:
    with suppress(Exception):  # the user's own `get_params` may take no `deep`, or be broken
        return dict(model.get_params(deep=False))
    return {}


def is_model(value: Any) -> bool:
    return hasattr(type(value), "fit") and hasattr(value, "predict")


def fits_of(model: Any) -> tuple[str, ...]:
    """The keys of the fits that shaped a model. A pipeline may be made from fitted steps."""
    own = getattr(model, "__dict__", {}).get(_FITS, ())
    return own or next(map(fits_of, _last_step(model)), ())


def is_as_recorded(model: Any) -> bool:
    return bool(getattr(model, "__dict__", {}).get(_IS_RECORDED))


def mark_fitted(model: Any, fits: tuple[str, ...], is_recorded: bool = False) -> None:
    """A search's `best_estimator_` and a pipeline's last step are shaped by the same fit."""
    attributes = getattr(model, "__dict__", {})
    attributes.update({_FITS: fits, _IS_RECORDED: is_recorded})
    fitted = [value for name, value in attributes.items() if name.endswith("_")]
    for part in filter(is_model, [*_last_step(model), *fitted]):
        mark_fitted(part, fits, is_recorded)


def _last_step(model: Any) -> list[Any]:
    steps = getattr(model, "__dict__", {}).get("steps")
    last = steps[-1] if isinstance(steps, list) and steps else None
    return list(last[-1:]) if isinstance(last, tuple | list) else []


def restore(model: Any, recorded: Any) -> None:
    """Also into the steps that the script holds by name, which a real fit would have changed."""
    own, theirs = model.get_params(deep=True), recorded.get_params(deep=True)
    for name, part in own.items():
        if hasattr(part, "get_params") and type(theirs.get(name)) is type(part):
            vars(part).update(vars(theirs[name]))
    vars(model).update(vars(recorded))
