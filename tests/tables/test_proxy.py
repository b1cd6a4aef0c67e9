import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

from pytest_leakaudit import AuditFailure, assert_no_target_proxy, audit_no_target_proxy

N = 300


def labels(task, rng):
    if task == "regression":
        return rng.lognormal(0, 1.5, N)
    shares = {"binary": [0.6, 0.4], "rare": [0.96, 0.04], "multiclass": [0.3, 0.3, 0.2, 0.2]}[task]
    return rng.permutation(np.repeat(np.arange(len(shares)), np.multiply(shares, N).astype(int)))


def honest(y, rng):
    strength = pd.Series(y).rank(pct=True).to_numpy()
    return pd.DataFrame(
        {
            "id": rng.permutation(N),
            "code": [f"p{number}" for number in rng.permutation(N)],
            "street": pd.Categorical(rng.integers(0, N // 2, N).astype(str)),
            "marker": strength + rng.normal(0, 0.4, N),
            "lab": np.where(rng.random(N) < 0.5, np.nan, rng.normal(size=N)),
            "seen": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 999, N), "D"),
            "note": [" ".join(rng.choice(list("abcdefghij"), 5)) for _ in range(N)],
            "constant": 1,
            "empty": None,
        }
    )


def level(y):
    """The label as evenly spaced numbers from 0 to 1."""
    dense = pd.Series(y).rank(method="dense").to_numpy() - 1
    return dense / dense.max()


PROXIES = {
    "copy": lambda y, rng: y,
    "noisy": lambda y, rng: -level(y) + rng.normal(0, 0.02, N),
    "bent": lambda y, rng: np.exp(30 * level(y)),
    "either sign": lambda y, rng: (1 + level(y) + rng.normal(0, 0.01, N)) * rng.choice([-1, 1], N),
    "category": lambda y, rng: rng.permutation(21)[(20 * level(y)).astype(int)].astype(str),
    "named category": lambda y, rng: [f"k{7 * int(20 * v) % 23}" for v in level(y)],
    "number as text": lambda y, rng: (100 * level(y) + rng.random(N)).astype(str),
    "price as text": lambda y, rng: [f"${v:,.2f}" for v in 2000 * level(y) + rng.random(N)],
    "text with a placeholder": lambda y, rng: [
        "?",
        *(100 * level(y) - 50 + rng.random(N))[1:].astype(str),
    ],
    "end of a file name": lambda y, rng: [
        f"{row}_{int(99 * v)}.png" for row, v in zip(rng.permutation(N), level(y), strict=True)
    ],
    "day first": lambda y, rng: PROXIES["date"](y, rng).strftime("%d/%m/%Y %H:%M"),
    "month first": lambda y, rng: PROXIES["date"](y, rng).strftime("%m-%d-%Y %H:%M"),
    "date": lambda y, rng: pd.to_datetime(1e9 + 1e8 * level(y) + 1e5 * rng.random(N), unit="s"),
    "sorted id": lambda y, rng: pd.Series(y).rank(method="first").to_numpy(),
}


@pytest.mark.parametrize("task", ["binary", "rare", "multiclass", "regression"])
@pytest.mark.parametrize("name", PROXIES)
def test_a_proxy_fails_and_the_honest_twin_passes(task, name):
    rng = np.random.default_rng(0)
    y = labels(task, rng)
    X = honest(y, rng)
    assert assert_no_target_proxy(X, y).strongest == "marker"
    X["leak"] = PROXIES[name](y, rng)
    result = audit_no_target_proxy(X, y)
    assert (result.verdict, result.columns) == ("fail", ("leak",))
    assert_no_target_proxy(X, y, ignore="leak")


def cases():
    rng = np.random.default_rng(1)
    y = labels("binary", rng)
    return honest(y, rng), y, rng


FILLED = {
    "floats": lambda rng: pd.Series(rng.normal(size=N)),
    "nullable": lambda rng: pd.Series(rng.integers(0, 99, N), dtype="Int64"),
    "one text": lambda rng: pd.Series(["treated"] * N),
    "dates": lambda rng: pd.Series(pd.date_range("2020", periods=N, tz="UTC")),
    "lists": lambda rng: pd.Series([[number] for number in range(N)]),
}


@pytest.mark.parametrize("name", FILLED)
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_a_column_filled_in_only_for_cases(name, convert):
    X, y, rng = cases()
    X = X.assign(label=y, dose=FILLED[name](rng).where(y == 1))
    with pytest.raises(AuditFailure, match=r"'dose', roc_auc 1\.000 from its missingness"):
        assert_no_target_proxy(convert(X), "label")


