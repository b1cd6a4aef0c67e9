# What editors and type checkers see of helpers.py, where each method is imported on first use.
from collections.abc import Callable

import pytest_leakaudit as api

from .. import properties, study

class LeakAudit:
    def __init__(self, current_results: Callable[[], list[api.AuditResult]]) -> None: ...
    @property
    def results(self) -> list[api.AuditResult]: ...

    assert_calibrated = staticmethod(api.assert_calibrated)
    assert_chance_under_null = staticmethod(api.assert_chance_under_null)
    assert_disjoint = staticmethod(api.assert_disjoint)
    assert_no_label_leakage = staticmethod(api.assert_no_label_leakage)
    assert_no_leakage = staticmethod(api.assert_no_leakage)
    assert_no_lookahead = staticmethod(api.assert_no_lookahead)
    assert_no_preprocessing_leakage = staticmethod(api.assert_no_preprocessing_leakage)
    assert_no_target_proxy = staticmethod(api.assert_no_target_proxy)
    assert_recalibration_not_worse = staticmethod(api.assert_recalibration_not_worse)
    assert_sparsity_matched = staticmethod(api.assert_sparsity_matched)
    audit_calibrated = staticmethod(api.audit_calibrated)
    audit_chance_under_null = staticmethod(api.audit_chance_under_null)
    audit_disjoint = staticmethod(api.audit_disjoint)
    audit_no_label_leakage = staticmethod(api.audit_no_label_leakage)
    audit_no_leakage = staticmethod(api.audit_no_leakage)
    audit_no_lookahead = staticmethod(api.audit_no_lookahead)
    audit_no_preprocessing_leakage = staticmethod(api.audit_no_preprocessing_leakage)
    audit_no_target_proxy = staticmethod(api.audit_no_target_proxy)
    audit_recalibration_not_worse = staticmethod(api.audit_recalibration_not_worse)
    audit_sparsity_matched = staticmethod(api.audit_sparsity_matched)
    compare_calibrators = staticmethod(api.compare_calibrators)
    sparsify = staticmethod(api.sparsify)
    sparsity_grid = staticmethod(api.sparsity_grid)
    top_features = staticmethod(api.top_features)
    calibrator_checks = staticmethod(properties.calibrator_checks)
    check_calibrator = staticmethod(properties.check_calibrator)
    check_sparsifier = staticmethod(properties.check_sparsifier)
    parametrize_calibrator_checks = staticmethod(properties.parametrize_calibrator_checks)
    parametrize_sparsifier_checks = staticmethod(properties.parametrize_sparsifier_checks)
    sparsifier_checks = staticmethod(properties.sparsifier_checks)
    holm = staticmethod(study.holm)
    permuted_labels = staticmethod(study.permuted_labels)
    run_study = staticmethod(study.run_study)
    synthetic = staticmethod(study.synthetic)
    verify_study = staticmethod(study.verify_study)
