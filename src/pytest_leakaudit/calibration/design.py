"""What is known of a sample as a whole: its allowance, and how its rows were drawn."""

from dataclasses import dataclass, replace

import numpy as np

from .cases import Cases
from .clustering import correlation_bound, effective_rows
from .inputs import Floats
from .sampling import LabelPart, estimate_label_part


def allowance(scores: Floats, tolerance: float, prevalence: float) -> Floats:
    """How far the true rate may lie from each score."""
    return 4 * tolerance * np.maximum(scores * (1 - scores), prevalence * (1 - prevalence))


@dataclass(frozen=True)
class Design:
    tolerance: float
    prevalence: float
    # Chance moves the prevalence, and so the allowance, along with the errors under test.
    # The gate therefore takes the plausible prevalence that allows the most.
    lenient_prevalence: float
    label_part: LabelPart
    correlation: float

    @classmethod
    def of(cls, cases: Cases, tolerance: float) -> "Design":
        label_part = estimate_label_part(cases)
        correlation = correlation_bound(cases, label_part)
        prevalence = cases.mean(cases.outcomes)
        rarer, n = min(prevalence, 1 - prevalence), effective_rows(cases, correlation)
        lenient = min(rarer + 2 * (np.sqrt(rarer * (1 - rarer) / n) + 1 / n), 0.5)
        return cls(tolerance, prevalence, lenient, label_part, correlation)

    def for_slice(self, cases: Cases) -> "Design":
        """Each site may have sampled its controls at a rate of its own."""
        return replace(self, label_part=estimate_label_part(cases, self.label_part))
