"""Copies that are not exact, each beside its honest twin."""

import shutil
import unicodedata
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from benchmarks.disjoint_rates import PANEL_SHAPES, SPELLINGS, halves, panel, sentences
from pytest_leakaudit import assert_disjoint, audit_disjoint

N = 400
MEASURED = ["a", "b", "c", "d", "e"]


def measurements(**more):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(N, 5)), columns=MEASURED)
    return table.assign(label=rng.integers(2, size=N), **more)


def check_twins(table, change, convert=lambda table: table, **options):
    """The honest splits pass. With training row 7 changed and added to the test rows, they fail."""
    train, test = halves(table).values()
    assert_disjoint({"train": convert(train), "test": convert(test)}, **options)
    leaky = pd.concat([test, change(train[7:8])])
    result = audit_disjoint({"train": convert(train), "test": convert(leaky)}, **options)
    (overlap,) = result.shared_rows
    assert (result.verdict, overlap.rows, overlap.earlier_rows) == ("fail", (len(test),), (7,))
    return result


def flipped(rows):
    return rows.assign(label=1 - rows["label"])


def reviews():
    rng = np.random.default_rng(0)
    texts = [f"Café {text}" for text in sentences(rng, N, 9)]
    return pd.DataFrame({"text": texts, "label": rng.integers(2, size=N)})


RETYPED = {
    "as it was": str,
    "case": str.upper,
    "spacing": lambda text: f" {text.replace(' ', '  ')}\r\n",
    "no-break spaces": lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
}


@pytest.mark.parametrize("name", RETYPED)
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_the_same_text_retyped_under_another_label(name, convert):
    def change(rows):
        return flipped(rows).assign(text=rows["text"].map(RETYPED[name]))

    assert check_twins(reviews(), change, convert).id_columns == ()


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, lambda df: df.to_dict("records")])
def test_the_same_text_when_all_else_differs(convert):
    table = reviews().assign(day=pd.date_range("2020", periods=N), votes=np.arange(N) / 7)
    later = {"day": table["day"].max() + pd.Timedelta(days=9), "votes": 0.123}
    result = check_twins(table, lambda rows: flipped(rows).assign(**later), convert, time="day")
    assert result.matched_on == ("the same text in 'text'",)


def test_spaces_between_numbers_and_the_case_of_a_structure_have_meaning():
    assert_disjoint({"a": ["row 1 23 here", "x y z"], "b": ["row 12 3 here"]})
    assert_disjoint({"a": ["C1CCCCC1C(=O)O", "CC(=O)O"], "b": ["c1ccccc1C(=O)O"]})


def contents():
    rng = np.random.default_rng(0)
    groups = ["C", "N", "O", "c1ccccc1", "C(=O)", "Cl", "C(C)", "C#N"]
    return {
        "structures": ["".join(rng.choice(groups, 10)) for _ in range(N)],
        "DNA": ["".join(rng.choice(list("ACGT"), 40)) for _ in range(N)],
        "peptides": ["".join(rng.choice(list("ACDEFGHIKLMNPQRSTVWY"), 9)) for _ in range(N)],
        "Chinese": ["".join(map(chr, rng.integers(0x4E00, 0x5200, 12))) for _ in range(N)],
        "images": list(rng.random((N, 4, 4))),
    }


@pytest.mark.parametrize("name", contents())
@pytest.mark.parametrize("differing", [["name"], ["potency"], ["name", "potency", "purity"]])
def test_one_content_under_another_name_or_measurement(name, differing):
    table = measurements()[["a", "b"]].set_axis(["potency", "purity"], axis=1)
    table = table.assign(name=[f"M{row}" for row in range(N)], content=contents()[name])
    new = {"name": "M9999", "potency": 0.123, "purity": 0.456}
    check_twins(table, lambda rows: rows.assign(**{key: new[key] for key in differing}))


@pytest.mark.parametrize("name", ["customer_id", "customerid", "Kunde", 0])
@pytest.mark.parametrize("change", [pd.DataFrame.copy, flipped])
def test_a_copy_under_a_new_id_of_any_name(name, change):
    table = measurements()
    table[name] = np.random.default_rng(0).integers(100, size=N)
    check_twins(table, lambda rows: change(rows).replace({name: {rows[name].iloc[0]: 999}}))


@pytest.mark.parametrize("convert", [pd.DataFrame.to_numpy, lambda df: sparse.csr_array(df.values)])
def test_a_fingerprint_with_another_measured_value(convert):
    bits = pd.DataFrame(1.0 * (np.random.default_rng(0).random((N, 300)) < 0.1))
    check_twins(bits.assign(value=measurements()["a"]), lambda r: r.assign(value=9.5), convert)


