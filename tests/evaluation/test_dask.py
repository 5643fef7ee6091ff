"""Everything that runs in parallel, on a real cluster of two worker processes on loopback."""

import os
import signal
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.naive_bayes import GaussianNB

from skactive import (
    BayesianDesigner,
    FeatureSetSearch,
    TimeSeriesFeatures,
    collect_meta_data,
    compare_designers,
    compare_searches,
    compare_strategies,
)

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("dask")

FUNCTIONS = ["mean", "variance", "skewness", "kurtosis"]


@pytest.fixture(scope="module")
def client():
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=no_dashboard,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    """Send joblib's work to the cluster, and check that some really went there."""

    @contextmanager
    def context():
        client.wait_for_workers(2, timeout=120)
        before = client.cluster.scheduler.n_tasks
        with parallel_config(backend="dask"):
            yield
        assert client.cluster.scheduler.n_tasks > before

    return context


def kill_worker_once(folder, after):
    """Make a function that kills the worker calling it, once `after` calls have gone before."""

    def maybe_die():
        with suppress(ValueError, FileExistsError):
            distributed.get_worker()  # raises in the process that runs the tests
            with (folder / "calls").open("ab") as calls:
                calls.write(b".")
            if (folder / "calls").stat().st_size > after:
                (folder / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    return maybe_die


def test_designers(on_cluster):
    def compare(n_jobs):
        designers = {"gp": BayesianDesigner(goal="minimize", space={"x": (0, 1)})}
        return compare_designers(designers, lambda x: (x - 0.3) ** 2, 5, 2, n_jobs, noise=0.1)

    with on_cluster():
        result = compare(-1)
    pd.testing.assert_frame_equal(result.curves, compare(None).curves, check_exact=True)


def test_extraction(on_cluster):
    X = np.random.default_rng(0).normal(size=(600, 30))
    with on_cluster():
        table = TimeSeriesFeatures(FUNCTIONS, n_jobs=-1).fit_transform(X)
    np.testing.assert_array_equal(table, TimeSeriesFeatures(FUNCTIONS).fit_transform(X))


def test_collecting_meta_data(on_cluster, series):
    X, y = series
    datasets = {"plain": (X, y), "summed": (X.cumsum(axis=1), y)}
    options = {"n_sets": 4, "functions": FUNCTIONS, "cv": 2, "random_state": 0}
    with on_cluster():
        data = collect_meta_data(datasets, GaussianNB(), n_jobs=-1, **options)
    expected = collect_meta_data(datasets, GaussianNB(), **options)
    pd.testing.assert_frame_equal(data["X"], expected["X"])
    np.testing.assert_array_equal(data["y"], expected["y"])


def test_a_search_and_a_comparison_of_searches(on_cluster, series):
    def search(n_jobs=None):
        options = {"functions": FUNCTIONS, "cv": 2, "meta_model": None, "random_state": 0}
        return FeatureSetSearch(ExtraTreesClassifier(3), n_iter=6, n_jobs=n_jobs, **options)

    with on_cluster():
        scores = search(-1).fit(*series).cv_results_["mean_test_score"]
    np.testing.assert_array_equal(scores, search().fit(*series).cv_results_["mean_test_score"])
    with on_cluster():
        result = compare_searches({"adaptive": search()}, *series, cv=2, n_jobs=-1)
    expected = compare_searches({"adaptive": search()}, *series, cv=2)
    pd.testing.assert_frame_equal(result.curves, expected.curves, check_exact=True)


def test_a_comparison_survives_a_worker_killed_midway(on_cluster, blobs, tmp_path):
    maybe_die = kill_worker_once(tmp_path, after=5)

    def doubt(model, X):
        maybe_die()
        return -model.predict_proba(X).max(axis=1)

    options = {"strategies": [doubt], "budget": 30, "cv": 8, "random_state": 0}
    with on_cluster():
        result = compare_strategies(GaussianNB(), *blobs, n_jobs=-1, **options)
    assert (tmp_path / "killed").exists()
    expected = compare_strategies(GaussianNB(), *blobs, **options)
    pd.testing.assert_frame_equal(result.curves, expected.curves, check_exact=True)


def test_a_search_survives_a_worker_killed_midway(on_cluster, tmp_path):
    maybe_die = kill_worker_once(tmp_path, after=5)

    def accuracy(model, X, y):
        maybe_die()
        return model.score(X, y)

    def trial_scores(n_jobs):
        # Large enough for Dask to send the tables ahead of the trials, if it is allowed to.
        X, y = np.random.default_rng(0).normal(size=(300, 20)), np.arange(300) % 2
        options = {"functions": FUNCTIONS, "meta_model": None, "random_state": 0, "n_jobs": n_jobs}
        search = FeatureSetSearch(GaussianNB(), n_iter=6, cv=3, scoring=accuracy, **options)
        return search.fit(X, y).cv_results_["mean_test_score"]

    with on_cluster():
        scores = trial_scores(-1)
    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(scores, trial_scores(None))
