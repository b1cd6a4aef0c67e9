"""Small seeded datasets for the leakage tests."""

import numpy as np
import pandas as pd


def arrays(n=120, p=8, signal=0.8, seed=0, prevalence=0.5):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < prevalence).astype(int)
    X = rng.normal(size=(n, p))
    X[:, :2] += signal * y[:, None]
    return X, y


def wide_noise():
    return arrays(p=300, signal=0)


def imbalanced():
    return arrays(n=150, prevalence=0.25)


def with_gaps():
    X, y = arrays()
    X[[3, 40, 77, 101], 0] = np.nan
    return X, y


def continuous():
    X, _ = arrays(p=30)
    return X, X[:, 0] + np.random.default_rng(1).normal(size=len(X))


def three_classes():
    X, y = arrays(n=150)
    return X, y + (X[:, 2] > 0.5)


def segments():
    """A series whose anomalies come in runs."""
    y = np.zeros(200, dtype=int)
    for start in range(10, 200, 30):
        y[start : start + 8] = 1
    return np.random.default_rng(0).normal(size=(200, 1)) + 1.2 * y[:, None], y


def customers(n=160, seed=0):
    """A frame, and the name of its label column."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": rng.permutation(n) + 1000,
            "city": rng.choice([f"city {i}" for i in range(25)], n),
            "age": rng.normal(40, 10, n),
            "spend": rng.lognormal(size=n),
        }
    )
    frame.insert(3, "churn", (frame["age"] + rng.normal(0, 15, n) > 42).astype(int))
    return frame, "churn"


def customers_apart():
    frame, label = customers()
    return frame.drop(columns=label), frame[label]


def customers_with_gaps():
    frame, label = customers()
    frame.loc[[5, 50, 90, 140], "age"] = np.nan
    return frame, label


def reviews(n=90):
    rng = np.random.default_rng(0)
    words = [f"word{i}" for i in range(150)]
    return [" ".join(rng.choice(words, 8)) for _ in range(n)], rng.integers(2, size=n)
