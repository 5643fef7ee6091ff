"""Goals with several results, targets and limits."""

import io
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.multioutput import MultiOutputRegressor

from skactive import (
    BayesianDesigner,
    GaussianProcess,
    MetaWarmStart,
    Space,
    add_past_task,
    compare_designers,
)

SPACE = {"a": (0, 1), "b": (0, 1)}
# The front is the line b = 0.3, from a = 0.2 to a = 0.8; the limit cuts it at a = 0.6.
FRONT = {"yield": "maximize", "cost": "minimize"}
LIMITED = {"yield": "maximize", "impurity": "<= 0.6"}
ALL = {**FRONT, "impurity": "<= 0.6", "pH": 7.0}


def lab(a, b):
    return {
        "yield": 90 - 100 * ((a - 0.8) ** 2 + (b - 0.3) ** 2),
        "cost": 1 + (a - 0.2) ** 2 + (b - 0.3) ** 2,
        "impurity": a,
        "pH": 6.4 + 2 * b,
    }


def measure(runs):
    return pd.DataFrame([lab(*row) for row in runs[["a", "b"]].to_numpy()], index=runs.index)


def designer(goal, space=SPACE, **options):
    return BayesianDesigner(goal=goal, space=space, random_state=0, **options)


def fitted(goal, n=15, **options):
    runs = Space(SPACE).sample(n, "sobol", 0)
    return designer(goal, **options).fit(runs, measure(runs))


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("batch_size", [1, 6])
def test_runs_spread_along_the_true_front(batch_size):
    front = designer(FRONT).run(lab, 30, batch_size, progress=False).pareto_front_
    on_it = front[(front["b"] - 0.3).abs() < 0.03]
    assert len(on_it) >= 12
    assert np.diff(np.sort([0.2, *on_it["a"], 0.8])).max() < 0.13


@pytest.mark.parametrize("strategy", ["auto", "ucb"])
def test_the_best_run_lies_on_the_limit(strategy):
    best = designer(LIMITED, strategy=strategy).run(lab, 20, progress=False).best_
    assert best["impurity"] <= 0.6
    assert best["yield"] > 85.5  # of 86


def test_a_target_is_hit():
    assert designer({"pH": 7.0}).run(lab, 10, progress=False).best_["b"] == pytest.approx(
        0.3, abs=2e-3
    )


@pytest.mark.parametrize("others", [{}, {"cost": "minimize"}, {"cost": "minimize", "b_": 0.0}])
def test_a_small_region_is_found_before_any_run_meets_the_limits(others):
    campaign = designer({**others, "yield": ">= 89.9"})  # 0.3% of the space
    runs = pd.DataFrame({"a": [0.1, 0.2, 0.3, 0.1], "b": [0.9, 0.1, 0.8, 0.5]})
    campaign.fit(runs, measure(runs).assign(b_=runs["b"]))
    assert campaign.pareto_front_.empty
    campaign.run(lambda a, b: lab(a, b) | {"b_": b}, 12, progress=False)
    assert len(campaign.pareto_front_)


def test_a_limit_that_nothing_has_moved_yet_keeps_the_runs_spread_out():
    def flat(a, b):
        return {"cost": a + b, "yield": 100.0 * (min(a, b) > 0.6)}

    for estimator in None, ExtraTreesRegressor(10):
        campaign = designer({"cost": "minimize", "yield": ">= 50"}, estimator=estimator)
        campaign.fit(
            runs := pd.DataFrame({"a": np.arange(5) / 9, "b": 0.1}),
            [flat(*r) for r in runs.to_numpy()],
        )
        assert campaign.run(flat, 15, progress=False).best_["yield"] == 100


def test_utility_is_the_textbook_constrained_improvement():
    model = GaussianProcessRegressor(RBF(0.4), optimizer=None, normalize_y=True)
    campaign = fitted(LIMITED, 8, estimator=model, strategy="expected_improvement")
    history, rows = campaign.history_, Space(SPACE).sample(20, random_state=1)
    (mean, std), (dirt, doubt) = (
        clone(model).fit(history[["a", "b"]], history[name]).predict(rows, return_std=True)
        for name in LIMITED
    )
    z = (mean - history.query("impurity <= 0.6")["yield"].max()) / std
    expected = std * (z * norm.cdf(z) + norm.pdf(z)) * norm.cdf((0.6 - dirt) / doubt)
    assert_allclose(campaign.utility(rows), expected, rtol=1e-3, atol=1e-9)


