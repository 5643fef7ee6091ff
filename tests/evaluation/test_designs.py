import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from skactive import BayesianDesigner, BayesianLinearModel, ParametricModel, compare_designers

LINE = {"x": (-1, 1)}
QUICK = {"budget": 6, "n_seeds": 2, "progress": False}


def bowl(x):
    return (x - 0.3) ** 2


def decay(t, k):
    return np.exp(-k * t)


def controls(objective, goal="minimize", space=LINE, **options):
    """Compare a designer that needs no model with the two controls."""
    designer = BayesianDesigner(goal=goal, space=space, strategy="random")
    return compare_designers({"plain": designer}, objective, **QUICK | options)


@pytest.fixture
def table():
    """Twelve settings, each measured twice; their means are 0 to 11."""
    runs = pd.DataFrame({"x": np.arange(12) // 2, "solvent": ["THF", "DMF"] * 6})
    copies = [runs.assign(crop=np.arange(12) + shift) for shift in (-0.5, 0.5)]
    return pd.concat(copies).set_axis(list("abcdefghijklmnopqrstuvwx"))


@pytest.mark.parametrize(("goal", "sign"), [("minimize", 1), ("maximize", -1)])
def test_regret_is_noise_free_and_starts_and_noise_are_shared(goal, sign):
    result = controls(lambda x: sign * (bowl(x) + 1), goal, noise=0.5, optimum=sign)
    assert result.methods == ["plain", "random", "space_filling"]
    noise = {}
    for (method, repeat), runs in result.picks.items():
        regret = np.minimum.accumulate(bowl(runs["x"]))[2:]
        np.testing.assert_allclose(result.scores(method).loc[repeat], regret, atol=1e-12)
        pd.testing.assert_frame_equal(runs[:3], result.picks["random", repeat][:3])
        noise[method, repeat] = runs["result"] - sign * (bowl(runs["x"]) + 1)
    np.testing.assert_allclose(noise["plain", 0], noise["space_filling", 0])
    assert not np.allclose(noise["plain", 0], noise["plain", 1])
    assert 0.2 < np.std([noise["plain", 0], noise["plain", 1]]) < 1


def test_a_designer_beats_random_on_a_bowl(ax):
    designer = BayesianDesigner(goal="minimize", space=LINE, random_state=0)
    options = QUICK | {"budget": 9, "n_seeds": 3, "space_filling": False}
    result = compare_designers({"gp": designer}, bowl, optimum=0, **options)
    medians = result.summary()["median"]
    assert medians["gp"] < medians["random"] / 10
    assert not hasattr(designer, "history_")
    assert (result.plot(ax).get_ylabel(), ax.get_yscale()) == ("Regret", "log")


def test_a_seeded_designer_still_varies_between_repeats():
    designer = BayesianDesigner(goal="minimize", space=LINE, strategy="random", random_state=0)
    picks = compare_designers({"d": designer}, bowl, n_initial=0, **QUICK).picks
    assert picks["d", 0].loc[0, "x"] != picks["d", 1].loc[0, "x"] != picks["random", 1].loc[0, "x"]


@pytest.mark.parametrize("optimum", [None, 0.5])
def test_without_a_true_optimum_regret_is_against_the_best_run(optimum, ax):
    result = controls(bowl, optimum=optimum, batch_size=2)
    best = min(runs["result"].min() for runs in result.picks.values())
    np.testing.assert_allclose(result.steps["regret"], result.steps["best"] - best)
    assert result.scores("plain").columns.tolist() == [3, 5, 6]
    assert "from the best run seen" in result.plot(ax).get_ylabel()


def test_the_space_filling_control_spreads_out():
    result = controls(bowl, budget=16, n_initial=0)
    assert len(set((result.picks["space_filling", 0]["x"] + 1) * 8 // 1)) == 16
    grid = pd.DataFrame({"x": np.linspace(0, 1, 101), "y": 0.0})
    assert pdist(controls(grid, space=None, n_initial=1).picks["space_filling", 0]).min() > 0.1


def test_controls_do_not_repeat_in_a_discrete_space_and_factors_keep_their_types():
    def objective(n, solvent):
        return len(solvent * n)

    result = controls(objective, space={"n": range(3), "solvent": ["THF", "EtOH"]})
    assert all(len(runs.drop_duplicates()) == 6 for runs in result.picks.values())


@pytest.mark.parametrize("convert", [pd.DataFrame, lambda t: pl.DataFrame(t.to_dict("list"))])
def test_a_table_is_looked_up_with_replicates_averaged(table, convert):
    result = controls(convert(table), "maximize", space=None, budget=20)
    for (method, repeat), runs in result.picks.items():
        assert sorted(runs["result"]) == list(range(12))
        assert (runs["result"] == 2 * runs["x"] + (runs["solvent"] == "DMF")).all()
        assert result.scores(method).loc[repeat].tolist() == list(11 - runs["result"].cummax()[2:])


def test_campaigns_stop_once_good_enough(table):
    result = controls(table, "maximize", space=None, budget=12, n_initial=0, stop_at=1)
    for (method, repeat), runs in result.picks.items():
        assert (runs["result"] >= 10).tolist() == [False] * (len(runs) - 1) + [True]
        assert result.spent_to_reach(1).loc[repeat, method] == len(runs)


def test_fixed_runs_and_designers_from_elsewhere(table):
    class Greedy:
        def fit(self, runs, results):
            assert len(runs) == len(results)

        def query(self, candidates, n):
            return np.argsort(-candidates["x"].to_numpy())[:n]

    fixed = pd.DataFrame({"solvent": ["DMF", "THF", "THF"], "x": [1.0, 5.0, 0.0]})
    methods = {"fixed": fixed, "greedy": Greedy()}
    result = compare_designers(methods, table, goal="maximize", n_initial=0, **QUICK)
    assert result.picks["fixed", 1]["result"].tolist() == [3, 10, 0]
    assert result.picks["greedy", 1]["x"].tolist() == [5, 5, 4, 4, 3, 3]
    with pytest.warns(FitFailedWarning, match="The table has no run"):
        compare_designers({"fixed": fixed.assign(x=9)}, table, goal="maximize", **QUICK)


def test_failed_runs_use_budget_and_never_count_as_best():
    result = controls(lambda x: None if x < 0 else x, budget=10, optimum=0)
    runs = result.picks["plain", 0]
    assert runs["result"].isna().tolist() == (runs["x"] < 0).tolist()
    assert result.scores("plain").loc[0, 10] == runs["result"].min()


def test_a_method_that_only_fails_ranks_last():
    methods = {"doomed": pd.DataFrame({"x": [-0.5] * 6})}
    options = {"goal": "minimize", "space": LINE, "n_initial": 0} | QUICK
    result = compare_designers(methods, lambda x: None if x < 0 else x, **options)
    assert result.summary()["area"].idxmax() == "doomed"
    assert result.scores("random").shape == (2, 6)


def test_costs_are_the_axis_and_bound_the_budget(table):
    priced = table.assign(price=1.0 + table["x"])
    space = {"x": range(6), "solvent": ["THF", "DMF"]}
    for objective, cost in [(priced, "price"), (lambda x, solvent: x, lambda x: 1 + x)]:
        result = controls(objective, space=space, cost=cost, budget=25)
        spent = result.curves.groupby(["method", "repeat"])["spent"].max()
        for name, runs in result.picks.items():
            assert 19 < spent[name] == (1 + runs["x"]).sum() <= 25


def test_a_designers_own_cost_is_the_axis_and_methods_are_judged_at_equal_cost(table):
    priced = table.assign(price=10.0 ** table["x"])
    designers = {"thrifty": BayesianDesigner(goal="minimize", cost="price")}
    result = compare_designers(designers, priced, **QUICK | {"n_initial": 0})
    totals = result.steps.query("n == 6").groupby("method")["cost"].median()
    assert result.spent == "cost"
    assert totals["random"] == np.mean(
        [(10 ** result.picks["random", k]["x"]).sum() for k in (0, 1)]
    )
    first_common = result.scores("random").columns[0]
    pd.testing.assert_frame_equal(
        result.summary(), result.summary(at=max(totals.min(), first_common))
    )


def test_exploring_scores_every_method_through_the_model_on_held_out_rows():
    x = np.linspace(-1, 1, 16)
    designer = BayesianDesigner(LinearRegression(), goal="explore", strategy="random")
    table = pd.DataFrame({"x": x, "y": x**2})
    result = compare_designers({"line": designer}, table, **QUICK | {"budget": 16})
    for (method, repeat), runs in result.picks.items():
        unseen = np.setdiff1d(x, runs["x"])
        errors = np.polyval(np.polyfit(runs["x"], runs["result"], 1), unseen) - unseen**2
        assert len(unseen) == 4
        assert result.scores(method).loc[repeat, 12] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_a_fitted_regressor_is_an_objective():
    truth = LinearRegression().fit(pd.DataFrame({"b": [0, 1, 0], "a": [0, 0, 1]}), [0, 1, 5])
    runs = controls(truth, space={"a": (0, 1), "b": (0, 1)}).picks["random", 0]
    np.testing.assert_allclose(runs["result"], 5 * runs["a"] + runs["b"])


def test_posterior_spread_and_parameter_error_match_the_closed_form():
    model = make_pipeline(PolynomialFeatures(1), BayesianLinearModel(np.eye(2), noise=0.5))
    designer = BayesianDesigner(model, goal="estimate", space=LINE)
    options = QUICK | {"budget": 4, "n_initial": 0, "truth": {"x0": 1.0, "x1": -2.0}}
    result = compare_designers({"designed": designer}, model, **options)
    last = result.steps.query("n == 4").set_index(["method", "repeat"])
    for name, runs in result.picks.items():
        Phi = np.vander(runs["x"], 2, increasing=True)
        covariance = np.linalg.inv(np.eye(2) + Phi.T @ Phi / 0.25)
        errors = covariance @ Phi.T @ runs["result"] / 0.25 - [1, -2]
        assert last.loc[name, "posterior_sd"] == pytest.approx(np.diag(covariance).prod() ** 0.25)
        assert last.loc[name, "parameter_error"] == pytest.approx(np.sqrt(abs(errors.prod())))
    assert last.loc[("designed", 0), "sd_x1"] == pytest.approx(0.243, abs=0.002)


def test_a_simulated_model_has_its_own_truth_for_each_seed_and_shared_noise():
    model = ParametricModel(decay, {"k": stats.lognorm(0.5)}, noise=0.01)
    fixed = pd.DataFrame({"t": [1.0] * 6})
    options = {"goal": "minimize", "space": {"t": (0, 1)}, "n_initial": 0} | QUICK
    result = compare_designers({"a": fixed, "b": fixed}, model, **options)
    first, second = result.using(score="best").scores("a")[6]
    assert first != second
    pd.testing.assert_frame_equal(result.picks["a", 1], result.picks["b", 1])
    assert 0.002 < np.sqrt(np.mean((result.picks["a", 1]["result"] - second) ** 2)) < 0.03
    assert result.scores("a")[6].tolist() == [0, 0]


def test_the_cache_notices_a_changed_objective_and_extends_to_more_seeds(tmp_path):
    def scaled(factor):
        return lambda x: factor * bowl(x)

    once = controls(scaled(1), optimum=0, cache=tmp_path)
    more = controls(scaled(1), optimum=0, cache=tmp_path, n_seeds=3)
    assert len(list(tmp_path.glob("*/*"))) == 9
    pd.testing.assert_frame_equal(more.steps.query("repeat < 2").reset_index(drop=True), once.steps)
    twice = controls(scaled(2), optimum=0, cache=tmp_path)
    np.testing.assert_allclose(twice.curves["score"], 2 * once.curves["score"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: controls(bowl, space=None), "need a space"),
        (lambda: controls(bowl, noise=-1), "noise is a standard deviation"),
        (lambda: controls(bowl, stop_at=0), "needs an optimisation with a known optimum"),
        (lambda: controls(bowl, "explore", optimum=0), "suits the goals"),
        (lambda: controls(bowl, cost="price"), "no column 'price'"),
        (lambda: controls(bowl, n_seeds=0), "n_seeds must be a whole number"),
        (lambda: controls("bowl"), "objective must be a function"),
        (lambda: controls(lambda x: np.inf), "infinite value at"),
        (lambda: controls(lambda x: (x, x)), "one number"),
        (lambda: controls(lambda x: None), "failed"),
        (lambda: controls(lambda z: z), "unexpected keyword argument 'x'"),
        (lambda: controls(pd.DataFrame({"x": [0], "a": 1, "b": 2})), "Pass target="),
        (lambda: controls(pd.DataFrame({"x": [0, 1], "y": [1, "n/a"]})), "'n/a' in row 1"),
        (lambda: compare_designers({"d": "sobol"}, bowl, goal="minimize", space=LINE), "suggest"),
        (
            lambda: compare_designers(
                {goal: BayesianDesigner(goal=goal) for goal in ("minimize", "maximize")}, bowl
            ),
            "differ in their goal",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_an_objective_with_noise_of_its_own_is_pointed_out():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="different results for the same runs"):
        controls(lambda x: rng.normal(bowl(x), 0.1))


def test_space_filling_visits_every_row_before_it_repeats_one():
    table = pd.DataFrame({"x": np.arange(6.0), "y": np.arange(6.0)})
    designer = BayesianDesigner(BayesianLinearModel(), goal="estimate")
    result = compare_designers({"line": designer}, table, **QUICK | {"budget": 9})
    for repeat in range(2):
        assert sorted(result.picks["space_filling", repeat]["x"][3:]) == list(range(6))
