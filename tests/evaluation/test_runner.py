import time
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_info, threadpool_limits

from skactive import compare_strategies
from skactive.evaluation import labels
from skactive.evaluation.runner import Trace

QUICK = {"strategies": "margin", "budget": 20, "cv": 3, "random_state": 0, "progress": False}


@pytest.fixture
def played(monkeypatch):
    """List the runs that are really played, and press Ctrl-C once `limit` of them are done."""

    class Played(list):
        limit = None

    runs, play = Played(), labels._play

    def counted(task, method, fold, trace):
        if len(runs) == runs.limit:
            raise KeyboardInterrupt
        runs.append(type(method).__name__)
        play(task, method, fold, trace)

    monkeypatch.setattr(labels, "_play", counted)
    return runs


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_and_backend_do_not_change_the_result(blobs, backend):
    expected = compare_strategies(ExtraTreesClassifier(3), *blobs, **QUICK)
    with parallel_config(backend=backend):
        result = compare_strategies(ExtraTreesClassifier(3), *blobs, n_jobs=2, **QUICK)
    pd.testing.assert_frame_equal(result.curves, expected.curves, check_exact=True)


def test_runs_use_one_thread_and_give_the_others_back(blobs):
    def threads(*_):
        return max(pool["num_threads"] for pool in threadpool_info())

    with threadpool_limits(2):
        result = compare_strategies(GaussianNB(), *blobs, scoring=threads, **QUICK | {"cv": 2})
        assert threads() == 2
    assert set(result.curves["score"]) == {1}


def test_one_failing_run_is_named_and_the_rest_are_kept(blobs):
    X, y = blobs

    def fragile(model, candidates):
        if not (candidates == X[0]).all(axis=1).any():
            raise OSError("disk full")
        return candidates[:, 0]

    halves = np.arange(60), np.arange(60, 120)
    options = QUICK | {"strategies": [fragile], "cv": [halves, halves[::-1]]}
    with pytest.warns(FitFailedWarning, match=r"'fragile', repeats \[1\]: OSError: disk full"):
        result = compare_strategies(GaussianNB(), X, y, **options)
    assert result.summary()["repeats"].to_dict() == {"fragile": 1, "random": 2}
    assert "in fragile" in result.failures.loc[0, "traceback"]
    assert "Failed runs of 'fragile': 1." in repr(result)


def test_a_learner_that_asks_twice_fails_and_a_lost_baseline_establishes_nothing(blobs):
    class Stuck:
        rows: ClassVar = [0]

        def fit(self, X, y):
            pass

        def query(self, n):
            return self.rows

    options = QUICK | {"strategies": {"margin": "margin", "random": Stuck()}}
    with pytest.warns(FitFailedWarning, match="distinct, new rows"):
        result = compare_strategies(GaussianNB(), *blobs, **options)
    assert result.summary()["verdict"].to_dict() == {"margin": "not established"}


def test_when_every_run_fails_the_cause_is_raised(blobs):
    with pytest.raises(ValueError, match=r"(?s)Every run failed.*NaN"):
        compare_strategies(GaussianNB(), blobs[0] * np.nan, blobs[1], **QUICK)


def test_an_interrupted_comparison_resumes(blobs, tmp_path, played):
    options = QUICK | {"random_state": None, "cache": tmp_path / "runs"}
    played.limit = 4
    with pytest.raises(KeyboardInterrupt):
        compare_strategies(GaussianNB(), *blobs, **options)
    played.limit = None
    resumed = compare_strategies(GaussianNB(), *blobs, **options)
    assert len(played) == 6 + 2  # one replay for each method
    fresh = compare_strategies(GaussianNB(), *blobs, **QUICK)
    pd.testing.assert_frame_equal(resumed.curves, fresh.curves, check_exact=True)
    pd.testing.assert_frame_equal(resumed.picks["margin", 0], fresh.picks["margin", 0])


def test_only_new_or_damaged_runs_are_played(blobs, tmp_path, played):
    options = QUICK | {"cache": tmp_path}
    compare_strategies(GaussianNB(), *blobs, **options)
    played.clear()
    compare_strategies(GaussianNB(), *blobs, **options | {"strategies": ["entropy", "margin"]})
    assert sorted(played) == ["ActiveLearner"] * (3 + 1) + ["RandomLabels"]  # with two replays
    played.clear()
    compare_strategies(GaussianNB(), *blobs, n_seeds=2, **options)
    assert len(played) == 6 + 2
    played.clear()
    for file in tmp_path.glob("*/*"):
        file.write_bytes(file.read_bytes()[:-9])
    compare_strategies(GaussianNB(), *blobs, **options)
    assert len(played) == 6


def test_no_change_reuses_a_stale_run(blobs, tmp_path, played):
    X, y = blobs
    arguments = {"estimator": GaussianNB(), "X": X, "y": y, "cache": tmp_path} | QUICK | {"cv": 2}
    nudged = X.copy()
    nudged[77, 2] += 1e-9
    changes = [
        {},
        {"X": nudged},
        {"y": y[::-1]},
        {"estimator": GaussianNB(var_smoothing=0.1)},
        {"budget": 19},
        {"batch_size": 9},
        {"n_initial": 9},
        {"max_pool": 50},
        {"scoring": "f1_macro"},
        {"random_state": 1},
        {"cost": np.ones(120)},
    ]
    for change in changes:
        played.clear()
        compare_strategies(**arguments | change)
        assert len(played) == 4, change


def test_the_clock_stops_for_scoring(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    trace = Trace()
    for n in (1, 2):
        now[0] += 2
        with trace.step(n=n):
            now[0] += 50
    assert [step["seconds"] for step in trace.steps] == [2, 4]


def test_seconds_as_the_axis_and_the_progress_bar(blobs, capsys):
    result = compare_strategies(GaussianNB(), *blobs, **QUICK | {"progress": True})
    assert "6/6" in capsys.readouterr().err
    timed = result.using(spent="seconds")
    assert timed.curves["spent"].tolist() == result.steps["seconds"].tolist()
    assert timed.scores("margin").iloc[:, -1].tolist() == result.scores("margin")[20].tolist()
