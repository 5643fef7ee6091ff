import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.neighbors import KNeighborsRegressor

from skactive import BayesianDesigner, MetaWarmStart, Real, Space

SPACE = Space({"t": (20, 120), "time": (0, 10), "solvent": ["THF", "DMF", "water"]})
CANDIDATES = SPACE.sample(256, "sobol", random_state=0)


def conversion(t, time, solvent, peak=80):
    """At most 100, at t=peak and time=3 in DMF."""
    bump = np.exp(-(((t - peak) / 30) ** 2) - ((time - 3) / 4) ** 2)
    return bump * np.where(solvent == "DMF", 100, 50)


def measure(runs, peak=80):
    return np.asarray(conversion(runs["t"], runs["time"], runs["solvent"], peak))


def past(peaks=(76, 80, 84), space=SPACE, rescale=lambda y: y, described=False, **options):
    runs = [space.sample(40, "sobol", random_state=task) for task in range(len(peaks))]
    y = np.concatenate([rescale(measure(*task)) for task in zip(runs, peaks, strict=True)])
    features = pd.DataFrame({"melting": peaks}) if described else None
    tasks = np.repeat(range(len(peaks)), 40)
    return MetaWarmStart(random_state=0, **options).fit(pd.concat(runs), y, tasks, features)


META = past()


def designer(meta=META, **options):
    settings = {"goal": "maximize", "space": SPACE, "random_state": 0} | options
    return BayesianDesigner(meta_model=meta, **settings)


@pytest.mark.parametrize("seed", range(5))
def test_the_first_run_comes_from_the_past(seed):
    assert measure(designer(random_state=seed).suggest())[0] > np.quantile(
        measure(CANDIDATES), 0.99
    )


@pytest.mark.parametrize("space", [SPACE, None])
def test_query_before_and_after_results(space):
    results, warm = measure(CANDIDATES), designer(space=space)
    first = warm.query(CANDIDATES, n=3)
    assert results[first[0]] > 0.9 * results.max()
    warm.teach(CANDIDATES.iloc[first], results[first])
    second = warm.query(CANDIDATES, n=3)
    assert len({*first, *second}) == 6
    assert results.argmax() in {*first, *second}
    assert np.corrcoef(warm.predict(CANDIDATES), results)[0, 1] > 0.8
    assert warm.task_weights_.sum() == pytest.approx(1)


def test_unnamed_arrays_are_matched_by_position():
    grid = np.linspace(0, 1, 21)[:, None]
    meta = MetaWarmStart().fit(grid, -((grid[:, 0] - 0.7) ** 2))
    assert designer(meta, space=None).query(grid) == [14]


def test_a_first_batch_covers_both_kinds_of_past_task():
    runs = designer(past((40, 42, 100, 102))).suggest(3)
    assert measure(runs, 41).max() > 70
    assert measure(runs, 101).max() > 70


def test_running_runs_are_not_repeated():
    warm = designer()
    first = warm.suggest()
    second = warm.teach(first).suggest()
    assert np.abs(SPACE.encode(first) - SPACE.encode(second)).max() > 0.01


def test_the_past_cannot_hold_runs_where_they_fail():
    def cooler(t, time, solvent):
        return None if t > 70 else conversion(t, time, solvent)

    assert designer().run(cooler, n=12).history_["failed"].sum() <= 6


def test_the_first_run_is_not_simply_the_cheapest():
    assert measure(designer(cost=lambda t: 1 + t / 50).suggest())[0] > 80


def test_meta_features_narrow_the_past_and_results_can_overrule_them():
    meta = past((40, 42, 44, 98, 100, 102), described=True)
    for melting in 41, 101:
        warm = designer(meta, meta_features={"melting": melting})
        assert measure(warm.suggest(), melting)[0] > 85
    assert warm.task_weights_[[3, 4, 5]].sum() > 0.9
    runs = SPACE.sample(15, "sobol", random_state=9)
    assert warm.fit(runs, measure(runs, 41)).task_weights_[[0, 1, 2]].sum() > 0.8


def test_tasks_start_equal_without_meta_features():
    assert_allclose(designer().task_weights_, 1 / 3)
    assert not hasattr(designer(None), "task_weights_")


def test_an_opposite_past_is_soon_outweighed():
    misled = designer(past(rescale=np.negative)).run(conversion, n=15)
    assert misled.trust_in_past_ < 0.05
    assert misled.best_["result"] > 95


def test_a_true_past_is_trusted():
    runs = SPACE.sample(10, "sobol", random_state=9)
    assert designer().fit(runs, measure(runs)).trust_in_past_ > 0.9


def test_an_unrelated_past_does_not_stop_convergence():
    noise = np.random.default_rng(0).standard_normal
    warm = designer(past(rescale=lambda y: noise(len(y)))).run(conversion, n=30)
    assert warm.best_["result"] > 99


def test_a_past_of_pure_noise_gives_the_runs_of_a_cold_start():
    rng, runs = np.random.default_rng(0), SPACE.sample(300, random_state=0)
    noise = MetaWarmStart().fit(runs, rng.normal(size=300), np.arange(300) % 6)
    warm, cold = (designer(meta).run(conversion, n=7) for meta in (noise, None))
    pd.testing.assert_frame_equal(warm.history_, cold.history_)
    assert warm.trust_in_past_ == 0


