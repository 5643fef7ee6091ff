from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skactive import (
    FeatureFunction,
    FeatureScaler,
    FeatureSetSearch,
    MetaWarmStart,
    add_past_task,
    collect_meta_data,
    describe_dataset,
    load_pretrained,
)
from skactive.selection.pretrained import KINDS, kind_for, shared_pretrained
from skactive.selection.pretrained.__main__ import RECIPES, main
from skactive.timeseries.catalogue import CATALOGUE, CATALOGUE_VERSION


@pytest.fixture(scope="module")
def datasets():
    rng, y = np.random.default_rng(1), np.tile([0, 1], 15)
    return {name: (rng.normal(size=(30, 24)) + y[:, None], y) for name in "abc"}


@pytest.fixture(scope="module")
def meta(datasets, functions):
    data = collect_meta_data(datasets, SVC(), 40, functions=functions, cv=3, random_state=0)
    return MetaWarmStart(random_state=0).fit(**data)


def test_the_past_records_its_origin(meta):
    provenance = meta.tasks_["b"].provenance
    assert provenance["estimator"].startswith("SVC(")
    assert provenance["metric"] == "accuracy"
    assert provenance["catalogue"] == str(CATALOGUE_VERSION)


@pytest.mark.parametrize("sampler", ["adaptive", "tree"])
def test_first_trials_hold_what_helped_in_the_past(meta, shifted, functions, sampler):
    search = FeatureSetSearch(SVC(), 4, sampler, meta, [*functions, "length"], random_state=0)
    assert all("mean" in names for names in search.fit(*shifted).cv_results_["features"])


def test_seen_series_are_recognised_in_any_order_and_padding(meta, datasets, shifted):
    search = FeatureSetSearch(meta_model=meta)
    some = np.pad(datasets["b"][0][::-2], ((0, 0), (0, 3)), constant_values=np.nan)
    assert search.tasks_seen([*shifted[0], *some.astype(np.float32)]) == ["b"]
    assert search.tasks_seen(shifted[0]) == []


def test_a_finished_search_becomes_a_past_task(shifted, functions):
    search = FeatureSetSearch(SVC(), 30, meta_model=None, functions=functions).fit(*shifted)
    meta = MetaWarmStart().fit(**search.to_meta_data("mine"))
    np.testing.assert_array_equal(meta.tasks_["mine"].y, search.cv_results_["mean_test_score"])
    assert meta.column_effects().idxmax() == "mean"


def counted(x):
    counted.calls += 1
    return x.mean()


def test_collection_resumes_and_names_a_bad_data_set(datasets, tmp_path):
    counted.calls = 0
    options = {"functions": [FeatureFunction("counted", counted), "variance"], "random_state": 0}
    with pytest.raises(ValueError, match="data set 'bad'"):
        collect_meta_data(
            datasets | {"bad": ([[1], [2]], [0, 0])}, SVC(), 4, cache=tmp_path, **options
        )
    resumed = collect_meta_data(datasets, SVC(), 4, cache=tmp_path, **options)
    assert counted.calls == 90 + 30  # one of the three is replayed
    fresh = collect_meta_data(datasets, SVC(), 4, **options)
    np.testing.assert_array_equal(resumed["y"], fresh["y"])
    pd.testing.assert_frame_equal(resumed["X"], fresh["X"])


def test_the_build_command_writes_a_model(datasets, tmp_path, monkeypatch):
    X, y = datasets["a"]
    np.savez(tmp_path / "Mine.npz", X_train=X, y_train=y)
    monkeypatch.setitem(RECIPES, "kernel", (20, {"estimator": SVC(), "n_sets": 3}))
    main([str(tmp_path), "--kinds", "kernel", "--out", str(tmp_path), "--cache", str(tmp_path)])
    task = MetaWarmStart.load(tmp_path / "kernel.json.gz").tasks_["Mine"]
    assert (task.X.shape, task.meta_features["n_rows"]) == ((3, len(CATALOGUE)), 20)


def test_shipped_models_are_small_and_match_the_catalogue(shifted):
    folder = files("skactive.selection.pretrained")
    assert sum(len((folder / f"{kind}.json.gz").read_bytes()) for kind in KINDS) < 3e6
    for kind in KINDS:
        meta = shared_pretrained(kind)
        task = meta.tasks_["GunPoint"]
        assert meta.columns_ == list(CATALOGUE)
        assert task.provenance["catalogue"] == str(CATALOGUE_VERSION)
        assert list(task.meta_features) == list(describe_dataset(*shifted).index)


def test_defaults_learn_and_a_forest_gets_a_cheap_set(shifted):
    X, y = shifted
    assert (
        FeatureSetSearch(n_iter=10, random_state=0).fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.8
    )
    forest = RandomForestClassifier(3)
    assert kind_for(make_pipeline(FeatureScaler(), forest)) == "forest"
    table = FeatureSetSearch(forest, 4, cv=2, random_state=0).fit(X, y).feature_effects_
    assert table.cost[table.chosen].sum() < table.cost.sum() / 2


def test_a_bagged_svm_is_no_forest():
    assert kind_for(BaggingClassifier(SVC())) == "kernel"
    assert kind_for(BaggingClassifier()) == "forest"


def small_search(**options):
    y = np.arange(20) % 2
    X = np.random.default_rng(0).normal(size=(20, 30)) + y[:, None]
    functions = ["mean", "variance", "skewness"]
    return FeatureSetSearch(n_iter=5, functions=functions, random_state=0, **options).fit(X, y)


def test_a_feature_search_is_a_source_of_a_past_task():
    search = small_search(meta_model=None)
    task = add_past_task(MetaWarmStart(), search, "pumps").tasks_["pumps"]
    assert task.y.tolist() == search.cv_results_["mean_test_score"].tolist()
    assert task.meta_features["n_rows"] == 20


def test_a_past_from_another_catalogue_is_reported():
    data = small_search(meta_model=None).to_meta_data("pumps")
    data["provenance"] = {"pumps": {"catalogue": "0"}}
    with pytest.warns(UserWarning, match="'pumps'.*another version of the catalogue"):
        small_search(meta_model=MetaWarmStart().fit(**data))


def test_saving_keeps_the_direction_that_the_tasks_were_fitted_with(tmp_path):
    X = pd.DataFrame({"dose": np.arange(20.0)})
    meta = MetaWarmStart(random_state=0).fit(X, X["dose"]).set_params(greater_is_better=False)
    meta.save(tmp_path / "meta")
    predicted = MetaWarmStart.load(tmp_path / "meta").predict(X)
    np.testing.assert_allclose(predicted, meta.predict(X))
    assert predicted[-1] > predicted[0]


def test_the_pretrained_model_forgets_the_data_at_hand(monkeypatch):
    monkeypatch.setattr(FeatureSetSearch, "tasks_seen", lambda self, X: ["GunPoint"])
    fair = small_search(meta_model=load_pretrained().without(["GunPoint"])).feature_effects_
    pd.testing.assert_frame_equal(small_search().feature_effects_, fair)
    assert not small_search(meta_model=load_pretrained()).feature_effects_.equals(fair)


def test_a_past_from_the_first_catalogue_is_used_without_a_warning():
    data = small_search(meta_model=None).to_meta_data("pumps")
    data["provenance"] = {"pumps": {"catalogue": "1"}}
    data["meta_features"] = data["meta_features"].loc[:, "n_rows":]
    assert small_search(meta_model=MetaWarmStart().fit(**data)).best_features_
