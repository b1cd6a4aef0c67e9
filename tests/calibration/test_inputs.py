import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from benchmarks.calibration_scenarios import many_classes
from pytest_leakaudit import audit_calibrated

Y, P = [0, 1, 1, 0], [0.1, 0.8, 0.6, 0.3]
THREE = [[0.2, 0.3, 0.5]] * 4


@pytest.mark.parametrize(
    ("y", "p", "options", "message"),
    [
        (Y, [-2.0, 1.5, 0.3, 0.0], {}, "from -2 to 1.5.*logits"),
        (Y, [10, 80, 60, 30], {}, "percentages"),
        (Y, [0.1, np.nan, 0.6, 0.3], {}, "NaN at row 1"),
        (Y, pd.Series([0.1, None, 0.6, 0.3], dtype="Float64"), {}, "NaN at row 1"),
        (Y, [0.1, np.inf, 0.6, 0.3], {}, "infinite"),
        ([0, None, 1, 0], P, {}, "y_true is missing.*row 1"),
        (P, Y, {}, "swapped"),
        (P, ["a", "b", "b", "a"], {}, "swapped"),
        (P, ["a", "b", "b", "a"], {"pos_label": "b"}, "swapped"),
        (THREE, [0, 1, 2, 2], {}, "swapped"),
        (np.array(THREE), [0, 1, 2, 2], {}, "swapped"),
        ([], [], {}, "empty"),
        (Y, P[:3], {}, "4 rows and y_prob has 3"),
        (Y, sparse.csr_array(THREE), {}, "dense"),
        (["a", "b", "b", "a"], P, {}, "pos_label='b'"),
        ([1, 2, 2, 1], P, {}, "pos_label=2"),
        (["a", "b", "b", "a"], P, {"pos_label": "B"}, "'B' is not a label"),
        ([0, 1, 2, 2], P, {}, "3 classes"),
        (Y, [[0.5, 0.4]] * 4, {}, "sum to 1.*0.9"),
        (["a", "b", "b", "a"], THREE, {}, "labels="),
        ([0, 7, 7, 0], THREE, {}, "labels="),
        (Y, THREE, {"labels": [0, 1]}, "each of the 3 columns"),
        (Y, THREE, {"labels": [0, 2, 3]}, "has 1, which labels does not list"),
        ([0, 1, 2, 2], THREE, {"cost": (1, 2)}, "two classes"),
        (pd.Series(Y), pd.Series(P, index=[3, 2, 1, 0]), {}, r"y_prob.loc\[y_true.index\]"),
        (Y, P, {"tolerance": -0.1}, "tolerance.*-0.1"),
        (Y, P, {"alpha": 5}, "alpha.*5"),
        (Y, P, {"n_bins": 0}, "n_bins"),
        (Y, P, {"n_bins": 5000}, "at most 1,000"),
        (Y, P, {"certify": "yes"}, "True or False"),
        (Y, P, {"by": {}}, "by is empty"),
        (Y, P, {"labels": [0, 1, 2]}, "only one column"),
        ([0, 1, 2, 2], THREE, {"pos_label": 1}, "no meaning for 3 columns"),
        (Y, [[0.5, 0.5]] * 4, {"pos_label": 2}, "not one of the two classes"),
        (np.eye(4), THREE, {}, r"shape \(4, 4\)"),
        (Y, P, {"strategy": "kmeans"}, "kmeans"),
        (Y, P, {"at": 80}, "at.*80"),
        (Y, P, {"by": "site"}, "one value for each row"),
        (Y, P, {"by": {"site": [1, 2]}}, r"by\['site'\] has 2 values"),
        (Y, P, {"groups": [1, 1, None, 2]}, "groups is missing at row 2"),
        (Y, P, {"sample_weight": [1, -1, 1, 1]}, "negative"),
        (Y, P, {"sample_weight": [0] * 4}, "0 for every row"),
        (Y, P, {"cost": (1, 0)}, r"\(fp, fn\)"),
        (Y, P, {"cost": 9}, r"\(fp, fn\)"),
    ],
)
def test_misuse_names_its_cause(y, p, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        audit_calibrated(y, p, **options)


FORMS = {
    "lists": lambda y, p: (y.tolist(), p.tolist()),
    "column vectors": lambda y, p: (y[:, None], p[:, None]),
    "signs": lambda y, p: (2 * y - 1, p),
    "floats": lambda y, p: (y * 1.0, p),
    "two columns": lambda y, p: (y, np.stack([1 - p, p], axis=1)),
    "objects": lambda y, p: (y.astype(object), p.astype(object)),
    "nullable": lambda y, p: (pd.Series(y, dtype="boolean"), pd.Series(p, dtype="Float64")),
    "odd index": lambda y, p: (pd.Series(y, index=[7] * len(y)), pd.DataFrame({"p": p})),
    "categorical": lambda y, p: (pd.Categorical(y * 1, categories=[1, 0]), p),
    "polars": lambda y, p: (pl.Series(y), pl.DataFrame({"no": 1 - p, "yes": p})),
}


@pytest.mark.parametrize("form", FORMS)
def test_data_as_people_hold_it(honest, form):
    assert audit_calibrated(*FORMS[form](*honest)) == audit_calibrated(*honest)


def test_float32_rows_are_accepted(rng):
    y, p, _ = many_classes(rng, 1000, 7).values()
    result = audit_calibrated(y, p.astype(np.float32))
    assert result.brier == pytest.approx(audit_calibrated(y, p).brier)


def test_inputs_are_left_alone(honest):
    columns = [*honest, np.linspace(1, 2, 2000), np.arange(2000) // 2]
    for column in columns:
        column.flags.writeable = False
    y, p, weights, groups = columns
    assert (
        audit_calibrated(y, p, sample_weight=weights, groups=groups, by=groups % 2).verdict
        == "pass"
    )
