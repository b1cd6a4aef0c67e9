import functools
import json
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from benchmarks.chance_rates import best_of, holdout_auc, noise_data
from pytest_leakaudit import AuditFailure, assert_chance_under_null, audit_chance_under_null
from pytest_leakaudit.leakage.gain.metrics import roc_auc

X, Y = noise_data(0, 120)
honest = best_of(1)


def run(fn, X=X, y=Y, **options):
    return audit_chance_under_null(fn, X, y, **{"chance": 0.5} | options)


def nearest_neighbour_auc(X, y, train, test):
    distances = np.linalg.norm(X[test, None] - X[train], axis=2)
    return roc_auc_score(y[test], y[train][distances.argmin(axis=1)])


def test_selection_before_cross_validation():
    wide = np.random.default_rng(0).normal(size=(120, 300))

    def leaky(X, y):
        selected = SelectKBest(k=10).fit_transform(X, y)
        return cross_val_score(GaussianNB(), selected, y, cv=2, scoring="roc_auc").mean()

    def repaired(X, y):
        model = make_pipeline(SelectKBest(k=10), GaussianNB())
        return cross_val_score(model, X, y, cv=2, scoring="roc_auc").mean()

    with pytest.raises(AuditFailure, match="`leaky` beats chance") as failure:
        assert_chance_under_null(leaky, wide, Y, chance=0.5)
    assert failure.value.result.n_repeats == 10
    assert_chance_under_null(repaired, wide, Y, chance=0.5)


def test_oversampling_before_the_split():
    def oversampled(rows, y):
        return np.r_[rows, np.repeat(rows[y[rows] == 1], 3)]

    def leaky(X, y):
        rows = np.random.permutation(oversampled(np.arange(120), y))
        return nearest_neighbour_auc(X, y, rows[::2], rows[1::2])

    def repaired(X, y):
        return nearest_neighbour_auc(X, y, oversampled(np.arange(60), y), np.arange(60, 120))

    y = (np.arange(120) % 4 == 0).astype(int)
    assert (run(leaky, y=y).verdict, run(repaired, y=y).verdict) == ("fail", "pass")


PATIENT = np.arange(120) // 2


def by_row(X, y):
    rows = np.random.default_rng(0).permutation(120)
    return nearest_neighbour_auc(X, y, rows[:60], rows[60:])


def by_patient(X, y):
    return nearest_neighbour_auc(X, y, np.r_[0:60], np.r_[60:120])


def test_one_patient_on_both_sides():
    visits, y = X[PATIENT] + 0.1 * X, PATIENT % 2
    assert run(by_row, visits, y, groups=PATIENT).verdict == "fail"
    assert run(by_patient, visits, y, groups=PATIENT).verdict == "pass"
    assert "pass groups=" in str(run(by_patient, visits, y))
    assert "several labels" in str(run(by_patient, visits, Y, groups=PATIENT))


