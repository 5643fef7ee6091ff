import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor, VotingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from skactive import BayesianDesigner, BayesianLinearModel, ParametricModel, Real, Space
from skactive.spaces.nearness import OFF_PLAN
from tests.estimators import logistic

SQUARE = {"a": (0, 1), "b": (0, 1)}
MIXED = {"heat": (20, 120), "cycles": range(1, 9), "solvent": ["THF", "DMF", None]}


def bowl(a, b):
    return (a - 0.8) ** 2 + (b - 0.7) ** 2


def conversion(heat, cycles, solvent):
    return 90 - (heat - 71) ** 2 / 50 - (cycles - 3) ** 2 - 8 * (solvent != "DMF")


def results(function, runs):
    return np.array([function(**run) for run in runs.to_dict("records")])


def started(space, function, n=8, goal="minimize", estimator=None, **settings):
    runs = (space if isinstance(space, Space) else Space(space)).sample(n, random_state=0)
    designer = BayesianDesigner(estimator, goal=goal, space=space, random_state=0, **settings)
    return designer.fit(runs, results(function, runs))


@parametrize_with_checks(
    [BayesianDesigner(goal="maximize"), BayesianDesigner(Ridge(), goal="explore")],
    expected_failed_checks=lambda _: {"check_supervised_y_no_nan": "NaN marks a running run."},
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_survives_clone_pickle_search_and_display():
    designer = started(MIXED, conversion, n=12)
    copy = pickle.loads(pickle.dumps(designer))
    pd.testing.assert_frame_equal(copy.suggest(2), designer.suggest(2))
    assert not hasattr(clone(designer), "history_")
    assert "BayesianDesigner" in designer._repr_html_()
    runs = designer.history_
    search = GridSearchCV(designer, {"goal": ["maximize", "explore"]}, cv=2)
    assert search.fit(runs[list(MIXED)], runs["result"]).score(runs, runs["result"]) > 0.9


@pytest.mark.parametrize("strategy", ["auto", "ucb", "thompson", "probability_of_improvement"])
def test_finds_the_optimum_of_a_mixed_space(strategy):
    designer = BayesianDesigner(goal="maximize", space=MIXED, strategy=strategy, random_state=0)
    best = designer.run(conversion, n=20, batch_size=2).best_
    assert (best["cycles"], best["solvent"]) == (3, "DMF")
    assert best["result"] == designer.history_["result"].max() > 89.5


@pytest.mark.parametrize(
    "estimator",
    [
        ExtraTreesRegressor(8),
        make_pipeline(StandardScaler(), SVR(C=100)),
        VotingRegressor([("line", Ridge()), ("trees", ExtraTreesRegressor(4))]),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["solvent"]), remainder=StandardScaler()),
            PolynomialFeatures(),
            BayesianRidge(),
        ),
    ],
    ids=["forest", "svr", "committee", "own encoder"],
)
def test_any_regressor_guides_the_choice(estimator):
    designer = started(MIXED, conversion, 40, "maximize", estimator)
    good = designer.history_["result"].quantile(0.6)
    assert results(conversion, designer.suggest(3)).max() > good
    pool = Space(MIXED).sample(60, random_state=1)
    picks = designer.set_params(space=None).query(pool, n=3)
    assert results(conversion, pool.iloc[picks]).mean() > good


def test_an_estimator_that_needs_five_results_gets_them():
    designer = BayesianDesigner(KNeighborsRegressor(5), goal="maximize", space={"x": (0, 1)})
    assert len(designer.run(lambda x: x, n=6).history_) == 6


def test_a_users_process_sees_the_users_units():
    process = GaussianProcessRegressor(RBF(10.0), optimizer=None)
    runs, y = pd.DataFrame({"heat": [20.0, 40.0, 120.0]}), [1.0, 2.0, 0.0]
    designer = BayesianDesigner(process, goal="explore", space={"heat": (20, 120)}).fit(runs, y)
    assert designer.predict({"heat": 33}) == clone(process).fit(runs, y).predict(runs[:1] + 13)
    assert designer.set_params(strategy="max_std").suggest()["heat"][0] == pytest.approx(80, abs=1)


