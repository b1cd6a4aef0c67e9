"""Which inputs the user's function asks for, read from its parameter names."""

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

FEATURE_NAMES = frozenset({"X", "X_train", "X_test", "df", "train_df", "test_df"})
FRAME_NAMES = frozenset({"df", "train_df", "test_df"})
LABEL_NAMES = frozenset({"y", "y_train", "y_test"})
HELD_OUT_LABEL_NAMES = ("y", "y_test", "df", "test_df")
HELD_OUT_FEATURE_NAMES = ("X", "X_test", "df", "test_df")
TRAINING_LABEL_NAMES = ("y", "y_train", "df", "train_df")
HELD_OUT_NAMES = {"labels": HELD_OUT_LABEL_NAMES, "features": HELD_OUT_FEATURE_NAMES}
TRAINING_NAMES = {"labels": TRAINING_LABEL_NAMES, "features": ("X", "X_train", "df", "train_df")}
SPLIT_NAMES = ("train", "test", "X_train", "X_test", "y_train", "y_test", "train_df", "test_df")
ALL_NAMES = ("X", "y", "df", "groups", "seed", "tmp_path", *SPLIT_NAMES)

_SIDE_WORDS = (("train", "train tr trn training"), ("test", "test te tst val valid holdout"))
_KIND_WORDS = (
    ("y", "y label labels target targets outcome"),
    ("df", "df frame data full table"),
    ("X", "x features inputs matrix"),
)

AUDIT_THE_CALLER = """\
Audit the code that calls it, with the held-out rows within reach:

    def evaluate(X, y, train, test):
        fitted = clone(estimator).fit(X[train], y[train])   # as your evaluation does it
        return fitted.predict(X[test])"""


@dataclass(frozen=True)
class Subject:
    """`inputs` maps each parameter that we fill to the name of the input that it gets."""

    function: Callable[..., Any]
    name: str
    inputs: dict[str, str]

    def asks_for(self, names: Collection[str]) -> bool:
        return bool(self.parameters_for(names))

    def parameters_for(self, names: Collection[str]) -> list[str]:
        return [parameter for parameter, name in self.inputs.items() if name in names]


def read_subject(
    fn: Any,
    offered: Sequence[str] = ALL_NAMES,
    *,
    absent: Collection[str] = (),
    leading: Sequence[str] = (),
) -> Subject:
    """Check that `fn` can be called with the `offered` inputs.

    The user gave nothing for the inputs in `absent`. Those in `leading` go to the first
    parameters, whatever these are called.
    """
    name = _name_of(fn)
    if hasattr(fn, "fit") and (isinstance(fn, type) or not callable(fn)):
        raise TypeError(
            f"fn is a bare estimator, {name}, which sees only what it is given and so cannot "
            f"leak. {AUDIT_THE_CALLER}"
        )
    if not callable(fn):
        raise TypeError(f"fn must be a function, got {type(fn).__name__}. It comes before X and y")
    if hasattr(getattr(fn, "__self__", None), "fit"):
        fn = getattr(copy.deepcopy(fn.__self__), fn.__name__)  # calls would refit the user's own

    inputs: dict[str, str] = {}
    parameters = list(inspect.signature(fn).parameters.values())
    for position, parameter in enumerate(parameters):
        key, required = parameter.name, parameter.default is parameter.empty
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if key not in offered and position < len(leading) and required:
            inputs[key] = leading[position]
        elif key in offered and key not in absent:
            if not _is_own_setting(fn, parameter):
                inputs[key] = key
        elif required and key in offered:
            argument = "y" if key in LABEL_NAMES else key
            raise TypeError(f"`{name}` asks for `{key}`: pass {argument}=... to the audit")
        elif required:
            raise TypeError(_unknown_parameter(name, key, parameters, offered))
    positional = [p.name for p in parameters if p.kind is p.POSITIONAL_ONLY and p.name in inputs]
    return Subject(_by_keyword(fn, positional) if positional else fn, name, inputs)


def check_reaches(subject: Subject, what: str, names: Sequence[str]) -> None:
    if not subject.asks_for(names):
        raise TypeError(
            f"`{subject.name}` asks for no held-out {what} ({', '.join(names)}), so it cannot "
            f"leak one. To guard it against later edits, keep `{names[1]}` as a parameter. "
            f"{AUDIT_THE_CALLER}"
        )


def _name_of(fn: Any) -> str:
    while isinstance(fn, functools.partial):
        fn = fn.func
    return str(getattr(fn, "__name__", type(fn).__name__))


def _is_own_setting(fn: Any, parameter: inspect.Parameter) -> bool:
    """A flag such as `train=True`, or a seed that the user has bound."""
    bound_seed = parameter.name == "seed" and "seed" in getattr(fn, "keywords", ())
    return bound_seed or isinstance(parameter.default, bool)


def _by_keyword(fn: Callable[..., Any], positional: list[str]) -> Callable[..., Any]:
    @functools.wraps(fn)
    def call(**arguments: Any) -> Any:
        return fn(*[arguments.pop(name) for name in positional], **arguments)

    return call


def _unknown_parameter(
    name: str, unknown: str, parameters: list[inspect.Parameter], offered: Sequence[str]
) -> str:
    required = [p.name for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    guesses = {key: key if key in offered else _guess(key, offered) for key in required}
    inputs = ", ".join(dict.fromkeys(filter(None, guesses.values()))) or "X, y"
    arguments = ", ".join(f"{key}={guess or '...'}" for key, guess in guesses.items())
    return (
        f"`{name}` requires `{unknown}`, which is not an input that the audit provides. "
        f"Inputs are asked for by name: {', '.join(offered)}. "
        "Rename it, give it a default, or wrap the function, for example:\n\n"
        f"    def audited({inputs}):\n"
        f"        return {name if name.isidentifier() else 'fn'}({arguments})"
    )


def _guess(parameter: str, offered: Sequence[str]) -> str | None:
    """The input that a parameter's name suggests, as `y_te` suggests `y_test`."""
    words = set(parameter.lower().split("_"))
    side, kind = (
        next((meaning for meaning, spellings in table if words & set(spellings.split())), None)
        for table in (_SIDE_WORDS, _KIND_WORDS)
    )
    parts = (side, kind) if kind == "df" else (kind, side)
    guess = "_".join(filter(None, parts))
    return guess if guess in offered else None