def test_the_front_is_that_of_brute_force():
    rng = np.random.default_rng(0)
    y = pd.DataFrame(rng.integers(5, 10, (80, 4)) * [1, 1, 0.08, 1], columns=list(ALL))
    y = y.mask(rng.random(y.shape) < 0.1)
    failed = rng.random(80) < 0.1
    campaign = designer(ALL).fit(rng.random((80, 2)), y, failed)
    kept = y[~failed].dropna().query("impurity <= 0.6")
    merits = np.column_stack([kept["yield"], -kept["cost"], -(kept["pH"] - 7).abs()])
    beaten = [((merits >= row).all(axis=1) & (merits > row).any(axis=1)).any() for row in merits]
    pd.testing.assert_frame_equal(
        campaign.pareto_front_, campaign.history_.loc[kept.index[~np.array(beaten)]]
    )
    with pytest.raises(AttributeError, match="pareto_front_"):
        _ = campaign.best_


@pytest.mark.parametrize(
    ("limit", "kept"),
    [("<= 2", [1, 2]), ("<2", [1]), ("≥ 3", [3, 4]), ((2, 3), [2, 3]), (["> 1", "<= 3e0"], [2, 3])],
)
def test_limits_are_read_as_written(limit, kept):
    campaign = designer({"y": limit}, {"x": (0, 5)}).fit([1, 2, 3, 4], [1, 2, 3, 4])
    assert campaign.pareto_front_["y"].tolist() == kept


def test_a_direction_and_a_limit_on_one_result():
    assert (
        designer({"y": ["maximize", "<= 3.5"]}, {"x": (0, 5)}).fit([1, 3, 4], [1, 3, 4]).best_["y"]
        == 3
    )


