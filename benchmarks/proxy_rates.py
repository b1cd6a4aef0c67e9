"""Verdicts of the proxy audit on 2,000 columns of noise, and with one proxy among them."""

from collections import Counter

import numpy as np

from pytest_leakaudit import audit_no_target_proxy

RUNS = 200
COLUMNS = 2000

LABELS = {
    "8 cases in 16 rows": lambda rng: np.arange(16) % 2,
    "12 cases in 24 rows": lambda rng: np.arange(24) % 2,
    "20 cases in 40 rows": lambda rng: np.arange(40) % 2,
    "3 cases in 100 rows": lambda rng: np.arange(100) < 3,
    "8 cases in 100 rows": lambda rng: np.arange(100) < 8,
    "3 classes in 30 rows": lambda rng: np.arange(30) % 3,
    "regression on 8 rows": lambda rng: rng.normal(size=8),
    "regression on 20 rows": lambda rng: rng.normal(size=20),
}


def main():
    print(f"{'labels':24}{'noise: fail':>12}{'inconcl.':>10}{'proxy: fail':>13}{'pass':>7}")
    for name, make in LABELS.items():
        noise, proxy = Counter(), Counter()
        for seed in range(RUNS):
            rng = np.random.default_rng(seed)
            y = make(rng)
            X = rng.normal(size=(len(y), COLUMNS))
            noise[audit_no_target_proxy(X, y).verdict] += 1 / RUNS
            X[:, 0] += 20 * y
            proxy[audit_no_target_proxy(X, y).verdict] += 1 / RUNS
        print(
            f"{name:24}{noise['fail']:>12.3f}{noise['inconclusive']:>10.3f}"
            f"{proxy['fail']:>13.3f}{proxy['pass']:>7.3f}"
        )


if __name__ == "__main__":
    main()