def each_column(change):
    return lambda df: df.assign(**{name: change(df[name]) for name in MEASURED})


STORED = {
    "standardised": each_column(lambda x: (x - x.mean()) / x.std()),
    "rounded": each_column(lambda x: x.round(2)),
    "other units": each_column(lambda x: (1000 * x).round()),
    "exponential": each_column(np.exp),
}
IDS = {
    "numbers": np.arange(N),
    "codes": [f"C{row}" for row in range(N)],
    "uuids": [str(uuid.UUID(int=7**40 * row)) for row in range(N)],
}


@pytest.mark.parametrize("n_shared", [1, 30, 300])
@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize("ids", IDS)
def test_the_same_id_agreeing_up_to_scale_or_rounding(ids, stored, n_shared):
    table = measurements(key=IDS[ids])
    assert_disjoint({"train": table[:320], "test": STORED[stored](table[320:])})
    result = audit_disjoint({"train": table[:320], "test": STORED[stored](table[320 - n_shared :])})
    assert (result.n_overlapping, result.matched_on) == (n_shared, ("the same 'key'",))


@pytest.mark.parametrize("order", [None, "a", "label"])
def test_row_numbers_that_restart_pair_up_nothing(order):
    parts = halves(measurements()[["a", "label"]]).items()
    parts = {name: df.sort_values(order) if order else df for name, df in parts}
    assert_disjoint({name: df.assign(row=range(len(df))) for name, df in parts.items()})


def test_one_file_under_two_paths(tmp_path):
    paths = [tmp_path / f"{row}.bin" for row in range(N)]
    for row, path in enumerate(paths):
        path.write_bytes(b"%04d" % row if row % 50 else b"")
    copy = shutil.copy(paths[7], tmp_path / "new.bin")
    table = measurements(path=paths)
    result = check_twins(table, lambda rows: table[-1:].assign(path=copy, a=0.1, b=0.2, c=0.3))
    assert result.matched_on == ("the same file in 'path'",)


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("shape", PANEL_SHAPES)
def test_a_panel_split_in_time_passes_however_its_dates_are_spelt(shape, spelling):
    for seed in range(12 if shape == (150, 5) else 2):
        splits = panel(np.random.default_rng(seed), *shape, spelling)
        assert_disjoint(splits)
    splits["test"] = pd.concat([splits["test"], splits["train"][:1]])
    assert audit_disjoint(splits).verdict == "fail"


def test_ambiguous_dates_in_one_split_are_read_as_those_of_the_other():
    days = pd.date_range("2020-01-01", periods=N).strftime("%m/%d/%Y")
    table = measurements(day=days)
    assert_disjoint({"train": table[:31], "test": table[31:40]}, time="day")
    assert audit_disjoint({"train": table[31:60], "test": table[2:9]}, time="day").out_of_order