def test_a_text_that_spells_the_label():
    X, y, rng = cases()
    X["path"] = [
        f"{rng.integers(10**6)}/{['Cat', 'Dog'][label]}_{row}.png" for row, label in enumerate(y)
    ]
    result = audit_no_target_proxy(X, y)
    assert (result.columns, result.scores[0].through) == (("path",), "a word")
    assert "Dog" not in json.dumps(result.to_dict(), allow_nan=False)
    assert audit_no_target_proxy(list(X["path"]), y).columns == (0,)


def test_the_label_left_in_the_table_is_a_proxy():
    X, y, _ = cases()
    X["label"] = y
    assert audit_no_target_proxy(X, X["label"]).columns == ("label",)
    assert_no_target_proxy(X, "label")


def test_one_class_given_away_by_a_flag_but_not_by_a_measurement():
    rng = np.random.default_rng(0)
    y = labels("multiclass", rng)
    measured = np.c_[(y == 3) * 9 + rng.normal(size=N)]
    assert "one class stands apart in column 0" in str(assert_no_target_proxy(measured, y))
    refunds = np.where(y == 3, -1, 1) * rng.lognormal(size=N)
    for leak in (y == 3, np.where(y == 3, rng.normal(size=N), np.nan), refunds):
        result = audit_no_target_proxy(np.c_[measured, leak], y)
        assert (result.columns, result.scores[0].one_class) == ((1,), True)


def test_many_classes_with_lone_and_missing_labels():
    rng = np.random.default_rng(0)
    y = pd.Series([f"c{number}" for number in rng.zipf(1.5, 600)]).mask(rng.random(600) < 0.1)
    X = rng.normal(size=(600, 3))
    assert "whose class has no other" in str(assert_no_target_proxy(X, y))
    assert audit_no_target_proxy(np.c_[X, y.factorize()[0]], y).columns == (3,)


@pytest.mark.parametrize("task", ["binary", "rare", "multiclass", "regression"])
def test_every_kind_of_table_gives_the_same_scores(task):
    rng = np.random.default_rng(0)
    y = labels(task, rng)
    X = sparse.random(N, 400, density=0.05, random_state=0).toarray()
    X[:, 7] = level(y) * (level(y) > 0.3) * (pd.Series(y).rank(method="first") % 2)
    for leak in (False, True):
        X[:, 9] = level(y) * leak
        expected = audit_no_target_proxy(X, y)
        assert (expected.verdict, expected.strongest) == (("fail", 9) if leak else ("pass", 7))
        for table in (sparse.coo_matrix(X), X.tolist(), X.reshape(N, 20, 20), pd.DataFrame(X)):
            result = audit_no_target_proxy(table, y)
            assert (result.columns, result.strongest) == (expected.columns, expected.strongest)
            assert result.score == pytest.approx(expected.score)


@pytest.mark.parametrize("seed", range(6))
def test_order_and_label_names_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    y = labels(["binary", "multiclass", "rare"][seed % 3], rng)
    X = honest(y, rng).assign(strong=level(y) + rng.normal(0, 0.1 * (1 + seed), N))
    rows = rng.permutation(N)
    before = audit_no_target_proxy(X, y)
    renamed = np.array(["z", "b", "k", "a"])[y[rows]]
    after = audit_no_target_proxy(X.iloc[rows, rng.permutation(X.shape[1])], renamed, rng=seed)
    assert (before.verdict, before.columns) == (after.verdict, after.columns)
    assert [s.score for s in before.scores] == pytest.approx([s.score for s in after.scores])


def test_max_score_is_the_line():
    _, y, rng = cases()
    x = y + rng.normal(0, 0.6, N)
    score = roc_auc_score(y, x)
    assert audit_no_target_proxy(x, y, max_score=score - 0.005).verdict == "fail"
    assert assert_no_target_proxy(x, y, max_score=score + 0.005).score == pytest.approx(score)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.c_[[1, 2, 1, 2, 3, 1]], [0, 0, 0, 1, 1, 1]),
        (np.ones((N, 2)), np.arange(N) % 2),
        (np.c_[np.arange(N)], np.arange(N) == 5),
        (np.c_[np.arange(N)], [f"name {row}" for row in range(N)]),
    ],
)
def test_an_audit_that_could_not_fail_does_not_pass(X, y):
    assert audit_no_target_proxy(X, y).verdict == "inconclusive"


