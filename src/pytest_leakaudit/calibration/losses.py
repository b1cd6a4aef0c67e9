"""What each row loses: Brier score, log loss and the cost of acting on its score."""

from dataclasses import astuple, dataclass

import numpy as np

from ..core.tables import Array, Floats
from .inputs import Cost

# scikit-learn's clip: a certain miss costs 36, not infinity.
EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Losses:
    """Mean losses per case. `cost` is None unless costs were given."""

    brier: float
    log_loss: float
    cost: float | None = None

    @classmethod
    def of(cls, tables: dict[str, Floats], truth: Array) -> "Losses":
        return cls(**{name: float(incurred(table, truth).mean()) for name, table in tables.items()})

    def __str__(self) -> str:
        return " / ".join(f"{loss:.3f}" for loss in astuple(self) if loss is not None)


def loss_tables(
    probabilities: Floats, cost: Cost | None = None, threshold: float | None = None
) -> dict[str, Floats]:
    """By the name of the loss, what each row would lose if it turned out to be of each class."""
    if probabilities.ndim == 2:
        brier = (probabilities**2).sum(1, keepdims=True) - 2 * probabilities + 1
        return {"brier": brier, "log_loss": surprise(probabilities)}
    both = np.column_stack([1 - probabilities, probabilities])
    tables = {"brier": both[:, ::-1] ** 2, "log_loss": surprise(both)}
    if cost is not None:
        tables["cost"] = cost_table(probabilities, cost, threshold)
    return tables


def cost_table(probabilities: Floats, cost: Cost, threshold: float | None = None) -> Floats:
    flagged = probabilities >= (threshold_for(cost) if threshold is None else threshold)
    return np.column_stack([cost[0] * flagged, cost[1] * ~flagged])


def incurred(table: Floats, truth: Array) -> Floats:
    """Each row's entry for its true class."""
    return table[np.arange(len(table)), truth.astype(np.intp)]


def surprise(probability_of_outcome: Floats) -> Floats:
    return np.asarray(-np.log(probability_of_outcome.clip(EPSILON, 1 - EPSILON)))


def threshold_for(cost: Cost) -> float:
    """The score from which acting costs less than not acting."""
    return cost[0] / (cost[0] + cost[1])
