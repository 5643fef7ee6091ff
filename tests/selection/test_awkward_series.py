"""Related series, empty ones, and rare classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from skactive import ActiveLearner, FeatureSetSearch, series_from_frame


def search(**options):
    return FeatureSetSearch(functions=["mean", "variance"], n_iter=3, random_state=0, **options)


def shifted(y):
    return np.random.default_rng(0).normal(size=(len(y), 30)) + 2 * np.asarray(y)[:, None]


def test_probabilities_hold_for_new_groups():
    rng = np.random.default_rng(1)

    def patients(n, each):  # the class says nothing about the recordings
        groups = np.repeat(np.arange(n), each)
        return rng.normal(size=(n, 50))[groups] + 0.2 * rng.normal(size=(n * each, 50)), groups

    (X, groups), (new, _) = patients(20, 6), patients(100, 1)
    fitted = FeatureSetSearch(n_iter=10, random_state=0).fit(X, groups % 2, groups)
    assert fitted.predict_proba(new).max(axis=1).mean() < 0.65
    assert fitted.after(5, X, groups % 2).predict_proba(new).max(axis=1).mean() < 0.65


def test_an_empty_series_is_named_at_predict():
    y = np.arange(20) % 2
    frame = pd.DataFrame({"unit": list("aabb"), "load": [1, 2, np.nan, np.nan]})
    with pytest.raises(ValueError, match=r"Series 1 \(id 'b'\) holds no value"):
        search().fit(shifted(y), y).predict_proba(series_from_frame(frame, "unit"))


def test_a_fold_that_trains_on_one_class_is_skipped():
    y = np.r_[np.zeros(20, int), np.arange(40) % 2]
    with pytest.warns(UserWarning, match=r"Folds \[0\] train on one class"):
        fitted = search(cv=TimeSeriesSplit(3)).fit(shifted(y), y)
    assert [key for key in fitted.cv_results_ if key.startswith("split")][-1] == "split1_test_score"
    assert fitted.best_score_ == 1


@pytest.mark.parametrize("counts", [(30, 3), (30, 1), (2, 2), (2, 1)])
def test_a_learner_fits_a_search_whenever_the_search_can(counts):
    y = np.repeat([0, 1], counts)
    learner = ActiveLearner(search()).fit(shifted(y), y)
    assert learner.predict(shifted(y)).shape == y.shape
