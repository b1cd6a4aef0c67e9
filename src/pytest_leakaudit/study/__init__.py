"""The paired-sham study of label-informed sparsification: run it, store it, verify it."""

from .data import permuted_labels, synthetic
from .inference import Contrast, holm
from .result import StudyResult
from .runner import run_study
from .verifier import VerificationResult, verify_study

__all__ = [
    "Contrast",
    "StudyResult",
    "VerificationResult",
    "holm",
    "permuted_labels",
    "run_study",
    "synthetic",
    "verify_study",
]
