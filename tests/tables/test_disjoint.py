import datetime as dt
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from benchmarks.disjoint_rates import COARSE, halves
from pytest_leakaudit import AuditFailure, assert_disjoint, audit_disjoint


def patients(n=200, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 90, n),
            "bmi": rng.normal(26, 4, n),
            "glucose": np.where(rng.random(n) < 0.2, np.nan, rng.normal(5, 1, n)),
            "site": rng.choice(["north", "south", "east"], n),
            "smoker": rng.random(n) < 0.3,
        }
    )


def take(table, rows):
    if isinstance(table, list):
        return [table[row] for row in rows]
    return table.iloc[rows] if hasattr(table, "iloc") else table[rows]


def split(table, copied, n=200):
    """Rows 150 onwards are the test rows; with `copied`, test row 50 is training row 7."""
    return {
        "train": take(table, list(range(150))),
        "test": take(table, [*range(150, n), *[7] * copied]),
    }


def check_twins(make):
    assert audit_disjoint(make(False)).verdict == "pass"
    result = audit_disjoint(make(True))
    assert result.verdict == "fail"
    (overlap,) = result.shared_rows
    assert (overlap.count, overlap.rows, overlap.earlier_rows) == (1, (50,), (7,))


def tables():
    rng = np.random.default_rng(0)
    texts = [f"the review says {word} today" for word in rng.permutation(10_000)[:200]]
    return {
        "pandas": patients(),
        "polars": pl.from_pandas(patients()),
        "records": patients().to_dict("records"),
        "rows": patients().to_numpy().tolist(),
        "objects": patients().to_numpy(),
        "structured": patients().to_records(index=False),
        "floats": rng.normal(size=(200, 3)),
        "one float": rng.normal(size=200),
        "large ints": rng.integers(0, 10**6, (200, 4)),
        "many bits": rng.random((200, 60)) < 0.5,
        "positions": rng.permutation(200),
        "series": pd.Series(texts),
        "images": rng.integers(0, 256, (200, 8, 8, 3), dtype=np.uint8),
        "ragged images": [rng.random((4 + (row > 170), 4)) for row in range(200)],
        "tokens": [rng.integers(0, 999, rng.integers(5, 9)).tolist() for _ in range(200)],
        "embeddings": pd.DataFrame({"vector": list(rng.random((200, 4))), "label": [0, 1] * 100}),
        "sparse": sparse.random(200, 3000, density=0.01, format="csr", random_state=0),
        "texts": texts,
        "texts with labels": pd.DataFrame({"text": texts, "label": [0, 1] * 100}),
        "paths": [Path("scans", f"{row}.png") for row in range(200)],
    }


@pytest.mark.parametrize("name", tables())
def test_one_copied_row_fails_and_the_honest_twin_passes(name):
    table = tables()[name]
    check_twins(lambda copied: split(table, copied))


HELD_AS = {
    "polars": pl.from_pandas,
    "array": lambda df: df.to_numpy(),
    "column order": lambda df: df.iloc[:, ::-1],
    "float32": lambda df: df.astype({"bmi": "float32", "glucose": "float32", "age": "float32"}),
    "nullable": lambda df: df.convert_dtypes(),
    "arrow": lambda df: df.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda df: df.astype(object),
    "numbers as text": lambda df: df.astype({"age": str, "smoker": str}),
    "categories": lambda df: df.astype(
        {"site": pd.CategoricalDtype(["west", "south", "north", "east"]), "age": "category"}
    ),
    "one more column": lambda df: df.assign(label=1),
    "another index": lambda df: df.set_index(pd.Index(["a"] * len(df))),
}


@pytest.mark.parametrize("name", HELD_AS)
def test_a_copy_is_found_however_its_split_is_held(name):
    def make(copied):
        splits = split(patients(), copied)
        return {"train": splits["train"], "test": HELD_AS[name](splits["test"])}

    check_twins(make)


def test_zeros_gaps_and_sparse_storage_do_not_hide_a_copy():
    X = np.random.default_rng(0).normal(size=(200, 6))
    X[7, :2] = 0.0, np.nan

    def make(copied):
        train, test = split(X, copied).values()
        test[50:, :2] = -0.0, -np.nan
        return {"train": sparse.coo_array(train), "test": test.astype(np.float32)}

    check_twins(make)


def test_a_date_column_matches_its_text():
    df = patients().assign(
        seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(200) % 9, "D")
    )

    def make(copied):
        train, test = split(df, copied).values()
        return {"train": train, "test": test.assign(seen=test["seen"].dt.strftime("%Y-%m-%d"))}

    check_twins(make)


