"""How often the disjoint audit fails honest coarse tables, and finds one copied row."""

import numpy as np
import pandas as pd
from scipy import sparse

from pytest_leakaudit import audit_disjoint

RUNS = 400


def one_hot(n_variables):
    def make(rng, n):
        return np.eye(4)[rng.integers(0, 4, (n, n_variables))].reshape(n, -1)

    return make


def survey(rng, n):
    """Twelve answers from 1 to 5 that follow one attitude."""
    answers = 3 + rng.normal(size=(n, 1)) + rng.normal(0, 0.6, (n, 12))
    return np.clip(np.round(answers), 1, 5)


def towns(rng, n):
    """A few large towns and many small ones, each with its coordinates."""
    weights = 1 / np.arange(1, 301)
    town = rng.choice(300, n, p=weights / weights.sum())
    table = pd.DataFrame(rng.normal(size=(300, 3))[town], columns=["lat", "lon", "height"])
    return table.assign(town=[f"town{t}" for t in town], plan=rng.integers(0, 4, n))


def rounded(rng, n):
    """Age, sex, and two measurements with one decimal."""
    measured = np.round(rng.normal([26, 5], [4, 1], (n, 2)), 1)
    return np.c_[rng.integers(20, 90, n), rng.integers(0, 2, n), measured]


def short_texts(rng, n):
    """Counts of about five words from a vocabulary of 2,000."""
    weights = 1 / np.arange(1, 2001)
    rows = np.repeat(np.arange(n), rng.poisson(5, n))
    words = rng.choice(2000, len(rows), p=weights / weights.sum())
    return sparse.csr_array((np.ones(len(rows)), (rows, words)), shape=(n, 2000))


COARSE = {
    "one-hot, 3 variables": one_hot(3),
    "one-hot, 10 variables": one_hot(10),
    "20 coin flips": lambda rng, n: rng.random((n, 20)) < 0.5,
    "survey": survey,
    "towns": towns,
    "rounded": rounded,
    "short texts": short_texts,
}
FINE = {
    "22 coin flips": lambda rng, n: rng.random((n, 22)) < 0.5,
    "one-hot, 20 variables": one_hot(20),
    "3 measurements": lambda rng, n: rng.normal(size=(n, 3)),
    "8 with one decimal": lambda rng, n: np.round(rng.normal(size=(n, 8)), 1),
}


def halves(table, copied=False):
    """Four fifths and one fifth; with `copied`, the first row is in both."""
    rows = np.arange(table.shape[0])
    cut = len(rows) * 4 // 5
    take = getattr(table, "iloc", table)
    return {"train": take[rows[:cut]], "test": take[np.r_[rows[cut:], rows[: int(copied)]]]}


def main():
    print(f"{'table':24}{'rows':>7}{'honest: fail':>13}{'pass':>13}{'copy: fail':>13}{'pass':>13}")
    for name, make in (COARSE | FINE).items():
        for n in (200, 2000):
            tables = [make(np.random.default_rng(seed), n) for seed in range(RUNS)]
            honest, copied = (
                [audit_disjoint(halves(table, copy)).verdict for table in tables]
                for copy in (False, True)
            )
            counts = (runs.count(v) for runs in (honest, copied) for v in ("fail", "pass"))
            print(f"{name:24}{n:>7}" + "".join(f"{count / RUNS:>13.3f}" for count in counts))


if __name__ == "__main__":
    main()
