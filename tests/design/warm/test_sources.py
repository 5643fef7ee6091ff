import io

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skactive import BayesianDesigner, MetaWarmStart, add_past_task

IRIS = load_iris(return_X_y=True)


@pytest.fixture
def finished():
    runs = pd.DataFrame({"notes": list("abcd"), "x": [0.1, 0.5, 0.7, 0.9]})
    designer = BayesianDesigner(goal="minimize", space={"x": (0, 1)})
    return designer.fit(runs, [3.0, 1.0, None, None], failed=[False, False, True, False])


@pytest.mark.parametrize("part", [lambda designer: designer, lambda designer: designer.history_])
def test_a_campaign_gives_its_finished_runs_and_no_notes(finished, part):
    meta = add_past_task(MetaWarmStart(False), part(finished), "may", {"size": 3})
    task = meta.tasks_["may"]
    assert task.X.to_dict("list") == {"x": [0.1, 0.5]}
    assert task.y.tolist() == [3, 1]
    assert task.meta_features == {"size": 3}


def test_refusals(finished):
    with pytest.raises(ValueError, match="Lower results are better in task 'may'"):
        add_past_task(MetaWarmStart(), finished, "may")
    with pytest.raises(ValueError, match="already has a task named 'may'"):
        add_past_task(add_past_task(MetaWarmStart(False), finished, "may"), finished, "may")
    with pytest.raises(TypeError, match="got GridSearchCV"):
        add_past_task(MetaWarmStart(), GridSearchCV(SVC(), {}), "unfitted")


def through_csv(search):
    return pd.read_csv(io.StringIO(pd.DataFrame(search.cv_results_).to_csv()))


@pytest.mark.parametrize("part", [lambda s: s, lambda s: s.cv_results_, through_csv])
def test_a_search_seeds_a_designer_also_after_saving(part, tmp_path):
    grid = {"max_depth": [1, None], "class_weight": [{0: 1, 1: 1e-9, 2: 1}, "balanced"]}
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), grid, cv=2).fit(*IRIS)
    meta = add_past_task(MetaWarmStart(), part(search), "iris")
    assert_allclose(meta.tasks_["iris"].y, search.cv_results_["mean_test_score"])
    meta.save(tmp_path / "meta")
    warm = BayesianDesigner(goal="maximize", space=grid, meta_model=meta.load(tmp_path / "meta"))
    assert warm.suggest().iloc[0].to_dict() == search.best_params_


def test_several_metrics_and_text_among_numbers():
    grid = {"gamma": ["scale", 1e-6, 0.1, 1e3]}
    search = GridSearchCV(SVC(), grid, scoring=["accuracy", "f1_macro"], refit=False, cv=2)
    with pytest.raises(ValueError, match="'accuracy', 'f1_macro'; name one"):
        add_past_task(MetaWarmStart(), search.fit(*IRIS), "iris")
    meta = add_past_task(MetaWarmStart(), search, "iris", metric="f1_macro")
    assert_allclose(meta.tasks_["iris"].y, search.cv_results_["mean_test_f1_macro"])
    warm = BayesianDesigner(goal="maximize", space={"gamma": grid["gamma"][1:]}, meta_model=meta)
    assert warm.suggest().loc[0, "gamma"] == 0.1


@pytest.mark.parametrize("columns", [["x", "result", "failed"], ["result", "failed", "x"]])
def test_an_edited_sheet_gives_the_same_task(finished, columns):
    sheet = finished.history_[columns]
    sheet.loc[sheet["failed"], "result"] = 0.0
    saved = pd.read_csv(io.StringIO(sheet.to_csv()))
    task = add_past_task(MetaWarmStart(False), saved, "may").tasks_["may"]
    assert task.X.to_dict("list") == {"x": [0.1, 0.5]}
    assert task.y.tolist() == [3, 1]