def test_units_of_results_do_not_matter():
    runs = SPACE.sample(4, "sobol", random_state=9)
    plain = designer().fit(runs, measure(runs)).utility(CANDIDATES)
    tiny = designer(past(rescale=lambda y: 1e6 * y - 7)).fit(runs, 1e-12 * measure(runs))
    assert_allclose(1e12 * tiny.utility(CANDIDATES), plain, rtol=1e-3, atol=1e-9)


def test_minimising_mirrors_maximising():
    lower = designer(past(rescale=np.negative, greater_is_better=False), goal="minimize")
    assert_array_equal(lower.query(CANDIDATES, n=3), designer().query(CANDIDATES, n=3))


@pytest.mark.parametrize(
    "then",
    [
        {"t": (0, 200)},
        {"t": (60, 100), "time": Real(1, 5, log=True)},
        {"solvent": ["toluene", "DMF"]},
        {"stirring": (0, 1)},
    ],
    ids=str,
)
def test_other_bounds_levels_and_factors(then):
    run = designer(past(space=Space(SPACE.factors | then))).suggest()
    assert SPACE.is_feasible(SPACE.encode(run)).all()
    assert measure(run)[0] > 80


def test_a_factor_that_the_past_lacks_and_a_constraint():
    space = Space(SPACE.factors | {"dose": Real(1, 100, log=True)}, ["t + 10 * time <= 100"])
    runs = designer(space=space).suggest(2)
    assert (runs["t"] + 10 * runs["time"] <= 100 + 1e-6).all()
    assert measure(runs)[0] > 80


@pytest.mark.parametrize("peaks", [(80,), np.linspace(70, 90, 200)], ids=["one", "200"])
def test_one_past_task_or_many(peaks):
    assert measure(designer(past(peaks)).suggest())[0] > 85


def test_past_tasks_that_say_nothing():
    meta = MetaWarmStart().fit(CANDIDATES[:5], [1, 1, 1, 1, 7], tasks=list("aaaab"))
    assert len(designer(meta).run(conversion, n=6).history_.drop_duplicates()) == 6


def test_exploring_learns_faster_than_cold():
    errors = []
    for meta in META, None:
        explorer = designer(meta, goal="explore")
        picks = explorer.query(CANDIDATES, n=6)
        explorer.fit(CANDIDATES.iloc[picks], measure(CANDIDATES)[picks])
        errors.append(np.std(explorer.predict(CANDIDATES) - measure(CANDIDATES)))
    assert errors[0] < errors[1] / 2


@pytest.mark.parametrize(
    "estimator", [ExtraTreesRegressor(10), KNeighborsRegressor(2), GaussianProcessRegressor()]
)
@pytest.mark.parametrize("space", [SPACE, None])
def test_the_past_guides_other_surrogates(estimator, space):
    results = measure(CANDIDATES)
    poor = np.argsort(results)[:150:25]
    warm = designer(estimator=estimator, space=space)
    assert results[warm.query(CANDIDATES)] > 0.9 * results.max()
    warm.fit(CANDIDATES.iloc[poor], results[poor])
    assert results[warm.query(CANDIDATES, n=2)].max() > 0.8 * results.max()


@pytest.mark.parametrize(
    "strategy", ["ucb", "thompson", "probability_of_improvement", lambda model, X: model.predict(X)]
)
def test_other_strategies(strategy):
    assert designer(strategy=strategy).run(conversion, n=6, batch_size=2).best_["result"] > 80


def test_forecasts_use_the_past_and_hold_the_truth():
    runs = SPACE.sample(8, "sobol", random_state=9)
    warm = designer().fit(runs, measure(runs))
    table = warm.explain(CANDIDATES)
    truth = measure(CANDIDATES)
    assert ((table["lower"] <= truth) & (truth <= table["upper"])).mean() > 0.9
    assert conversion(**warm.predict_best()[SPACE.names]) > 85


def test_clone_pickle_and_seeds_agree_and_the_meta_model_is_unchanged():
    before = pickle.dumps(META)
    warm = designer().run(conversion, n=5)
    for twin in pickle.loads(pickle.dumps(warm)), clone(warm).run(conversion, n=5):
        pd.testing.assert_frame_equal(twin.suggest(2), warm.suggest(2))
    assert pickle.dumps(META) == before


def test_a_refitted_meta_model_is_read_again():
    meta = past((40,))
    designer(meta).suggest()
    meta.fit(CANDIDATES, measure(CANDIDATES, 100))
    assert measure(designer(meta).suggest(), 100)[0] > 90


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"goal": "minimize"}, ValueError, "greater_is_better=True"),
        ({"goal": "estimate"}, ValueError, "optimise or explore"),
        ({"meta": MetaWarmStart()}, NotFittedError, "no past tasks"),
        ({"meta": "pretrained"}, TypeError, "fitted MetaWarmStart"),
        ({"space": {"a": (0, 1)}}, ValueError, "none of the factors 'a'"),
        ({"space": {"solvent": (0, 1)}}, ValueError, "'solvent' is a number now"),
        ({"space": {"solvent": ["thf"]}}, ValueError, "past tasks.*holds 'THF' in row"),
    ],
)
def test_unusable_pasts(options, error, message):
    with pytest.raises(error, match=message):
        designer(**options).suggest()
