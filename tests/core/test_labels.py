import numpy as np
import pandas as pd
import pytest

from pytest_leakaudit.core.labels import read_labelled, read_labels


@pytest.mark.parametrize(
    ("y", "task"),
    [
        ([0, 1] * 3, "classification"),
        ([0.5, 2.5] * 3, "classification"),
        ([0, 1, 2, 1], "classification"),
        ([10, 20, 30] * 10, "classification"),
        (list(range(50)) * 10, "classification"),
        (pd.Series(range(100, 140), dtype="category"), "classification"),
        ([0.1, 0.2, 0.3] * 10, "regression"),
        ([250, 310, 480, 120], "regression"),
        (list(range(100, 2100, 100)) * 10, "regression"),
        (list(range(50)), "regression"),
    ],
)
def test_the_task_follows_from_the_labels(y, task):
    assert read_labels(y, len(y)).task == task


def test_a_label_column_left_in_the_features_is_taken_out():
    frame = pd.DataFrame({"x": [1, 2], "label": [0, 1]})
    assert list(read_labelled(frame, frame["label"])[0]) == ["x"]
    other = pd.Series([1, 0], name="x")
    assert list(read_labelled(frame, other)[0]) == ["x", "label"]


def test_numbers_held_as_objects_are_numbers():
    labels = read_labels(np.array([1.5, None, 3, 4], dtype=object), 4)
    assert (labels.task, labels.known.tolist()) == ("regression", [True, False, True, True])
