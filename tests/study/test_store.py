import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.tree import DecisionTreeClassifier

from pytest_leakaudit.datasets import null_dataset
from pytest_leakaudit.study import permuted_labels, run_study, runner, synthetic, verify_study

from .subjects import Centroids, contents, edit, small_study

X, y = null_dataset(30, 80)
FORMAT_1 = Path(__file__).with_name("format_1")

KILLED_RUN = """
import os, sys
from tests.study.subjects import small_study

def die_before_the_third_replicate_lands(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(os.sep + "2.json"):
        os._exit(9)

sys.addaudithook(die_before_the_third_replicate_lands)
small_study(out=sys.argv[1])
"""


@pytest.fixture
def ran(monkeypatch):
    seeds, run = [], runner.run_replicate
    monkeypatch.setattr(runner, "run_replicate", lambda p, seed: seeds.append(seed) or run(p, seed))
    return seeds


def test_a_killed_run_loses_only_the_replicate_in_flight(tmp_path, ran):
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    process = subprocess.run([sys.executable, "-c", KILLED_RUN, killed], cwd=FORMAT_1.parents[2])
    assert process.returncode == 9
    assert "2 replicates missing: 2, 3" in str(verify_study(killed))
    resumed = small_study(out=killed)
    assert ran == [2, 3]
    assert resumed.to_dict() == small_study(out=whole).to_dict()
    assert contents(killed) == contents(whole)
    assert verify_study(killed).verdict == "pass"


def test_more_or_fewer_replicates_reuse_the_folder_and_overwrite_nothing(tmp_path, ran):
    small_study(out=tmp_path, replicates=range(2))
    stamps = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.json")}
    small_study(out=tmp_path, replicates=range(3))
    assert small_study(out=tmp_path, replicates=[1]).replicates == (1,)
    assert ran == [0, 1, 2]
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}
    assert verify_study(tmp_path, n_reruns=0).n_summaries == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"k": 5}, r"other settings: k is 5 \(stored: 4\)"),
        ({"cv": 2}, "cv is 2"),
        ({"target": 0.85}, "target is 0.85"),
        ({"n_shams": 2}, "n_shams is 2"),
        ({"model": DecisionTreeClassifier(max_features=1.0)}, "max_features is 1.0"),
        ({"model": Centroids()}, "model.estimator"),
        ({"data": (X[::-1], y)}, "other data: data.sha256"),
        ({"data": (X, y[::-1])}, "other data: data.sha256"),
        ({"data": permuted_labels(X, y)}, "other data: data.kind"),
    ],
)
def test_another_protocol_or_other_data_is_refused(tmp_path, changes, message):
    settings = {"data": (X, y), "model": DecisionTreeClassifier(max_features=1), "out": tmp_path}
    small_study(**settings, replicates=[0])
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        small_study(**{**settings, **changes})
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: os.truncate(path, 100), "truncated.*delete it"),
        (lambda path: edit(path, lambda r: r.update(target=1), reseal=False), "checksum"),
        (lambda path: shutil.copy(path.with_name("0.json"), path), "another study or replicate"),
        (lambda path: (path.parents[1] / "study.json").unlink(), "no study.json"),
        (
            lambda path: edit(path.parents[1] / "study.json", lambda m: m.update(format=2)),
            "upgrade",
        ),
    ],
)
def test_a_damaged_store_is_not_resumed(tmp_path, damage, message):
    small_study(out=tmp_path, replicates=range(2))
    damage(tmp_path / "replicates" / "1.json")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        small_study(out=tmp_path)
    assert contents(tmp_path) == before


def test_resuming_with_other_versions_is_noted(tmp_path):
    small_study(out=tmp_path, replicates=[0])
    edit(tmp_path / "replicates" / "0.json", lambda r: r["environment"].update(numpy="1.0"))
    assert "different library versions" in str(small_study(out=tmp_path))


def test_format_1_verifies_and_resumes(tmp_path, ran):
    """The folder is a release's output: never regenerate it."""
    out = shutil.copytree(FORMAT_1, tmp_path / "study")
    assert verify_study(out).verdict == "pass"
    assert verify_study(out, model=Centroids()).verdict != "fail"
    result = run_study(
        synthetic(12, 40, 2, 1.0),
        model=Centroids(),
        k=3,
        cv=2,
        n_shams=2,
        replicates=[0, 1],
        out=out,
    )
    assert ran == []
    assert result.recovery["E"] == 1
    assert contents(out) == contents(FORMAT_1)