IDS = {
    "numbered": lambda side, n: np.arange(n) + 1000 * side,
    "restarted": lambda side, n: np.arange(n),
    "floats": lambda side, n: np.arange(n) + 1000.0 * side,
    "codes": lambda side, n: [f"r{side}-{row}" for row in range(n)],
    "marker": lambda side, n: ["train", "test"][side],
    "stamps": lambda side, n: pd.date_range(f"202{side}", periods=n),
}


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("table", ["pandas", "texts with labels"])
def test_a_new_id_does_not_hide_a_copy(name, table):
    def make(copied):
        parts = split(tables()[table], copied).items()
        return {k: df.assign(ref=IDS[name](side, len(df))) for side, (k, df) in enumerate(parts)}

    check_twins(make)


@pytest.mark.parametrize("first_id", [0, 1000])
@pytest.mark.parametrize("table", ["large ints", "texts with labels"])
def test_a_whole_split_copied_under_new_ids(table, first_id):
    train = pd.DataFrame(tables()[table]).assign(ref=range(200))
    test = train[100:].assign(ref=range(first_id, first_id + 100))
    assert audit_disjoint({"train": train, "test": test}).n_overlapping == 100


def test_an_id_in_the_first_column_of_an_array():
    def make(copied):
        parts = split(tables()["floats"], copied).items()
        return {k: np.c_[np.arange(len(X)) + 500 * side, X] for side, (k, X) in enumerate(parts)}

    check_twins(make)
    assert audit_disjoint(make(True)).id_columns == (0,)


def test_ignore_leaves_out_a_column_that_differs():
    parts = split(patients(), True).items()
    splits = {k: df.assign(weight=len(df) / 7, share=7 / len(df)) for k, df in parts}
    assert audit_disjoint(splits).verdict == "pass"
    assert audit_disjoint(splits, ignore=["weight", "share"]).verdict == "fail"


@pytest.mark.parametrize("name", ["floats", "paths", "texts with labels", "sparse"])
def test_oversampling_before_the_split_fails(name):
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(200), 4))
    table = tables()[name]
    splits = {"train": take(table, rows[:600]), "test": take(table, rows[600:])}
    assert audit_disjoint(splits).shared_rows[0].count > 190


def test_repeats_inside_one_split_pass():
    X = tables()["floats"]
    assert_disjoint({"train": np.repeat(X[:150], 3, axis=0), "test": X[150:]})


def test_small_tables():
    train = [[1, 2], [3, 4], [5, 6]]
    assert_disjoint({"train": train, "test": [[7, 2], [1, 8]]})
    assert audit_disjoint({"train": train, "test": [[7, 8], [3, 4]]}).verdict == "fail"


@pytest.mark.parametrize("name", COARSE)
def test_rows_that_are_equal_by_chance_do_not_fail(name):
    verdicts = [
        audit_disjoint(halves(COARSE[name](np.random.default_rng(seed), 500))).verdict
        for seed in range(10)
    ]
    assert "fail" not in verdicts


def one_hot():
    return pd.get_dummies(patients()[["site"]]).assign(smoker=patients()["smoker"])


def test_coarse_rows_are_unchecked_and_pass_only_beside_another_check():
    splits = split(one_hot(), False)
    alone = audit_disjoint(splits)
    assert (alone.verdict, alone.unchecked[0].count) == ("inconclusive", 50)
    grouped = assert_disjoint(splits, groups={k: df.index for k, df in splits.items()})
    assert "unchecked" in str(grouped)


def test_an_id_decides_among_coarse_rows_unless_it_restarts():
    check_twins(lambda copied: split(one_hot().assign(id=range(200)), copied))
    restarted = {k: df.assign(id=range(len(df))) for k, df in split(one_hot(), False).items()}
    assert audit_disjoint(restarted).verdict == "inconclusive"