@pytest.mark.parametrize(
    "goal", ["max", "<= 1,5", "<= x", "= 7", None, True, np.nan, [], ["maximize", 3]]
)
def test_an_unreadable_goal_is_named(goal):
    with pytest.raises(ValueError, match="goal of 'cost'"):
        designer({"yield": "maximize", "cost": goal}).suggest()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fitted({"yeild": "maximize", "cost": "minimize"}), "'yeild'.*'yield'"),
        (lambda: designer({"yeild": 3}).run(lab, 1, progress=False), "'yeild'.*'yield'"),
        (lambda: designer(FRONT).run(lambda a, b: a, 1, progress=False), "dict of 'yield', 'cost'"),
        (lambda: designer(FRONT).fit([[0, 0], [1, 1], [0, 1]], [1, 2, 3]), "'yield', 'cost'"),
        (lambda: fitted(FRONT).teach([[0, 0]], {"yield": 3, "cots": 1}), "'cost'.*'cots'"),
        (lambda: fitted(FRONT).set_params(goal={"mass": "minimize"}), "'mass'"),
        (lambda: fitted({"a": "minimize"}), "'a'"),
        (lambda: fitted({"pH": [">= 8", "<= 6"]}), "no room"),
        (lambda: fitted(FRONT, result_range=(0, 100)), "by name"),
        (lambda: fitted(FRONT, result_range={"mass": (0, 1)}), "result_range names 'mass'"),
        (lambda: fitted(LIMITED, result_range={"impurity": (1, 2)}), "outside its result_range"),
        (lambda: fitted(FRONT, strategy="thompson"), "cannot work towards"),
        (lambda: fitted(FRONT).teach([[0, 0]], lab(0, 0), noise={"mass": 1}), "noise names 'mass'"),
        (lambda: fitted(FRONT).teach([[0, 0]], {"yield": "n.d.", "cost": 1}), "'yield'.*'n.d.'"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_results_in_any_form_give_the_same_history():
    runs = Space(SPACE).sample(6, random_state=0)
    y = measure(runs)[list(FRONT)]
    expected = designer(FRONT).fit(runs, y).history_
    forms = [
        y[y.columns[::-1]],
        y.to_numpy(),
        y.to_dict("records"),
        y.to_dict("list"),
        pl.DataFrame(y.to_dict("list")),
    ]
    for form in [*forms, y.rename(columns=lambda name: f" {name.upper()}")]:
        pd.testing.assert_frame_equal(designer(FRONT).fit(runs, form).history_, expected)
    for space in SPACE, None:
        pd.testing.assert_frame_equal(designer(FRONT, space).fit(y.join(runs)).history_, expected)
    one_by_one = designer(FRONT)
    for row in runs.index:
        one_by_one.teach(runs.loc[row], y.loc[row])
    pd.testing.assert_frame_equal(one_by_one.history_, expected)


@pytest.mark.parametrize("space", [SPACE, None])
def test_a_saved_history_resumes_alike(space):
    runs = Space(SPACE).sample(12, random_state=0)
    y = measure(runs).mask(np.eye(12, 4, dtype=bool))
    campaign = designer(ALL, space).fit(runs, y, np.arange(12) == 7, noise={"cost": 0.01})
    campaign.teach(pd.DataFrame({"a": [0.5], "b": [0.3]}))
    table = pd.read_csv(io.StringIO(campaign.history_.to_csv(index=False)))
    resumed, pool = designer(ALL, space).fit(table), Space(SPACE).sample(200, random_state=1)
    pd.testing.assert_frame_equal(resumed.history_, campaign.history_)
    for other in resumed, pickle.loads(pickle.dumps(campaign)):
        assert_array_equal(other.query(pool, n=4), campaign.query(pool, n=4))


def test_each_result_is_modelled_on_the_runs_that_measured_it():
    runs = Space(SPACE).sample(14, random_state=0)
    y = measure(runs)[list(FRONT)].mask(np.arange(28).reshape(14, 2) % 3 == 0)
    campaign, rows = designer(FRONT).fit(runs, y), Space(SPACE).sample(5, random_state=1)
    for j, (name, goal) in enumerate(FRONT.items()):
        alone = designer(goal).fit(runs[y[name].notna()], y[name].dropna())
        assert_allclose(campaign.predict(rows)[:, j], alone.predict(rows))
        assert_allclose(campaign.explain(rows)[f"{name}_lower"], alone.explain(rows)["lower"])
    assert campaign.score(runs, y) > 0.99


def test_a_late_result_completes_its_run():
    campaign = designer(LIMITED).fit(
        [[0.5, 0.3], [0.1, 0.1]], {"yield": [80, 20], "impurity": [None, None]}
    )
    with pytest.raises(AttributeError, match="meet the limits"):
        _ = campaign.best_
    assert len(campaign.run(lambda a, b: {"yield": a}, 4, progress=False).history_) == 6
    campaign.teach(pd.DataFrame({"run_id": [1], "impurity": [0.5]}))
    assert campaign.best_.tolist() == [1, 0.5, 0.3, 80, 0.5]


def test_a_new_goal_turns_notes_into_results():
    campaign = designer({"yield": "maximize"}).run(lab, 8, progress=False)
    before = campaign.history_
    campaign.set_params(goal=dict(LIMITED))
    pd.testing.assert_frame_equal(campaign.history_, before, check_like=True)
    campaign.goal["impurity"] = "<= 0.45"
    assert campaign.best_["yield"] == before.query("impurity <= 0.45")["yield"].max()
    with pytest.raises(ValueError, match="name them in the goal"):
        campaign.set_params(goal="maximize")
    pd.testing.assert_frame_equal(campaign.history_, before, check_like=True)


def test_failures_are_avoided_and_pending_runs_not_repeated():
    campaign = designer(FRONT).run(lambda a, b: None if a > 0.6 else lab(a, b), 25, progress=False)
    assert campaign.history_["failed"].iloc[10:].sum() <= 4
    first = campaign.suggest(4)
    second = campaign.teach(first).suggest(4)
    assert np.abs(first.to_numpy()[:, None] - second.to_numpy()).max(axis=2).min() > 0.015


def test_costs_steer_along_the_front():
    assert (
        fitted(FRONT, cost=lambda a: 1e3**a).suggest()["a"][0]
        < fitted(FRONT, cost=lambda a: 1e3**-a).suggest()["a"][0] - 0.2
    )


@pytest.mark.parametrize(
    "estimator",
    [
        ExtraTreesRegressor(20),
        MultiOutputRegressor(ExtraTreesRegressor(20)),
        TransformedTargetRegressor(GaussianProcess(), func=np.arcsinh, inverse_func=np.sinh),
    ],
)
def test_other_regressors_choose_among_candidates(estimator):
    pool = Space(SPACE).sample(300, random_state=1)
    picks = pool.iloc[
        fitted({**FRONT, "impurity": "<= 0.6"}, 40, estimator=estimator).query(pool, n=6)
    ]
    assert (picks["b"] - 0.3).abs().mean() < 0.12  # of 0.29 at random
    assert picks["a"].max() < 0.67


@pytest.mark.parametrize("estimator", [None, ExtraTreesRegressor(10)])
def test_the_past_starts_each_result(estimator):
    pasts = {"yield": MetaWarmStart(), "cost": MetaWarmStart(greater_is_better=False)}
    for name, model in pasts.items():
        for size in 20, 25:
            add_past_task(model, fitted(FRONT, size), name=size, metric=name)
    warm = designer(FRONT, meta_model=pasts, estimator=estimator)
    assert warm.suggest()["b"][0] == pytest.approx(0.3, abs=0.05)
    assert warm.run(lab, 8, progress=False).trust_in_past_.index.tolist() == list(FRONT)
    limited = designer(LIMITED, meta_model=pasts["yield"], estimator=estimator)
    assert_allclose(limited.suggest(), [[0.8, 0.3]], atol=0.1)
    assert limited.run(lab, 14, progress=False).best_["yield"] > 75


def test_many_objectives_improve_on_random_runs():
    corners = np.random.default_rng(0).uniform(0.3, 0.5, (7, 3))
    campaign = designer(dict.fromkeys("pqrstuv", "minimize"), dict.fromkeys("xyz", (0, 1)))
    campaign.run(lambda x, y, z: np.sum((corners - [x, y, z]) ** 2, axis=1), 45, 5, progress=False)
    assert (campaign.history_[["x", "y", "z"]].iloc[-15:] - 0.4).abs().max(axis=1).median() < 0.15


def test_units_of_the_results_change_nothing():
    runs, pool = Space(SPACE).sample(9, random_state=0), Space(SPACE).sample(200, random_state=1)
    y, goal = measure(runs), {**ALL, "impurity": "<= 6e-10", "pH": 1007.0}
    other = y * [1e9, 1e-9, 1e-9, 1] + [0, 0, 0, 1000]
    assert_array_equal(
        designer(ALL).fit(runs, y).query(pool, n=3),
        designer(goal).fit(runs, other).query(pool, n=3),
    )


def test_predicted_best_keeps_to_the_limits():
    best = fitted(LIMITED, 20).predict_best()
    assert 0.57 < best["a"] <= 0.6
    assert best["yield_lower"] <= lab(best["a"], best["b"])["yield"] <= best["yield_upper"]
    assert best["chance_of_meeting_limits"] > 0.8
    front = fitted({**FRONT, "impurity": "<= 0.6"}, 25).predict_best()
    assert_allclose([front["a"].min(), front["a"].max()], [0.2, 0.6], atol=0.03)
    assert (front["b"] - 0.3).abs().max() < 0.04


def test_explain_says_what_speaks_for_each_run():
    rows = pd.DataFrame({"a": [0.45, 0.9, 0.4], "b": [0.3, 0.3, 1.0]})
    told = fitted({**FRONT, "impurity": "<= 0.6"}, 25).explain(rows)
    assert told["reason"].tolist() == [
        "predicted to extend the front",
        "unlikely to meet the limits",
        "unlikely to extend the front",
    ]
    assert_allclose(told["chance_of_meeting_limits"], [1, 0, 1], atol=0.01)
    assert_allclose(fitted(ALL).importance()[["impurity", "pH"]], np.eye(2), atol=0.01)


def test_predictions_and_intervals_stay_possible():
    x = np.linspace(0.2, 0.8, 7)
    rows, y = np.linspace(0, 1, 30), 50 + 160 * (x - 0.5)
    free, kept = (
        designer("maximize", {"x": (0, 1)}, result_range=r).fit(x, y) for r in (None, (0, 100))
    )
    columns = ["predicted", "lower", "upper", "measurement_lower", "measurement_upper"]
    assert free.predict(rows).max() > 110
    assert_allclose(kept.explain(rows)[columns], free.explain(rows)[columns].clip(0, 100))
    assert_allclose(kept.predict(rows, return_std=True)[0], free.predict(rows).clip(0, 100))
    assert kept.predict_best()["upper"] == 100
    kept.teach([0.85], [101])
    with pytest.warns(UserWarning, match="870.*0 to 100"):
        kept.teach([0.7], [870])


def test_noise_is_known_for_each_run_and_result():
    y = {"yield": [10.0, 20.0, 30.0, 50.0], "cost": [10.0, 20.0, 30.0, 50.0]}
    noise = {"yield": [0.1, 0.1, 0.1, 10], "cost": [0.1, 0.1, 10, 0.1]}
    campaign = designer(FRONT, {"x": (0, 1)}).fit([0, 1, 0.5, 0.5], y, noise=pd.DataFrame(noise))
    assert_allclose(campaign.predict([0.5]), [[30, 50]], atol=0.1)


def test_cross_validation_is_that_of_refits():
    campaign = fitted(FRONT, 10, estimator=Ridge())
    table = campaign.teach([[0.5, 0.5]]).cross_validate()
    expected = cross_val_predict(Ridge(), table[["a", "b"]], table[list(FRONT)], cv=LeaveOneOut())
    assert_allclose(table[["yield_predicted", "cost_predicted"]], expected)


def test_cross_validation_sees_through_replicated_noise():
    rng = np.random.default_rng(0)
    runs, y = rng.random((20, 2)).repeat(2, axis=0), rng.normal(size=20).repeat(2)
    table = designer("maximize").fit(runs, y).cross_validate()
    assert np.mean((table["predicted"] - y) ** 2) > 0.8 * y.var()
    assert table["result"].between(table["lower"], table["upper"]).mean() >= 0.85


def test_plots_show_the_front_and_the_runs_that_count():
    campaign = fitted({**FRONT, "impurity": "<= 0.6"}, 20)
    marks = {
        dots.get_label(): dots.get_offsets() for dots in campaign.plot_pareto_front().collections
    }
    assert_allclose(marks["Pareto front"], campaign.pareto_front_[list(FRONT)])
    steps = campaign.plot_progress(result="cost").lines[0].get_ydata()
    assert steps[-1] == campaign.history_.query("impurity <= 0.6")["cost"].min()
    assert campaign.plot_surrogate("a", result="impurity").get_ylabel() == "impurity"
    assert len(campaign.plot_importance().patches) == 6
    assert campaign.plot_cross_validation("impurity").get_title().startswith("R² 1.00")


def test_comparisons_score_the_front_of_a_table():
    table = pd.DataFrame(
        {"a": [0, 1, 2, 3.0], "yield": [1, 2, 3, 9], "cost": [1, 2, 3, 0], "impurity": [0, 0, 0, 1]}
    )
    plan, goal = {"plan": table[["a"]].iloc[::-1]}, {**FRONT, "impurity": "<= 0.6"}
    options = {"space": {"a": (0, 3)}, "n_initial": 0, "progress": False, "space_filling": False}
    result = compare_designers(
        plan, table, 4, 1, goal=goal, reference={"yield": 0, "cost": 4}, **options
    )
    assert_allclose(result.steps.query("method == 'plan'")["hypervolume"], [0, 3, 5, 6])
    assert_allclose(result.scores("plan").iloc[0], [1, 1 / 2, 1 / 6, 0])
    result = compare_designers(plan, table, 4, 1, goal={"yield": 2.2, "impurity": "< 1"}, **options)
    assert_allclose(result.scores("plan").iloc[0, 1:], [0.6, 0, 0], atol=1e-12)
    result = compare_designers(plan, table, 4, 1, goal={"cost": ">= 2"}, **options)
    assert result.scores("plan").iloc[0].tolist() == [0, 1, 2, 2]


@pytest.mark.parametrize("goal", [FRONT, LIMITED])
def test_designed_runs_beat_random_ones_under_noise(goal):
    result = compare_designers(
        {"ours": designer(goal)}, lab, 18, 3, noise={"yield": 0.5}, progress=False
    )
    assert (
        result.scores("ours").iloc[:, -1].mean() < 0.5 * result.scores("random").iloc[:, -1].mean()
    )
