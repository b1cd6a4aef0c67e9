"""The object behind the `leakaudit` fixture."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

import pytest_leakaudit as api

from ..core.results import AuditResult

if TYPE_CHECKING:
    from .. import properties, study

_SUBMODULE_OF = {
    "check_calibrator": "properties",
    "check_sparsifier": "properties",
    "holm": "study",
    "run_study": "study",
    "verify_study": "study",
}


class LeakAudit:
    """Every helper of `pytest_leakaudit` as a method, and the running test's results."""

    def __init__(self, current_results: Callable[[], list[AuditResult]]) -> None:
        self._current_results = current_results

    @property
    def results(self) -> list[AuditResult]:
        """The audits that this test has run so far, through the fixture or not."""
        return self._current_results()

    # Editors read the first branch. At run time a helper is imported when it is first used.
    if TYPE_CHECKING:
        assert_calibrated = staticmethod(api.assert_calibrated)
        assert_chance_under_null = staticmethod(api.assert_chance_under_null)
        assert_disjoint = staticmethod(api.assert_disjoint)
        assert_no_label_leakage = staticmethod(api.assert_no_label_leakage)
        assert_no_lookahead = staticmethod(api.assert_no_lookahead)
        assert_no_preprocessing_leakage = staticmethod(api.assert_no_preprocessing_leakage)
        assert_no_target_proxy = staticmethod(api.assert_no_target_proxy)
        assert_recalibration_not_worse = staticmethod(api.assert_recalibration_not_worse)
        assert_sparsity_matched = staticmethod(api.assert_sparsity_matched)
        audit_calibrated = staticmethod(api.audit_calibrated)
        audit_chance_under_null = staticmethod(api.audit_chance_under_null)
        audit_disjoint = staticmethod(api.audit_disjoint)
        audit_no_label_leakage = staticmethod(api.audit_no_label_leakage)
        audit_no_lookahead = staticmethod(api.audit_no_lookahead)
        audit_no_preprocessing_leakage = staticmethod(api.audit_no_preprocessing_leakage)
        audit_no_target_proxy = staticmethod(api.audit_no_target_proxy)
        audit_recalibration_not_worse = staticmethod(api.audit_recalibration_not_worse)
        audit_sparsity_matched = staticmethod(api.audit_sparsity_matched)
        check_calibrator = staticmethod(properties.check_calibrator)
        check_sparsifier = staticmethod(properties.check_sparsifier)
        compare_calibrators = staticmethod(api.compare_calibrators)
        holm = staticmethod(study.holm)
        run_study = staticmethod(study.run_study)
        sparsify = staticmethod(api.sparsify)
        sparsity_grid = staticmethod(api.sparsity_grid)
        top_features = staticmethod(api.top_features)
        verify_study = staticmethod(study.verify_study)
    else:

        def __getattr__(self, name: str) -> object:
            if name in _SUBMODULE_OF:
                return getattr(import_module(f"{api.__name__}.{_SUBMODULE_OF[name]}"), name)
            if name in api.__all__:
                return getattr(api, name)
            raise AttributeError(f"the leakaudit fixture has no {name!r}", name=name, obj=self)

        def __dir__(self) -> list[str]:
            return ["results", *_SUBMODULE_OF, *(name for name in api.__all__ if name.islower())]