def keyed_tables():
    rng = np.random.default_rng(0)
    cell, pair = rng.permutation(200), rng.choice(80 * 80, 200, replace=False)
    sales = rng.poisson(5, 200)
    return {
        "panel": {"day": DAYS[cell // 10], "store": cell % 10, "sales": sales},
        "three keys": {"week": cell // 20, "store": cell % 4, "item": cell // 4 % 5, "n": sales},
        "visits": {"patient_id": cell // 4, "visit": cell % 4, "pain": sales},
        "ratings": {"user_id": pair // 80, "item_id": pair % 80, "stars": sales % 5},
    }


@pytest.mark.parametrize("name", ["panel", "three keys", "visits"])
def test_coarse_columns_can_name_a_row_together(name):
    check_twins(lambda copied: split(pd.DataFrame(keyed_tables()[name]), copied))


def test_a_pair_of_ids_that_could_recur_by_chance_does_not_pass():
    splits = split(pd.DataFrame(keyed_tables()["ratings"]), True)
    assert audit_disjoint(splits).verdict == "inconclusive"


def test_a_joint_key_that_restarts_is_no_proof():
    def week(seed):
        busy = np.random.default_rng(seed).integers(0, 40, 168)
        return pd.DataFrame({"day": np.arange(168) // 24, "hour": np.arange(168) % 24, "n": busy})

    assert audit_disjoint({"train": week(0), "test": week(1)}).unchecked


@pytest.mark.parametrize(("n", "allowed"), [(1000, {"fail"}), (5000, {"fail", "inconclusive"})])
def test_a_copy_among_rounded_measurements_never_passes(n, allowed):
    for seed in range(20):
        X = np.random.default_rng(seed).integers(0, [70, 2, 140, 90, 180, 2], (n, 6))
        assert audit_disjoint(halves(X, copied=True)).verdict in allowed


@pytest.mark.parametrize("rows_each", [1, 2])
def test_look_alikes_pass_when_no_id_is_in_two_splits(rows_each):
    for seed in range(10):
        df = pd.DataFrame(np.random.default_rng(seed).integers(0, 50, (500, 3)))
        assert_disjoint(halves(df.assign(person=np.arange(500) // rows_each)))


def test_coarse_rows_copied_wholesale_fail():
    X = np.random.default_rng(0).integers(0, 10, (400, 4))
    assert audit_disjoint({"train": X, "test": X[:100]}).verdict == "fail"


def test_blank_rows_are_alike_by_nature():
    X = tables()["sparse"].tolil()
    X[[3, 180]] = 0
    assert assert_disjoint(split(X.tocsr(), False)).unchecked[0].rows == (30,)
    assert audit_disjoint(split(X.tocsr(), True)).shared_rows[0].rows == (50,)


def test_unchanged_readings_on_different_days_are_different_rows():
    df = pd.DataFrame(np.repeat(tables()["floats"][:50], 4, axis=0))
    df["day"] = pd.date_range("2020", periods=200)
    assert_disjoint(split(df, False), time="day")


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda ids: np.array(ids, dtype=float),
        lambda ids: [f"{value:03}" for value in ids],
        lambda ids: [f"{value}.0" for value in ids],
        lambda ids: [ids[0], str(ids[1]), float(ids[2])],
        lambda ids: pd.Series(ids, dtype="category"),
        lambda ids: pl.Series(ids).cast(pl.String),
        lambda ids: np.array(ids)[:, None],
    ],
)
def test_one_patient_on_both_sides(convert):
    X = tables()["floats"]
    splits = {"train": X[:4], "test": X[4:7]}
    assert_disjoint(splits, groups={"train": [1, 1, 2, 3], "test": convert([4, 5, 5])})
    result = audit_disjoint(splits, groups={"test": convert([4, 5, 2]), "train": [1, 1, 2, 3]})
    assert result.verdict == "fail"
    assert "test[2] and train[2]" in str(result)


def test_large_group_ids_stay_distinct():
    X = tables()["floats"]
    assert_disjoint({"a": X[:1], "b": X[1:2]}, groups={"a": [2**60], "b": [str(2**60 + 1)]})


def test_groups_by_name_between_any_two_splits():
    df = patients().assign(patient=[f"secret-{row // 2}" for row in range(200)])
    splits = {"train": df[:100], "calibration": df[100:150], "test": pl.from_pandas(df[150:])}
    assert_disjoint(splits, groups="patient")
    splits["train"], splits["calibration"] = df[:101], df[101:150]
    with pytest.raises(AuditFailure, match="share groups") as failure:
        assert_disjoint(splits, groups="patient")
    (overlap,) = failure.value.result.shared_groups
    assert (overlap.split, overlap.earlier) == ("calibration", "train")
    report = json.dumps(failure.value.result.to_dict(), allow_nan=False)
    assert "secret" not in report + str(failure.value)


DAYS = pd.date_range("2020-09-25", periods=200)


@pytest.mark.parametrize(
    "times",
    [
        np.arange(200),
        [str(number) for number in range(200)],
        DAYS,
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.to_period("D"),
        DAYS - DAYS[0],
        list(DAYS.date),
        [f"{day.year}/{day.month}/{day.day}" for day in DAYS],
        pd.Categorical(DAYS.strftime("%Y-%m-%dT%H:%M:%SZ")),
    ],
)
def test_training_on_the_future(times):
    df = patients().assign(day=times)
    assert_disjoint({"train": df[:150], "test": df[150:]}, time="day")
    assert_disjoint({"train": df[:150].set_index("day"), "test": df[150:]}, time="day")
    result = audit_disjoint({"train": df[50:], "test": df[:50]}, time="day")
    assert (result.verdict, result.out_of_order[0].count) == ("fail", 50)


def test_times_are_compared_as_instants():
    X = tables()["floats"]
    splits = {"train": X[:1], "test": X[1:2]}
    noon = pl.Series([dt.datetime(2020, 1, 1, 12)]).dt.replace_time_zone("Asia/Tokyo")
    assert_disjoint(splits, time={"train": noon, "test": ["2020-01-01T04:00+00:00"]})
    early = audit_disjoint(splits, time={"train": noon, "test": ["2020-01-01T13:00+11:00"]})
    assert early.verdict == "fail"
    with pytest.raises(ValueError, match="time zone in 'train' but not in 'test'"):
        audit_disjoint(splits, time={"train": noon, "test": ["2020-01-02"]})


def test_a_cut_through_one_time_is_inconclusive():
    df = patients().assign(day=np.arange(200) // 4)
    assert audit_disjoint(split(df, False), time="day").verdict == "inconclusive"


@pytest.mark.parametrize("seed", range(8))
def test_the_verdict_ignores_the_order_of_rows_and_columns(seed):
    rng = np.random.default_rng(seed)
    df = patients(seed=seed).assign(id=rng.permutation(200)).iloc[:, rng.permutation(6)[:3]]
    splits = split(df, seed % 2)
    shuffled = {
        name: part.iloc[rng.permutation(len(part)), rng.permutation(3)]
        for name, part in splits.items()
    }
    before, after = audit_disjoint(splits), audit_disjoint(shuffled)
    assert (before.verdict, before.n_overlapping) == (after.verdict, after.n_overlapping)


def test_the_report_stays_small_and_the_input_untouched():
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    X[0, 0] = -0.0
    before = X.tobytes()
    result = audit_disjoint({"train": X, "test": X})
    assert result.n_overlapping == 20_000
    assert len(json.dumps(result.to_dict())) < 1000
    assert X.tobytes() == before


def test_nothing_left_to_compare_is_inconclusive():
    splits = split(patients(), True)
    assert audit_disjoint(splits, ignore=patients().columns).verdict == "inconclusive"


DF = patients(4)
TWO = {"a": DF[:2], "b": DF[2:]}


@pytest.mark.parametrize(
    ("splits", "options", "error", "message"),
    [
        ([DF, DF], {}, TypeError, "map names to tables"),
        ({"a": DF}, {}, ValueError, "at least two"),
        ({"a": DF, "b": DF[:0]}, {}, ValueError, "'b'.* is empty"),
        ({"a": (DF, DF["age"]), "b": DF}, {}, TypeError, "pair"),
        ({"a": np.eye(3), "b": np.eye(4)}, {}, ValueError, "4 columns"),
        ({"a": DF[["age"]], "b": DF[["bmi"]]}, {}, ValueError, "no column in common"),
        (TWO, {"ignore": ["agee"]}, ValueError, "'agee' is not a column"),
        (TWO, {"groups": "who"}, ValueError, "'who' is not a column"),
        (TWO, {"groups": [1, 2, 3, 4]}, TypeError, "map the names"),
        (TWO, {"groups": {"a": [1, 2]}}, ValueError, "one array for each split"),
        (TWO, {"groups": {"a": [1, 2], "b": [3]}}, ValueError, "1 values for 2 rows"),
        (TWO, {"groups": {"a": [1, 2], "b": [3, None]}}, ValueError, "missing at row 1 of 'b'"),
        (TWO, {"time": {"a": [1, 2], "b": ["03/04/2020"] * 2}}, ValueError, "'03/04/2020'"),
        (TWO, {"time": {"a": [1, 2], "b": ["2020-03-04"] * 2}}, ValueError, "dates in 'b'"),
    ],
)
def test_misuse(splits, options, error, message):
    with pytest.raises(error, match=message):
        audit_disjoint(splits, **options)


@pytest.mark.parametrize("ids", [range, lambda *span: pd.Index(range(*span))])
def test_splits_may_be_the_rows_ids_alone(ids):
    assert audit_disjoint({"train": ids(0, 80), "test": ids(80, 100)}).verdict == "pass"
    assert audit_disjoint({"train": ids(0, 81), "test": ids(80, 100)}).verdict == "fail"


@pytest.mark.parametrize("spelling", ["{}.0", "{:04}", "{} "])
def test_a_group_that_each_split_spells_its_own_way(spelling):
    def audit(train, test):
        X = tables()["floats"]
        return audit_disjoint({"a": X[:3], "b": X[3:5]}, groups={"a": train, "b": test}).verdict

    assert audit(["1", "2", "7"], [spelling.format(n) for n in (7, 8)]) == "fail"
    assert audit(["1", "2", "3"], [spelling.format(n) for n in (7, 8)]) == "pass"
    assert audit(["1.1", "1.10", "2.1"], ["2.10", "3.1"]) == "pass"
