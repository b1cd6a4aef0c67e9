"""Put an ML evaluation under test.

Names are resolved on first use, so that loading the plugin imports no numerical library.
PYTEST_DONT_REWRITE: there are no asserts to explain, and the package may be imported before pytest.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .calibration.audit import CalibrationResult as CalibrationResult
    from .calibration.audit import assert_calibrated as assert_calibrated
    from .calibration.audit import audit_calibrated as audit_calibrated
    from .calibration.calibrators import IsotonicCalibrator as IsotonicCalibrator
    from .calibration.calibrators import SigmoidCalibrator as SigmoidCalibrator
    from .calibration.comparison import compare_calibrators as compare_calibrators
    from .calibration.recalibration import RecalibrationResult as RecalibrationResult
    from .calibration.recalibration import (
        assert_recalibration_not_worse as assert_recalibration_not_worse,
    )
    from .calibration.recalibration import (
        audit_recalibration_not_worse as audit_recalibration_not_worse,
    )
    from .core.results import AuditFailure as AuditFailure
    from .core.results import AuditResult as AuditResult
    from .leakage.chance import ChanceResult as ChanceResult
    from .leakage.chance import assert_chance_under_null as assert_chance_under_null
    from .leakage.chance import audit_chance_under_null as audit_chance_under_null
    from .leakage.disjoint import DisjointResult as DisjointResult
    from .leakage.disjoint import assert_disjoint as assert_disjoint
    from .leakage.disjoint import audit_disjoint as audit_disjoint
    from .leakage.label import LabelLeakageResult as LabelLeakageResult
    from .leakage.label import assert_no_label_leakage as assert_no_label_leakage
    from .leakage.label import audit_no_label_leakage as audit_no_label_leakage
    from .leakage.lookahead import LookaheadResult as LookaheadResult
    from .leakage.lookahead import assert_no_lookahead as assert_no_lookahead
    from .leakage.lookahead import audit_no_lookahead as audit_no_lookahead
    from .leakage.preprocessing import PreprocessingResult as PreprocessingResult
    from .leakage.preprocessing import (
        assert_no_preprocessing_leakage as assert_no_preprocessing_leakage,
    )
    from .leakage.preprocessing import (
        audit_no_preprocessing_leakage as audit_no_preprocessing_leakage,
    )
    from .leakage.proxy import ProxyResult as ProxyResult
    from .leakage.proxy import assert_no_target_proxy as assert_no_target_proxy
    from .leakage.proxy import audit_no_target_proxy as audit_no_target_proxy
    from .plugin.helpers import LeakAudit as LeakAudit
    from .sparsity.audit import SparsityResult as SparsityResult
    from .sparsity.audit import assert_sparsity_matched as assert_sparsity_matched
    from .sparsity.audit import audit_sparsity_matched as audit_sparsity_matched
    from .sparsity.ranking import top_features as top_features
    from .sparsity.sparsifier import sparsify as sparsify
    from .sparsity.sparsifier import sparsity_grid as sparsity_grid

_NAMES_BY_MODULE = {
    "calibration.audit": ("CalibrationResult", "assert_calibrated", "audit_calibrated"),
    "calibration.calibrators": ("IsotonicCalibrator", "SigmoidCalibrator"),
    "calibration.comparison": ("compare_calibrators",),
    "calibration.recalibration": (
        "RecalibrationResult",
        "assert_recalibration_not_worse",
        "audit_recalibration_not_worse",
    ),
    "core.results": ("AuditFailure", "AuditResult"),
    "leakage.chance": ("ChanceResult", "assert_chance_under_null", "audit_chance_under_null"),
    "leakage.disjoint": ("DisjointResult", "assert_disjoint", "audit_disjoint"),
    "leakage.label": ("LabelLeakageResult", "assert_no_label_leakage", "audit_no_label_leakage"),
    "leakage.lookahead": ("LookaheadResult", "assert_no_lookahead", "audit_no_lookahead"),
    "leakage.preprocessing": (
        "PreprocessingResult",
        "assert_no_preprocessing_leakage",
        "audit_no_preprocessing_leakage",
    ),
    "leakage.proxy": ("ProxyResult", "assert_no_target_proxy", "audit_no_target_proxy"),
    "plugin.helpers": ("LeakAudit",),
    "sparsity.audit": ("SparsityResult", "assert_sparsity_matched", "audit_sparsity_matched"),
    "sparsity.ranking": ("top_features",),
    "sparsity.sparsifier": ("sparsify", "sparsity_grid"),
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)

    def __dir__() -> list[str]:
        return __all__