def test_extreme_values():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(N, 3)) * [1e300, 1e-300, 1], rng.normal(size=N) * 1e200
    X[:5, 2] = np.inf, -np.inf, np.nan, np.inf, 1e308
    assert assert_no_target_proxy(X, y).score < 0.1


def test_the_report_stays_small():
    y = np.arange(60) % 2
    result = audit_no_target_proxy(np.tile(y, (1000, 1)).T, y)
    assert len(result.columns) == 1000
    assert len(json.dumps(result.to_dict())) < 2000
    assert len(str(result)) < 1000


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_score": 1}, ValueError, "between 0.5 and 1"),
        ({"max_score": "high"}, TypeError, "'high'"),
        ({"ignore": "c"}, ValueError, "'c' is not a column"),
        ({"ignore": ["a", "b"]}, ValueError, "no column to audit"),
        ({"task": "ranking"}, ValueError, "'ranking'"),
        ({"rng": "seed"}, TypeError, "'seed'"),
        ({"y": [1, 1, 1, 1]}, ValueError, "one class"),
        ({"y": [0.5, 1, 2, np.inf]}, ValueError, "infinite at row 3"),
    ],
)
def test_misuse(options, error, message):
    X = pd.DataFrame(np.eye(4, 2), columns=["a", "b"])
    with pytest.raises(error, match=message):
        audit_no_target_proxy(X, **{"y": [0, 1, 0, 1]} | options)


def test_a_label_column_named_by_a_number_may_be_ignored():
    rng = np.random.default_rng(0)
    df = pd.DataFrame({0: rng.normal(size=N), 1: labels("binary", rng)})
    assert_no_target_proxy(df, 1, ignore=[1])


ONE_SIDED = {
    "filled in": lambda marked, rng: np.where(marked, rng.gamma(2, 30, len(marked)), np.nan),
    "left empty": lambda marked, rng: np.where(marked, np.nan, rng.normal(size=len(marked))),
    "not zero": lambda marked, rng: marked * rng.gamma(2, 30, len(marked)).round(),
    "zero or empty otherwise": lambda marked, rng: np.where(
        marked, rng.random(len(marked)), rng.choice([0, np.nan], len(marked))
    ),
    "a placeholder": lambda marked, rng: np.where(marked, -1, rng.normal(size=len(marked))),
    "one of a few reasons": lambda marked, rng: np.where(
        marked, rng.choice(list("abc"), len(marked)), rng.choice(list("uvwxyz"), len(marked))
    ),
}


@pytest.mark.parametrize("name", ONE_SIDED)
@pytest.mark.parametrize("shares", [[0.7, 0.3], [0.95, 0.05], [0.2, 0.8], [0.5, 0.2, 0.3]])
def test_what_most_of_one_class_has_and_next_to_none_of_the_rest(name, shares):
    rng = np.random.default_rng(0)
    y = rng.choice(len(shares), 2000, p=shares)

    def audit(of_class, of_rest):
        marked = rng.random(len(y)) < np.where(y == 1, of_class, of_rest)
        X = pd.DataFrame({"x": rng.normal(size=len(y)), "fee": ONE_SIDED[name](marked, rng)})
        return audit_no_target_proxy(X, y)

    assert audit(0.85, 0).columns == ("fee",)
    assert "of one class and" in str(audit(0.7, 0.004))
    assert audit(0.75, 0.1).verdict == audit(0.3, 0).verdict == "pass"


def test_a_one_sided_column_of_a_sparse_matrix():
    rng = np.random.default_rng(0)
    y = np.arange(N) % 3 == 0
    X = sparse.random(N, 500, density=0.05, random_state=0).toarray()
    X[:, 9] = y * (rng.random(N) < 0.7)
    result = audit_no_target_proxy(sparse.csr_array(X), y)
    assert result.columns == (9,)
    assert result.scores[0].shares == (pytest.approx(X[y, 9].mean()), 0)


@pytest.mark.parametrize(
    "convert",
    [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, lambda df: df.to_dict("records")],
)
def test_each_column_of_an_outcome_is_judged(convert):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=N), "sport": rng.random(N) < 0.3})
    table = table.assign(price=rng.normal(size=N), rare=np.arange(N) < 1)
    names = ["sport", "price", "rare"]
    assert assert_no_target_proxy(convert(table), names).notes == (
        "too few rows to judge label rare",
    )
    for label, scoring in (("sport", "roc_auc"), ("price", "r2")):
        result = audit_no_target_proxy(convert(table.assign(leak=3 * table[label])), names)
        assert (result.columns, result.scores[0].label, result.scoring) == (
            ("leak",),
            label,
            scoring,
        )
    assert set(audit_no_target_proxy(table, table[names]).columns) == {"sport", "price"}


