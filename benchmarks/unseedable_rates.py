"""False alarms and power of the label audit on code that cannot be seeded."""

import sys
from collections import Counter

import numpy as np

from pytest_leakaudit import audit_no_label_leakage

N_ROWS, N_COLUMNS = 100, 10
HOLDOUT = [(np.arange(70), np.arange(70, N_ROWS))]


def _weights(X, y):
    return X.T @ (y - y.mean()) / len(y)


def _bagged(X, y, entropy):
    rows = entropy.integers(len(y), size=len(y))
    return _weights(X[rows], y[rows])


def bagged_model(X, y, train, test, entropy):
    return X[test] @ _bagged(X[train], y[train], entropy)


def sampled_hard_labels(X, y, train, test, entropy):
    chance = 1 / (1 + np.exp(-8 * X[test] @ _weights(X[train], y[train])))
    return (entropy.random(len(test)) < chance).astype(int)


def one_of_two_models(X, y, train, test, entropy):
    rows = train[entropy.integers(2) :: 2]
    return X[test] @ _weights(X[rows], y[rows])


def rare_glitch(X, y, train, test, entropy):
    return X[test] @ _weights(X[train], y[train]) + 10 * (entropy.random() < 0.1)


def _best_of_three(X, y, train, judged, entropy):
    candidates = [_bagged(X[train], y[train], entropy) for _ in range(3)]
    return max(candidates, key=lambda w: np.mean((X[judged] @ w > 0) == y[judged]))


def best_of_three_on_validation(X, y, train, test, entropy):
    return X[test] @ _best_of_three(X, y, train[20:], train[:20], entropy)


def best_of_three_on_test(X, y, train, test, entropy):
    return X[test] @ _best_of_three(X, y, train, test, entropy)


def mean_of_all_labels(X, y, train, test, entropy):
    return bagged_model(X, y, train, test, entropy) + y.mean()


def fitted_on_all_rows(X, y, train, test, entropy):
    return X[test] @ _bagged(X, y, entropy)


HONEST = [
    bagged_model,
    sampled_hard_labels,
    one_of_two_models,
    rare_glitch,
    best_of_three_on_validation,
]
LEAKY = [best_of_three_on_test, mean_of_all_labels, fitted_on_all_rows]


def verdicts(subject, cv, seeds):
    """`entropy` stands for a generator that no seed reaches: each call draws further on."""
    counts = Counter()
    for seed in seeds:
        entropy = np.random.default_rng([1, seed])
        y = entropy.integers(2, size=N_ROWS)
        X = entropy.normal(size=(N_ROWS, N_COLUMNS)) + 0.2 * y[:, None]

        def fn(X, y, train, test, entropy=entropy):
            return subject(X, y, train, test, entropy)

        counts[audit_no_label_leakage(fn, X, y, cv=cv, rng=seed).verdict] += 1
    return counts


def main(n_audits):
    print(f"{'code':30}{'split':10}{'fail':>6}{'inconclusive':>14}{'pass':>6}")
    for number, subject in enumerate([*HONEST, *LEAKY]):
        for offset, (name, cv) in enumerate([("5 folds", 5), ("holdout", HOLDOUT)]):
            start = (2 * number + offset) * n_audits
            counts = verdicts(subject, cv, range(start, start + n_audits))
            print(
                f"{subject.__name__:30}{name:10}{counts['fail']:6}"
                f"{counts['inconclusive']:14}{counts['pass']:6}",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