@pytest.mark.parametrize("groups", [np.arange(120) // 10, None])
def test_a_score_that_is_always_perfect_fails(groups):
    patient = np.arange(120) // 10
    result = run(by_row, X[patient], patient % 2, groups=groups)
    assert (result.verdict, set(result.scores)) == ("fail", {1})


def test_scoring_the_labels_against_themselves_fails():
    assert run(lambda X, y: roc_auc(y == 1, X[:, 0] + 99 * y)).verdict == "fail"


def test_a_selection_kept_from_the_first_call_is_inconclusive():
    kept = {}

    def experiment(X, y):
        if "columns" not in kept:
            kept["columns"] = SelectKBest(k=3).fit(X, y).get_support()
        return honest(X[:, kept["columns"]], y)

    result = run(experiment)
    assert result.verdict == "inconclusive"
    assert "SelectKBest" in result.headline


def test_a_pass_has_no_standing_note():
    assert run(honest).notes == ()


@pytest.mark.parametrize("shortfall", [0.06, 0.09])
def test_a_chance_level_set_too_high_names_the_level(shortfall):
    result = run(honest, chance=0.5 + shortfall)
    assert result.verdict == "inconclusive"
    assert f"chance={result.mean:.2f}" in result.advice
    assert run(honest, chance=round(result.mean, 2)).verdict == "pass"


def test_r2_may_fall_further_below_zero():
    result = run(lambda X, y: honest(X, y) - 0.62, chance=0)
    assert result.verdict == "pass"
    assert "below chance" in result.notes[0]


@pytest.mark.parametrize("raises", [True, False])
@pytest.mark.parametrize("n_rows", [40, 200])
def test_a_selector_that_keeps_nothing_on_noise(n_rows, raises):
    def experiment(X, y, selects_first):
        def z(rows):
            return (y[rows] - 0.5) @ X[rows] / np.sqrt(len(y[rows]) / 4)

        scores = []
        for test in (np.arange(n_rows) // 2 % 3 == fold for fold in range(3)):
            keep = abs(z(slice(None) if selects_first else ~test)) > 2.2
            if not keep.any():
                return 1 / 0 if raises else np.nan
            scores.append(roc_auc(y[test] == 1, X[test][:, keep] @ z(~test)[keep]))
        return np.mean(scores)

    X, y = noise_data(0, n_rows)
    X[:, 0] += 3 * y
    leaky, repaired = (run(functools.partial(experiment, selects_first=s), X, y) for s in (1, 0))
    assert leaky.verdict == "fail" != repaired.verdict
    assert "gave no score" in leaky.notes[0]


def test_an_experiment_that_never_scores_on_noise_is_inconclusive():
    result = run(lambda X, y: 0.9 if np.all(y[::2] == 0) else 1 / 0, n_repeats=20)
    assert (result.verdict, result.scores) == ("inconclusive", ())
    json.dumps(result.to_dict(), allow_nan=False)


def test_several_label_columns_move_together():
    frame = (
        pd.DataFrame(X).add_prefix("x").assign(first=Y, twice=2 * Y, third=X[:, 0] > 0.1 * X[:, 1])
    )

    def experiment(X, y, top):
        assert (y["twice"] == 2 * y["first"]).all()
        return holdout_auc(X.to_numpy(), y["third"].to_numpy(), 0, top)

    results = [
        run(functools.partial(experiment, top=top), frame, ["first", "twice", "third"])
        for top in (3, None)
    ]
    assert [result.verdict for result in results] == ["fail", "pass"]


def test_the_same_image_on_both_sides_needs_no_groups():
    assert run(by_row, X[PATIENT], PATIENT % 2).verdict == "fail"
    assert run(by_patient, X[PATIENT], PATIENT % 2).verdict == "pass"


def test_the_same_path_on_both_sides_needs_no_groups():
    def experiment(paths, y):
        return by_row(X[[int(path[6:-4]) for path in paths]], y)

    assert run(experiment, [f"scans/{row}.png" for row in PATIENT], PATIENT % 2).verdict == "fail"
    assert run(experiment, [f"scans/{row}.png" for row in range(120)]).verdict == "pass"


def test_coarse_rows_are_not_taken_for_copies():
    coarse = (X[:, :3] > 0).astype(float)
    result = run(
        lambda X, y: holdout_auc(X + 1e-6 * np.arange(120)[:, None], y, 0),
        coarse,
        coarse.sum(1) > 1,
    )
    assert result.verdict == "pass"


def test_the_best_seed():
    results = [run(best_of(3), *noise_data(seed, 120), rng=seed) for seed in range(8)]
    assert np.mean([result.mean for result in results]) == pytest.approx(0.55, abs=0.015)
    assert sum(result.verdict == "fail" for result in results) >= 7


def test_real_signal_and_a_noisy_score_pass_and_say_what_could_hide():
    for seed in range(5):
        X, y = noise_data(seed, 50)
        result = assert_chance_under_null(honest, X + y[:, None], y, chance=0.5, rng=seed)
        assert f"a gain of up to {result.interval[1] - 0.5:.3f}" in str(result)


def test_a_steady_score_stops_early():
    assert run(lambda X, y: 0.5 + (honest(X, y) - 0.5) / 10).n_repeats == 10


@pytest.mark.parametrize(
    ("fn", "options", "message"),
    [
        (lambda X, y: 0.5, {}, "same score"),
        (lambda X, y: 0.9, {}, "same score"),
        (lambda X, y: 1.0, {}, "same score"),
        (lambda X, y: holdout_auc(X, np.arange(120) % 2, 0) + 0.3, {}, "same score"),
        (lambda X, y: max(y.mean(), 0.9), {}, "same score"),
        (lambda X, y: -honest(X, y), {}, "far below"),
        (honest, {"chance": 0.7}, "far below"),
        (honest, {"n_repeats": 1}, "too few"),
        (honest, {"n_repeats": 3}, "too few"),
        (lambda X, y: 5 * honest(X, y) - 2, {"n_repeats": 10}, "too few"),
    ],
)
def test_inconclusive(fn, options, message):
    result = run(fn, **options)
    assert result.verdict == "inconclusive"
    assert message in result.headline
    json.dumps(result.to_dict(), allow_nan=False)


def test_workers_change_nothing():
    def experiment(X, y):
        return holdout_auc(X, y, np.random.randint(99)) + random.random() / 1e6

    alone = run(experiment, n_jobs=1)
    assert 10 < alone.n_repeats < 300
    assert run(experiment, n_jobs=2) == alone
    assert run(experiment, rng=1).scores[:10] != alone.scores[:10]


@pytest.mark.parametrize("fn", [honest, best_of(8)])
def test_order_and_label_names_do_not_matter(fn):
    expected, rng = run(fn), np.random.default_rng(0)
    names = np.array(["well", "ill"])[Y]
    renamed = run(lambda X, y: fn(X, (y == "ill").astype(int)), X[:, rng.permutation(30)], names)
    assert renamed.scores == expected.scores
    rows = rng.permutation(120)
    assert run(fn, X[rows], Y[rows]).verdict == expected.verdict


def with_extras(features, target, groups, seed, tmp_path, folds=5):
    assert (len(groups), type(seed), list(tmp_path.iterdir()), folds) == (120, int, [], 5)
    (tmp_path / "model").touch()
    return honest(features, target)


@pytest.mark.parametrize(
    "fn",
    [
        with_extras,
        lambda df, labels: honest(df, labels),
        lambda y, X: honest(X, y),
        lambda a, b, /: np.array([honest(a, b)]),
        lambda data, target=None: honest(data, target),
        lambda *arguments: honest(*arguments),
        functools.partial(holdout_auc, seed=0),
    ],
)
def test_signatures(fn):
    options = {"groups": np.arange(120), "n_repeats": 5}
    assert run(fn, **options).scores == run(honest, **options).scores


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_label_column_with_gaps(frame):
    table = frame({"a": X[:, 0], "label": np.where(np.arange(120) < 20, np.nan, Y)})

    def experiment(df):
        values = df.to_numpy()
        assert type(df) is frame
        assert np.isnan(values[:20, 1]).all()
        return honest(values[20:, :1], values[20:, 1])

    assert run(experiment, table, "label").verdict == "pass"


@pytest.mark.parametrize("table", [sparse.csr_array(X), [f"text {row}" for row in range(120)]])
def test_the_table_keeps_its_type(table):
    def experiment(given, y):
        assert type(given) is type(table)
        return honest(X, y)

    assert run(experiment, table).verdict == "pass"


def test_inputs_and_global_state_are_left_alone():
    def experiment(X, y):
        score = holdout_auc(X, y, np.random.randint(9))
        X[:], y[:] = 0, 0
        return score

    features, y, state = X.copy(), Y.copy(), np.random.get_state()[1].copy()
    assert run(experiment, features, y).verdict == "pass"
    assert np.array_equal(features, X)
    assert np.array_equal(y, Y)
    assert np.array_equal(np.random.get_state()[1], state)


def test_an_error_keeps_its_type():
    with pytest.raises(ZeroDivisionError, match="permutation 1 of the labels"):
        run(lambda X, y: 1 / 0)


@pytest.mark.parametrize(
    ("fn", "options", "error", "message"),
    [
        (honest, {"chance": None}, TypeError, "chance must be a number"),
        (honest, {"tolerance": -1}, ValueError, "-1"),
        (honest, {"n_repeats": 0}, ValueError, "at least 1"),
        (honest, {"y": None}, TypeError, "got None"),
        (honest, {"y": Y * 0}, ValueError, "one class"),
        (GaussianNB(), {}, TypeError, "bare estimator"),
        (lambda X: 0.5, {}, TypeError, "takes no labels"),
        (lambda model, X, y: 0.5, {}, TypeError, "requires `model`"),
        (lambda X, y, groups: 0.5, {}, TypeError, "pass groups="),
        (lambda X, y: np.ones(5), {}, TypeError, "one score"),
        (lambda X, y: None, {}, TypeError, "got None"),
        (lambda X, y: np.nan, {}, ValueError, "returned nan"),
    ],
)
def test_misuse(fn, options, error, message):
    with pytest.raises(error, match=message):
        run(fn, **options)


@pytest.mark.parametrize("task", ["classes", "amounts"])
def test_a_patient_on_both_sides_when_a_few_change_their_label(task):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), rng.integers(2, 7, 40))
    rows = np.arange(len(groups))
    visits = rng.normal(size=(40, 6))[groups] + rng.normal(0, 0.1, (len(rows), 6))
    y = (
        (groups % 2) ^ (rows % 25 == 0)
        if task == "classes"
        else groups + rng.normal(size=len(rows))
    )

    def experiment(held_out):
        def score(X, permuted):
            assert np.array_equal(np.sort(permuted), np.sort(y))
            high = permuted > y.mean()
            return nearest_neighbour_auc(X, high, rows[~held_out], rows[held_out])

        return score

    assert run(experiment(rows % 3 == 0), visits, y, groups=groups).verdict == "fail"
    assert run(experiment(groups < 20), visits, y, groups=groups).verdict == "pass"


@pytest.mark.parametrize(
    ("n_groups", "verdict"), [(2, "inconclusive"), (4, "inconclusive"), (6, "pass")]
)
def test_a_handful_of_groups_never_passes(n_groups, verdict):
    groups = np.arange(120) % n_groups
    result = run(lambda X, y: roc_auc_score(y, X[:, 0]), y=groups % 2, groups=groups)
    assert result.verdict == verdict


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_label_column_left_among_the_features(frame):
    df = frame({"a": X[:, 0], "b": X[:, 1], "label": Y})

    def leaky(X, y):
        return honest(X.to_numpy(), y.to_numpy())

    def repaired(X, y):
        assert X["label"].to_list() == y.to_list()
        return leaky(X[["a", "b"]], y)

    assert run(leaky, df, df["label"]).verdict == "fail"
    assert run(repaired, df, df["label"]).verdict == "pass"


def test_labels_that_are_read_from_a_file_are_not_permuted(tmp_path):
    np.save(tmp_path / "y.npy", Y)

    def experiment(X, y):
        chosen = SelectKBest(k=1).fit_transform(X, np.load(tmp_path / "y.npy"))
        return roc_auc(y == 1, chosen[:, 0])

    assert "has its own labels" in run(experiment).headline