def test_a_function_is_a_strategy_on_the_users_table():
    designer = started(SQUARE, bowl, strategy=lambda model, runs: -abs(runs["a"] - 0.25))
    assert designer.suggest()["a"][0] == pytest.approx(0.25, abs=0.002)


def test_a_classifier_invents_runs_on_its_boundary():
    def side(a, b):
        return "high" if a > b else "low"

    designer = started(SQUARE, side, 12, "explore", logistic(1e-3)).run(side, n=10)
    late = designer.history_[-5:]
    assert (late["a"] - late["b"]).abs().max() < 0.1
    assert designer.predict({"a": 0.9, "b": 0.1})[0] == "high"


def test_estimating_a_line_replicates_its_ends_before_any_result():
    line = make_pipeline(PolynomialFeatures(1), BayesianLinearModel(np.eye(2), noise=0.5))
    runs = BayesianDesigner(line, goal="estimate", space={"x": (-1, 1)}, random_state=0).suggest(4)
    assert sorted(runs["x"]) == [-1, -1, 1, 1]
    picks = BayesianDesigner(line, goal="estimate").query(np.linspace(-1, 1, 5)[:, None], n=4)
    assert sorted(picks) == [0, 0, 4, 4]


def test_estimating_a_decay_starts_at_the_best_time_and_weighs_cost():
    model = ParametricModel(lambda t, k: np.exp(-k * t), {"k": stats.lognorm(0.5)}, noise=0.05)
    designer = BayesianDesigner(model, goal="estimate", space={"t": (0, 5)}, random_state=0)
    assert designer.suggest()["t"][0] == pytest.approx(0.9, abs=0.1)
    assert designer.set_params(cost=lambda t: 0.1 + t).suggest()["t"][0] < 0.4


def test_estimating_finds_the_best_time_in_a_far_too_generous_range():
    model = ParametricModel(lambda t, k: np.exp(-k * t), {"k": stats.lognorm(0.5)}, noise=0.05)
    designer = BayesianDesigner(model, goal="estimate", space={"t": (0, 1e5)}, random_state=0)
    assert designer.suggest()["t"][0] == pytest.approx(0.9, abs=0.15)


def test_a_run_may_give_several_outputs():
    def both(t, k=0.7):
        return np.exp(-k * t), 1 - np.exp(-k * t)

    model = ParametricModel(both, {"k": stats.lognorm(0.5)}, noise=0.02)
    designer = BayesianDesigner(model, goal="estimate", space={"t": (0, 5)}, random_state=0)
    designer.teach({"t": 4.0}).run(both, n=2)
    assert designer.estimator_.posterior_["k"].mean() == pytest.approx(0.7, abs=0.02)
    assert list(designer.history_) == ["run_id", "t", "result_0", "result_1", "failed"]


def test_batches_and_running_runs_keep_apart():
    designer = started(SQUARE, bowl, n=25)
    first = designer.suggest(3)
    assert len(designer.history_) == 25
    assert pdist(pd.concat([first, designer.teach(first).suggest(3)])).min() > 0.95 * OFF_PLAN


def test_cost_steers_a_suggestion():
    designer = started(SQUARE, lambda a, b: (a - 0.3) ** 2)
    assert designer.set_params(cost=lambda b: np.exp(9 * b)).suggest()["b"][0] < 0.1
    assert designer.set_params(cost=lambda runs: np.exp(-9 * runs["b"])).suggest()["b"][0] > 0.9


def test_cost_may_be_a_column_of_the_candidates():
    pool = pd.DataFrame({"a": [0.8, 0.75], "b": 0.7, "price": [1e3, 1.0]})
    designer = started(SQUARE, bowl)
    assert designer.query(pool)[0] == 0
    assert designer.set_params(cost="price").query(pool)[0] == 1


@pytest.mark.parametrize("strategy", ["auto", "random", "sobol", "thompson", "max_std"])
def test_no_run_repeats_until_the_space_is_used_up(strategy):
    space = {"k": range(4), "level": list("xyz")}
    designer = BayesianDesigner(goal="maximize", space=space, strategy=strategy, random_state=0)
    runs = designer.run(lambda k, level: k + (level == "y"), n=14, batch_size=2).history_
    assert len(runs) == 14
    assert not runs[:12].duplicated(list(space)).any()
    with pytest.warns(UserWarning, match="only 12"):
        designer.suggest(13)


