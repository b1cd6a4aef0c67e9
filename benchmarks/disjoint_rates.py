"""How often the disjoint audit fails honest tables, and finds copies and near copies."""

import io
import itertools

import numpy as np
import pandas as pd
from PIL import Image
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


def questionnaire(rng, n):
    """Forty such answers, so that some respondents give the top one throughout."""
    return np.clip(np.round(3.3 + rng.normal(size=(n, 1)) + rng.normal(0, 0.7, (n, 40))), 1, 5)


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
    "questionnaire": questionnaire,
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


SPELLINGS = {
    "dates": lambda days: days,
    "month first": lambda days: days.strftime("%m/%d/%Y"),
    "whole numbers": lambda days: days.strftime("%Y%m%d").astype(int),
    "decimal years": lambda days: days.year + days.day_of_year / 366,
    "named waves": lambda days: [f"wave {day}" for day in days.day_of_year],
}
PANEL_SHAPES = [(3, 100), (30, 12), (150, 5), (200, 2)]


def panel(rng, n_stores, n_weeks, spelling):
    """Stores with fixed traits and one weekly figure, split in time."""
    store, week = np.tile(np.arange(n_stores), n_weeks), np.repeat(np.arange(n_weeks), n_stores)
    table = pd.DataFrame(rng.normal(size=(n_stores, 3))[store], columns=["lat", "lon", "area"])
    days = pd.Timestamp("2021-01-14") + pd.to_timedelta(7 * week, "D")
    table = table.assign(
        store=store,
        about=sentences(rng, n_stores, 8)[store],
        when=SPELLINGS[spelling](days),
        sales=rng.poisson(rng.choice([0.3, 20, 1000]), len(store)),
    )
    is_past = week < n_weeks * 3 // 4
    return {"train": table[is_past], "test": table[~is_past]}


def sentences(rng, n, n_words):
    """Words from a vocabulary of 5,000, as unevenly used as in a language."""
    letters = np.random.default_rng(0).choice(list("etaoinshrdlucmfw"), (5000, 8))
    words = np.array(["".join(row[: 2 + rank % 7]) for rank, row in enumerate(letters)], object)
    weights = 1 / np.arange(1, 5001)
    chosen = words[rng.choice(5000, (n, n_words), p=weights / weights.sum())]
    return np.array([" ".join(row) for row in chosen], dtype=object)


def reworded(rng, text):
    words = text.split()
    words[rng.integers(len(words))] = "other"
    return " ".join(words)


def sequences(rng, n):
    return np.array(["".join(row) for row in rng.choice(list("ACGT"), (n, 200))], dtype=object)


def mutated(rng, sequence):
    bases = list(sequence)
    for place in rng.choice(len(bases), len(bases) // 50, replace=False):
        bases[place] = rng.choice([base for base in "ACGT" if base != bases[place]])
    return "".join(bases)


def pictures(rng, n):
    """Smooth patches of colour, 64 pixels square."""
    seeds = rng.integers(256, size=(n, 6, 6, 3), dtype=np.uint8)
    return np.array([Image.fromarray(seed).resize((64, 64)) for seed in seeds])


def resaved(rng, pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=int(rng.integers(30, 90)))
    return np.asarray(Image.open(file))


def measurements(width):
    return lambda rng, n: rng.normal(size=(n, width))


def jittered(scale):
    return lambda rng, row: row + rng.normal(0, scale, len(row))


NEAR = {
    "one word in 20 replaced": (lambda rng, n: sentences(rng, n, 20), reworded),
    "one word in 10 replaced": (lambda rng, n: sentences(rng, n, 10), reworded),
    "DNA, 98% identical": (sequences, mutated),
    "images saved as JPEG": (pictures, resaved),
    "embeddings, cosine 0.95": (measurements(128), jittered(0.33)),
    "8 numbers, 5% noise": (measurements(8), jittered(0.05)),
    "3 numbers, 5% noise": (measurements(3), jittered(0.05)),
}


def near_copies(name, seed, n=500):
    """The verdict on honest splits, and the share of 20 near copies that is then found."""
    rng, (make, change) = np.random.default_rng(seed), NEAR[name]
    train, test = halves(make(rng, n)).values()
    copies = np.array([change(rng, row) for row in train[:20]], dtype=train.dtype)
    honest, leaky = (
        audit_disjoint({"train": train, "test": part}, similar=0.9)
        for part in (test, np.concatenate([test, copies]))
    )
    return honest.verdict, leaky.n_overlapping / len(copies)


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

    cases = itertools.product(PANEL_SHAPES, SPELLINGS, range(RUNS // 8))
    verdicts = [
        audit_disjoint(panel(np.random.default_rng(seed), *shape, spelling)).verdict
        for shape, spelling, seed in cases
    ]
    print(f"\npanels split in time: {verdicts.count('fail')} of {len(verdicts):,} fail")

    print(f"\n{'similar=0.9, 500 rows':31}{'honest: fail':>13}{'found':>13}")
    for name in NEAR:
        verdicts, found = zip(*(near_copies(name, seed) for seed in range(RUNS // 4)), strict=True)
        print(f"{name:31}{verdicts.count('fail') / len(verdicts):>13.3f}{np.mean(found):>13.3f}")


if __name__ == "__main__":
    main()
