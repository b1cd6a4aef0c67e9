"""Invariants that correct calibrators and sparsifiers keep, searched with Hypothesis."""

from .engine import Check
from .suites import (
    calibrator_checks,
    check_calibrator,
    check_sparsifier,
    parametrize_calibrator_checks,
    parametrize_sparsifier_checks,
    sparsifier_checks,
)

__all__ = [
    "Check",
    "calibrator_checks",
    "check_calibrator",
    "check_sparsifier",
    "parametrize_calibrator_checks",
    "parametrize_sparsifier_checks",
    "sparsifier_checks",
]