def test_twenty_factors_of_ten_levels_are_never_listed():
    space = {f"x{j}": list("abcdefghij") for j in range(20)}
    designer = started(space, lambda **run: list(run.values()).count("c"), 60, "maximize")
    assert designer.run(lambda **run: list(run.values()).count("c"), n=3).best_["result"] >= 6


ORDERED = Space({f"t{j}": (0, 1) for j in range(7)}, [" <= ".join(f"t{j}" for j in range(7))])
CONSTRAINED = [
    ORDERED,
    Space(dict.fromkeys("abc", (0, 1)) | {"oil": ["x", "y"]}, mixture=["a", "b", "c"]),
    Space({"rate": Real(1e-5, 1, log=True), "k": range(50), "m": range(50)}, ["k + m == 40"]),
    Space(SQUARE, feasible=lambda runs: runs["a"] ** 2 + runs["b"] ** 2 < 0.3),
]


@given(
    st.sampled_from(CONSTRAINED),
    st.sampled_from(["auto", "thompson", "sobol", "random", "max_std"]),
    st.sampled_from([1, 7]),
)
def test_suggestions_are_feasible_and_reproducible(space, strategy, n_runs):
    designer = started(space, lambda **run: next(iter(run.values())), n_runs, strategy=strategy)
    runs = designer.suggest(2)
    assert space.is_feasible(space.encode(runs)).all()
    assert not runs.duplicated().any()
    pd.testing.assert_frame_equal(runs, designer.suggest(2))


def test_impossible_constraints_are_an_error():
    with pytest.raises(ValueError, match="feasible"):
        BayesianDesigner(goal="maximize", space=Space(SQUARE, ["a + b >= 3"])).suggest()


def test_units_do_not_matter():
    plain = started(SQUARE, bowl).suggest(2)
    space = {"a": (0, 1e-9), "b": (0, 1e9)}
    scaled = started(space, lambda a, b: 1e-12 * bowl(1e9 * a, 1e-9 * b)).suggest(2)
    np.testing.assert_allclose(scaled * [1e9, 1e-9], plain, atol=1e-5)


def test_runs_outside_the_bounds_inform_those_inside():
    designer = started(SQUARE, bowl, n=15).set_params(space={"a": (0.79, 0.9), "b": (0, 0.5)})
    np.testing.assert_allclose(designer.suggest().iloc[0], [0.8, 0.5], atol=0.01)


def test_constant_results_keep_the_runs_spreading():
    runs = BayesianDesigner(goal="maximize", space=SQUARE, random_state=0).run(lambda a, b: 0, 12)
    assert pdist(runs.history_[["a", "b"]]).min() > 0.1


def test_the_goal_may_change():
    designer = started(SQUARE, bowl, n=15)
    np.testing.assert_allclose(designer.suggest().iloc[0], [0.8, 0.7], atol=0.02)
    np.testing.assert_allclose(designer.set_params(goal="maximize").suggest(), 0, atol=0.02)
    assert designer.best_["result"] == designer.history_["result"].max()


def test_suggestions_leave_a_region_that_always_fails():
    designer = BayesianDesigner(goal="minimize", space=SQUARE, random_state=0)
    history = designer.run(lambda a, b: None if a > 0.6 else bowl(a, b), n=35).history_
    assert history["failed"][-20:].mean() <= 0.2
    assert history["result"].isna().equals(history["failed"])
    assert designer.best_["result"] < 0.06
    assert designer.predict_best()["a"] < 0.62


@pytest.mark.parametrize("n_initial", [3, 99])
@pytest.mark.parametrize("space", [SQUARE, None])
def test_queries_leave_it_too(space, n_initial):
    runs, pool = np.split(np.random.default_rng(0).random((230, 2)), [30])
    designer = BayesianDesigner(goal="minimize", space=space, n_initial=n_initial)
    designer.fit(runs, bowl(*runs.T), failed=runs[:, 0] > 0.6)
    assert pool[designer.query(pool, n=4), 0].max() < 0.6