def test_a_column_that_knows_the_time_of_the_event_despite_censoring():
    rng = np.random.default_rng(0)
    death, last_seen = rng.exponential(size=(2, N))
    y = np.rec.fromarrays([death < last_seen, np.minimum(death, last_seen)], names="event,time")
    X = np.c_[np.log(death) + rng.normal(size=N), rng.normal(size=N)]
    assert_no_target_proxy(X, y)
    result = audit_no_target_proxy(np.c_[X, death], y)
    assert (result.columns, result.scores[0].label) == ((2,), "time")


def test_tensors():
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    X, y = (
        torch.tensor(rng.normal(size=(N, 3)), requires_grad=True),
        torch.tensor(rng.random((N, 2)) < 0.4),
    )
    assert_no_target_proxy(X, y)
    assert audit_no_target_proxy(torch.cat([X, y[:, 1:]], dim=1).bfloat16(), y).columns == (3,)


@pytest.mark.parametrize("task", ["classes", "amounts"])
def test_a_field_filled_in_for_just_some_labels(task):
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=N)
    filled, values = y >= 3, rng.normal(size=N)
    y = y if task == "classes" else filled * rng.lognormal(3, 1, N)
    assert_no_target_proxy(np.where(filled ^ (rng.random(N) < 0.2), values, np.nan), y)
    with pytest.raises(AuditFailure, match=r"r2 1\.000 from its predictable gaps"):
        assert_no_target_proxy(np.where(filled, values, np.nan), y)


@pytest.mark.parametrize("seed", range(10))
def test_rounding_does_not_make_a_measurement_one_sided(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=1000)
    assert_no_target_proxy(np.round(3 * rng.normal(2.1 * y)), y)


RANGES = {
    "negative": lambda marked, amounts: np.where(marked, -amounts, amounts),
    "negative, as text": lambda marked, amounts: [f"${v:.2f}" for v in amounts * (1 - 2 * marked)],
    "in brackets": lambda marked, amounts: [
        f"({v:.2f})" if is_debt else f"{v:.2f}" for is_debt, v in zip(marked, amounts, strict=True)
    ],
    "positive among debts": lambda marked, amounts: np.where(marked, amounts, -amounts).round(),
    "far higher": lambda marked, amounts: amounts + 10_000 * marked,
    "a later date": lambda marked, amounts: pd.to_datetime(amounts + 4000 * marked, unit="D"),
}


@pytest.mark.parametrize("name", RANGES)
@pytest.mark.parametrize("shares", [[0.6, 0.4], [0.85, 0.15], [0.4, 0.3, 0.3]])
def test_a_range_that_only_one_class_reaches(name, shares):
    rng = np.random.default_rng(0)
    y, amounts = rng.choice(len(shares), 2000, p=shares), rng.lognormal(3, 1, 2000)

    def audit(of_class, of_rest):
        marked = rng.random(len(y)) < np.where(y == 1, of_class, of_rest)
        return audit_no_target_proxy(pd.DataFrame({"c": RANGES[name](marked, amounts)}), y)

    assert audit(0.8, 0).scores[0].shares == pytest.approx((0.8, 0), abs=0.05)
    assert audit(0.7, 0.004).columns == ("c",)
    assert audit(0.75, 0.1).verdict == audit(0.3, 0).verdict == "pass"


@pytest.mark.parametrize(
    "measure",
    [
        lambda y, rng: rng.normal(1.9 * y - 2.2),
        lambda y, rng: rng.normal(2.5 * y, 1 + y),
        lambda y, rng: rng.poisson(1 + 2.5 * y),
    ],
)
def test_the_tail_of_an_honest_measurement_fades_out(measure):
    y = np.arange(N) < 0.85 * N
    results = [audit_no_target_proxy(measure(y, np.random.default_rng(s)), y) for s in range(50)]
    assert [result.scores[0].shares for result in results] == [None] * 50


def test_thresholds_that_every_case_must_meet_are_no_proxies():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    assert_no_target_proxy(X, (X > 0).all(axis=1))
    assert_no_target_proxy(X, (X > 0).any(axis=1))
