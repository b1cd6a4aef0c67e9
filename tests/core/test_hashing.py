import datetime as dt
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from pytest_leakaudit.core.columns import column_blocks
from pytest_leakaudit.core.hashing import (
    MISSING,
    column_weights,
    combine,
    first_equal,
    hash_block,
    hash_cells,
    hash_rows,
    shared_codes,
)

COLUMNS = {
    "n": [1, 0, None],
    "m": [5, 6, 7],
    "x": [0.5, -0.0, None],
    "z": [1.5, 2.5, 3.5],
    "flag": [True, None, False],
    "text": ["a", "", None],
    "day": [dt.datetime(2020, 1, 1), None, dt.datetime(2021, 1, 1)],
    "items": [[1, 2], [], None],
}


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame(COLUMNS),
        pa.table(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).astype({"text": "category", "day": "M8[s]", "x": "f4"}),
        pd.DataFrame(COLUMNS).set_axis(["same"] * len(COLUMNS), axis=1),
        pd.DataFrame(COLUMNS).to_numpy(),
        pl.DataFrame(COLUMNS).to_dicts(),
    ],
    ids=lambda table: type(table).__name__,
)
def test_rows_hash_alike_in_any_container(table):
    assert hash_rows(table).tolist() == hash_rows(pd.DataFrame(COLUMNS)).tolist()


@pytest.mark.parametrize("shape", [(5000, 20), (3, 40_000)])
@pytest.mark.parametrize(
    "convert", [sparse.coo_matrix, np.asfortranarray, pd.DataFrame, np.float32]
)
def test_matrices_hash_alike_in_any_layout(convert, shape):
    counts = np.random.default_rng(0).poisson(0.5, shape)
    assert np.array_equal(hash_rows(convert(counts)), hash_rows(counts))


def test_a_cell_hashes_alike_whatever_its_neighbours():
    mixed = hash_cells([1, "1", None, Decimal("2.5"), np.nan, pd.NaT, True])
    one, text, half = hash_cells([1.0])[0], hash_cells(["1"])[0], hash_cells([2.5])[0]
    assert mixed.tolist() == [one, text, MISSING, half, MISSING, MISSING, one]
    assert one != text


def test_different_rows_have_different_hashes():
    bits = (np.arange(2**16)[:, None] >> np.arange(16)) & 1
    for table in (bits, 1.0 - 2 * bits, 2**62 + np.arange(1000)):
        assert len(np.unique(hash_rows(table))) == len(table)


def test_hashes_of_columns_add_up():
    table = pd.DataFrame(COLUMNS)
    whole, weights = hash_rows(table), column_weights(len(COLUMNS))
    parts = [hash_block(block, weights[positions]) for positions, block in column_blocks(table)]
    assert np.array_equal(sum(parts), whole)
    assert np.array_equal(combine([hash_cells(table[name]) for name in table]), whole)


def test_bits_forgive_round_off_but_keep_whole_numbers_apart():
    assert len(set(hash_cells([0.1 + 0.2, 0.3]))) == 2
    assert len(set(hash_cells([0.1 + 0.2, 0.3], bits=28))) == 1
    assert len(set(hash_cells([1e12, 1e12 + 1], bits=28))) == 2


def test_equal_hashes_are_paired_and_numbered():
    values = np.random.default_rng(0).integers(3000, size=2000).tolist()
    assert first_equal(hash_cells(values)).tolist() == [values.index(value) for value in values]
    a, b = shared_codes(hash_cells(["x", "y", "x"]), hash_cells(["z", "y"]))
    assert (a.tolist(), b.tolist()) == ([0, 1, 0], [2, 1])


def test_texts_hash_apart_and_alike_in_every_process():
    texts = ["", "\0", "a\0", "é", "\ud800", *("a" * n for n in range(1, 40))]
    texts += [f"{a:8}{b:8}" for a in range(300) for b in range(300)]
    hashes = hash_cells(texts)
    assert len(set(hashes) - {0, MISSING}) == len(texts)
    assert np.array_equal(hash_cells(texts[::-1]), hashes[::-1])
    code = "from pytest_leakaudit.core.hashing import *; print(hash_cells(['a', [0.5] * 99]))"
    child = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert child.stdout.strip() == str(hash_cells(["a", [0.5] * 99]))