def test_query_without_a_space_matches_columns_and_meets_new_levels():
    pool = pd.DataFrame({"x": np.tile(np.linspace(0, 1, 9), 2), "level": ["p"] * 9 + ["q"] * 9})
    designer = BayesianDesigner(goal="explore").fit(pool[:9:2], [0, 1, 2, 1, 0])
    assert designer.query(pool.assign(note="-")[["note", "level", "x"]])[0] >= 9
    with pytest.warns(UserWarning, match="only 18"):
        picks = designer.query(pool, n=20)
    assert set(picks[-5:]) == {0, 2, 4, 6, 8}


def test_with_no_candidates_query_offers_the_runs_without_a_result():
    x = np.linspace(0, 1, 11)
    y = np.where(np.arange(11) % 3, np.nan, -((x - 0.42) ** 2))
    assert BayesianDesigner(goal="maximize").fit(x[:, None], y).query()[0] == 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"goal": "maximise"}, "Did you mean 'maximize'"),
        ({"strategy": "margin"}, "not defined for regression"),
        ({"replicates": "yes"}, "replicates"),
        ({"space": None}, "needs a space"),
        ({"space": {"result": (0, 1)}}, "rename"),
        ({"estimator": LogisticRegression()}, "must be 'explore'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        BayesianDesigner(**{"goal": "maximize", "space": SQUARE} | settings).suggest()


def test_a_count_in_place_of_candidates_gets_a_hint():
    with pytest.raises(TypeError, match="did you mean n=10"):
        started(SQUARE, bowl).query(10)


@pytest.mark.parametrize(
    "space",
    [
        Space(SQUARE, ["a + b <= 1"]),
        Space(SQUARE, mixture=["a", "b"]),
        Space(SQUARE, feasible=lambda runs: runs["a"] * runs["b"] < 0.5),
        {"a": (0, 0.7), "b": (0, 0.7)},
    ],
)
def test_query_offers_only_what_the_space_allows(space):
    runs = Space(SQUARE).sample(8, random_state=0)
    designer = BayesianDesigner(goal="maximize", space=space).fit(runs, runs["a"] + runs["b"])
    candidates = np.float32([[0.9, 0.9], [0.333, 0.666], [0.3, 0.7]])
    with pytest.warns(UserWarning, match="only 2"):
        assert set(designer.query(candidates, n=3)) == {1, 2}
    assert designer.predict_best(candidates)["a"] < 0.9
    with pytest.raises(ValueError, match="No candidate keeps to the bounds and constraints"):
        designer.query(candidates[:1])


@pytest.mark.parametrize("space", [SQUARE, None])
@pytest.mark.parametrize("estimator", [None, Ridge()])
def test_runs_are_recognised_after_excel_has_cut_their_digits(space, estimator):
    pool = Space(SQUARE).sample(9, random_state=0)
    saved = pool.map(lambda value: float(f"{value:.15g}"))
    designer = BayesianDesigner(estimator, goal="maximize", space=space, random_state=0)
    designer.teach(pool[:7]).teach(saved[:7], saved["a"][:7])
    assert len(designer.history_) == 7
    designer.fit(saved[:7], saved["a"][:7])
    for dtype in float, object, "Float64":
        assert set(designer.query(pool.astype(dtype), n=2)) == {7, 8}


@pytest.mark.parametrize("n_candidates", [None, 500, 6000])
def test_after_a_failure_a_batch_does_not_stake_all_on_untried_ground(n_candidates):
    x = np.linspace(0, 0.3, 13)[:, None]
    designer = BayesianDesigner(goal="maximize", space={"x": (0, 1)}, random_state=0)
    designer.fit(x, x[:, 0], failed=np.arange(13) == 5)
    if n_candidates is None:
        batch = designer.suggest(3)["x"].to_numpy()
    else:
        pool = np.linspace(0, 1, n_candidates)
        batch = pool[designer.query(pool[:, None], n=3)]
    assert batch[0] > 0.9
    assert (batch[1:] <= (batch[:-1] + 0.3) / 2).all()
