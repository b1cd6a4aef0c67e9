"""What the label audit returns, and how it reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from ..core.results import Figure
from ..core.settings import Tolerance
from .findings import RerunResult


@dataclass(frozen=True, kw_only=True)
class LabelLeakageResult(RerunResult):
    """A is the score with the true labels; B, with the held-out ones shuffled in their fold."""

    kind: ClassVar[str] = "label_leakage"

    delta: float | None = None
    interval: tuple[float, float] | None = None
    score_real: float | None = None
    score_sham: float | None = None
    split_variance: float | None = None
    sham_variance: float | None = None
    n_repeats: int = 1
    scoring: str
    tolerance: Tolerance
    n_fits: int

    @property
    def figure(self) -> Figure | None:
        return None if self.delta is None else Figure("A−B", self.delta, self.interval)

    def details(self) -> Iterator[str]:
        if self.score_real is not None and (self.delta or self.verdict != "pass"):
            interval = "" if not self.interval else " [{:.3f}, {:.3f}]".format(*self.interval)
            yield (
                f"{self.scoring}  A (true labels) {self.score_real:.3f}   "
                f"B (sham labels) {self.score_sham:.3f}   A−B {self.delta:+.3f}{interval}"
            )
            yield "The sham only shuffles the held-out labels, so A−B is what reading them adds."
        yield from super().details()
