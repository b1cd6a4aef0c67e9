"""What the audit of a script finds, and the words for it."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ....core.text import first_few
from ...gain.scoring import Scoring
from ...locate import Location
from ...runners.script.evaluations import Scored
from ...runners.script.session import ScriptSession

Check = Literal["label", "preprocessing", "overlap"]


@dataclass(frozen=True)
class ScriptFinding:
    """A proven leak.

    Attributes
    ----------
    kind : {"label", "preprocessing", "overlap"}
        Held-out labels reach the model, held-out features shape other rows, or the model is
        scored on rows that it was trained on.
    location : Location
        The line where it enters; if that is in doubt, the call that it reaches.
    reason : str
        What was seen.
    advice : str
        What to change.
    scoring : str or None
        The score in which a label leak is sized.
    delta, interval : float and (float, float), or None
        A−B with its 95% interval, for a label leak.
    score_real, score_sham : float or None
        A and B.
    """

    kind: Check
    location: Location
    reason: str
    advice: str
    scoring: str | None = None
    delta: float | None = None
    interval: tuple[float, float] | None = None
    score_real: float | None = None
    score_sham: float | None = None


@dataclass(frozen=True)
class Doubt:
    """Why an evaluation could not be judged, and what the user can do."""

    reason: str
    advice: str


@dataclass
class ScriptAudit:
    """A recorded script, what the user asked of it, and what has been found so far."""

    session: ScriptSession
    checks: tuple[Check, ...]
    groups: Sequence[Hashable]  # one name, or none
    scoring: Scoring
    budget: float | None
    n_jobs: int

    def __post_init__(self) -> None:
        self.findings: list[ScriptFinding] = []
        self.doubts: list[Doubt] = []
        self.notes: list[str] = []
        self.judged: list[Scored] = []
        self.leaking: list[Scored] = []  # those of them that a leak reaches

    @property
    def has_failed(self) -> bool:
        deltas = (finding.delta for finding in self.findings)
        return any(self.budget is None or delta is None or delta > self.budget for delta in deltas)


def untraced(one: Scored) -> Doubt:
    reason = f"the rows scored at {place(one.location)} could not be traced to loaded rows"
    return Doubt(reason, "If the script makes these rows itself, name that function in loaders=.")


def listed(names: Sequence[Hashable]) -> str:
    return first_few([repr(name) if isinstance(name, str) else name for name in names])


def place(location: Location) -> str:
    cell = "" if location.cell is None else f" cell {location.cell}"
    return f"{Path(location.path).name}{cell}:{location.line}"


SPLIT_FIRST = "Split first, then fit these steps on the training rows only."

# By the first of these that a probe changed: the kind of call, and the role of the value.
_LABEL_WORDS = {
    ("split", "seed"): (
        "held-out labels choose the split",
        "Fix the seed of the split in advance.",
    ),
    ("fit", "X"): ("held-out labels shape the training rows", SPLIT_FIRST),
    ("fit", "y"): ("held-out labels shape the training labels", SPLIT_FIRST),
    ("fit", "weights"): ("held-out labels shape the weights of the training rows", SPLIT_FIRST),
    ("predict", "X"): (
        "held-out labels shape the features that are scored",
        "Make the features of held-out rows without their labels, as they will be made in use.",
    ),
    ("fit", "settings"): (
        "held-out labels choose the model's settings",
        "Choose settings on validation rows that are cut from the training rows.",
    ),
    ("fit", "response"): (
        "held-out labels steer the fit",
        "Stop early on validation rows that are cut from the training rows.",
    ),
    ("predict", "model"): (
        "held-out labels choose the model that is scored",
        "Choose on validation rows, and score the test rows once.",
    ),
}
_ANY_PREDICTION = (
    "held-out labels change the predictions",
    "Choose thresholds, epochs and blends on validation rows, and score the test rows once.",
)
_EACH_ROW = "Fit these steps on the training rows, and apply them unchanged to each held-out row."


def words_for(kind: Check, reached: Collection[tuple[str, str]]) -> tuple[str, str]:
    """The reason and the advice, from the kinds of call and the roles that a probe reached."""
    if kind == "label":
        return next((w for slot, w in _LABEL_WORDS.items() if slot in reached), _ANY_PREDICTION)
    if any(call == "fit" for call, _ in reached):
        return "held-out features shape the training rows", SPLIT_FIRST
    if ("predict", "X") in reached:
        return "held-out rows shape each other's features", _EACH_ROW
    return "held-out features shape the predictions for other rows", SPLIT_FIRST