def honest_tables(rng):
    names = sentences(rng, N, 2)
    return {
        "namesakes": measurements(name=names),
        "short comments": measurements(comment=[sentences(rng, 1, 3)[0] for _ in range(20)] * 20),
        "addresses": measurements(
            at=[f"{n} High Street, Leeds" for n in rng.integers(999, size=N)]
        ),
        "orders of one customer": measurements()
        .iloc[rng.integers(N // 3, size=N)]
        .assign(amount=rng.random(N)),
        "a few dated rows": pd.DataFrame(
            {
                "day": np.datetime64("2020-01-01") + np.r_[0:190:10, 20].astype("m8[D]"),
                "x": np.r_[1:20, 3] % 2,
                "id": range(20),
            }
        ),
        "amounts as text": pd.DataFrame(
            {"paid": [" ", *rng.integers(2000, size=N).astype(str)], "plan": 0, "id": range(N + 1)}
        ),
    }


@pytest.mark.parametrize("name", honest_tables(np.random.default_rng(0)))
def test_rows_that_share_a_text_or_a_subject_by_nature_pass(name):
    assert_disjoint(halves(honest_tables(np.random.default_rng(1))[name]))


MOSTLY_ONE_VALUE = {
    "one-hot": lambda rng: pd.DataFrame(
        np.eye(20)[rng.integers(20, size=(1000, 2))].reshape(-1, 40)
    ),
    "answers": lambda rng: pd.DataFrame(rng.choice(["no", "yes"], (1000, 12), p=[0.93, 0.07])),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", MOSTLY_ONE_VALUE)
def test_columns_that_any_two_rows_mostly_share_do_not_bear_an_id_out(name, seed):
    rng = np.random.default_rng(seed)
    table = MOSTLY_ONE_VALUE[name](rng).assign(x=rng.normal(size=1000))
    parts = halves(table).items()
    assert_disjoint({key: df.assign(row=range(len(df))) for key, df in parts})
    assert_disjoint({key: df.assign(id=rng.permutation(3000)[: len(df)]) for key, df in parts})
    train = table.assign(row=range(1000))
    rescaled = train[:200].assign(x=3 * train["x"])
    assert audit_disjoint({"train": train, "test": rescaled}).n_overlapping == 200


ROUND_TRIPS = {
    "ten decimals": lambda X: X.round(10),
    "15 digits": np.vectorize(lambda x: float(f"{x:.15g}")),
    "float32 and back": lambda X: X.astype(np.float32).astype(float),
}


@pytest.mark.parametrize("width", [3, 8, 2000])
@pytest.mark.parametrize("name", ROUND_TRIPS)
def test_a_copy_that_lost_its_last_digits(name, width):
    train, test = halves(np.random.default_rng(0).normal(size=(200, width))).values()
    assert_disjoint({"train": train, "test": ROUND_TRIPS[name](test)})
    leaky = np.r_[test, ROUND_TRIPS[name](train[7:8])]
    assert audit_disjoint({"train": train, "test": leaky}).shared_rows[0].earlier_rows == (7,)


@pytest.mark.parametrize("step", [1e-2, 1e-3, 1e-4, 1e-5])
def test_neighbours_in_a_slow_series_are_not_copies(step):
    for seed in range(10):
        track = 50 + np.random.default_rng(seed).normal(0, step, (1000, 3)).cumsum(axis=0)
        assert_disjoint(halves(track))


def test_a_stock_phrase_among_reviews_does_not_name_a_row():
    rng = np.random.default_rng(0)
    texts = np.where(np.arange(2000) % 15, sentences(rng, 2000, 12), "works as expected")
    table = pd.DataFrame({"text": texts, "day": rng.integers(400, size=2000), "id": range(2000)})
    assert assert_disjoint(halves(table)).unchecked
    assert audit_disjoint(halves(table[1:], copied=True)).verdict == "fail"


def test_answers_at_the_top_of_every_scale_are_not_copies():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        answers = 3.3 + rng.normal(size=(3000, 1)) + rng.normal(size=(3000, 25))
        table = np.c_[answers.round().clip(1, 5), range(3000)]
        assert_disjoint(halves(table))
    assert audit_disjoint(halves(table, copied=True)).verdict == "fail"


def test_many_relabelled_copies_of_one_measurement():
    train, test = halves(measurements()[["a", "label"]]).values()
    assert_disjoint({"train": train, "test": test})
    leaky = pd.concat([test, flipped(train[:15])])
    assert audit_disjoint({"train": train, "test": leaky}).n_overlapping == 15


def test_splits_sorted_by_their_one_measurement_do_not_bear_row_numbers_out():
    parts = halves(measurements()[["a"]]).items()
    assert_disjoint({name: df.sort_values("a").assign(row=range(len(df))) for name, df in parts})


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_relabelled_copy_in_a_split_of_narrower_floats(dtype):
    def narrowed(rows):
        return rows.astype(dict.fromkeys(MEASURED, dtype)) if len(rows) < N / 2 else rows

    check_twins(measurements(), flipped, narrowed)


@pytest.mark.parametrize("fill", [lambda df: df, lambda df: df.fillna(df.mean())])
def test_rows_whose_readings_are_all_missing_or_filled_in_are_not_copies(fill):
    table = measurements()
    table.loc[::25, MEASURED] = np.nan
    check_twins(fill(table), pd.DataFrame.copy)


def test_answers_at_both_ends_of_scales_that_are_partly_reversed_are_not_copies():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        attitude = 1.3 * rng.normal(size=(300, 1)) + rng.normal(0, 0.6, (300, 30))
        assert_disjoint(halves((3 + attitude * np.tile([1, -1], 15)).round().clip(1, 5)))


@pytest.mark.parametrize("row", range(5))
def test_one_row_that_is_repeated_in_both_splits_is_a_copy(row):
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(300, 12)))
    assert_disjoint(halves(table))
    table.iloc[10::25] = table.iloc[row]
    assert audit_disjoint(halves(table)).verdict == "fail"
