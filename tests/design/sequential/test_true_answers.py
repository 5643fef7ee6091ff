"""Discoveries are believed, promises are possible, and settings mean what the user meant."""

import io
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

from skactive import (
    BayesianDesigner,
    GaussianProcess,
    MetaWarmStart,
    Space,
    add_past_task,
    optimal_design,
)


def designer(space, goal="maximize", estimator=None, seed=0, **options):
    return BayesianDesigner(estimator, goal=goal, space=space, random_state=seed, **options)


PLATE = {"metal": [f"M{i}" for i in range(10)], "acid": list("abc"), "additive": list("xyz")}
LINE = pd.DataFrame({"x": np.linspace(0, 1, 60)})


@pytest.mark.parametrize("n_hits", [1, 3])
@pytest.mark.parametrize(("goal", "sign"), [("maximize", 1), ("minimize", -1)])
@pytest.mark.parametrize("is_warm", [False, True])
def test_hits_above_a_flat_floor_are_believed(n_hits, goal, sign, is_warm):
    plate, rng = Space(PLATE).grid(), np.random.default_rng(1)
    y = rng.uniform(0, 1, len(plate))
    hits = np.flatnonzero((plate["metal"] == "M4") & (plate["acid"] == "b"))[:n_hits]
    y[hits] = [64, 51, 58][:n_hits]
    past = MetaWarmStart(sign > 0).fit(plate, rng.random(len(plate))) if is_warm else None
    fitted = designer(PLATE, goal, meta_model=past).fit(plate, sign * y)
    best = fitted.predict_best()
    assert (best["metal"], best["acid"]) == ("M4", "b")
    assert sign * best["predicted"] > 30
    assert not fitted.explain()["discounted"].any()


def test_a_lone_hit_is_followed_up():
    space = {"a": (0, 1), "b": (0, 1)}
    runs = Space(space).sample(30, "sobol", random_state=0)
    y = np.random.default_rng(0).normal(1, 0.2, 30) + 60 * (np.arange(30) == 7)
    following = designer(space).fit(runs, y).suggest()
    assert np.linalg.norm(following.iloc[0] - runs.iloc[7]) < 0.2


@pytest.mark.parametrize("goal", ["maximize", "explore"])
def test_a_spike_that_its_neighbours_contradict_is_discounted_and_listed(goal):
    y = np.sin(5 * LINE["x"].to_numpy()) + 40 * (np.arange(60) == 45)
    fitted = designer({"x": (0, 1)}, goal).fit(LINE, y)
    told = fitted.explain()
    assert told.loc[told["discounted"], "run_id"].tolist() == [46]
    assert fitted.explain(LINE[44:47])["discounted"].tolist() == [False, True, False]
    np.testing.assert_allclose(told["predicted"], np.sin(5 * LINE["x"]), atol=0.1)


def test_a_hit_that_its_replicates_contradict_is_discounted():
    plate = Space(PLATE).grid().iloc[[*range(0, 90, 3), 30, 30]]
    y = np.random.default_rng(0).uniform(0, 1, 32) + 70 * (np.arange(32) == 10)
    assert np.flatnonzero(designer(PLATE).fit(plate, y).explain()["discounted"]).tolist() == [10]


def test_a_wild_result_at_the_bad_end_does_no_harm():
    runs = Space({"a": (0, 1), "b": (0, 1)}).sample(25, "sobol", random_state=0)
    y = 10 - 20 * ((runs - [0.3, 0.6]) ** 2).sum(axis=1).to_numpy()
    y[y.argmin()] = -9999
    fitted = designer({"a": (0, 1), "b": (0, 1)}).fit(runs, y)
    best = fitted.predict_best()[["a", "b", "predicted"]]
    assert best.tolist() == pytest.approx([0.3, 0.6, 10], abs=0.1)
    assert np.flatnonzero(fitted.explain()["discounted"]).tolist() == [y.argmin()]


def conversion(heat, hours, loading):
    return 95 * -np.expm1(-0.02 * loading * hours * np.exp((heat - 60) / 18))


def test_the_predicted_best_is_possible_and_the_intervals_hold():
    space, rows = {"heat": (30, 110), "hours": (1, 24), "loading": (0.5, 5)}, []
    for seed in range(20):
        rng, runs = np.random.default_rng(seed), Space(space).sample(120, random_state=seed)
        measured = conversion(**runs) + rng.normal(0, 2, 120)
        fitted = designer(space, seed=seed).fit(runs[:20], measured[:20])
        best, told = fitted.predict_best(), fitted.explain(runs[20:])
        holds = best["lower"] <= conversion(*best[list(space)]) <= best["upper"]
        bounds = told["measurement_lower"].to_numpy(), told["measurement_upper"].to_numpy()
        rows.append((best["predicted"], holds, measured[20:].between(*bounds).mean()))
    predicted, at_best, elsewhere = np.transpose(rows)
    assert np.median(predicted) < 102
    assert np.mean(predicted < 105) >= 0.8
    assert at_best.mean() >= 0.9
    assert 0.9 < elsewhere.mean() < 0.99


def test_a_certain_extrapolation_is_claimed_in_full():
    fitted = designer({"x": (0, 1.2)}).fit(LINE[::5], 3 * LINE["x"][::5])
    assert fitted.predict_best()["predicted"] == pytest.approx(3.6, abs=0.02)


def test_the_interval_for_a_measurement_tends_to_that_of_the_noise():
    runs = pd.DataFrame({"x": np.linspace(0, 1, 300)})
    y = runs["x"] + np.random.default_rng(0).normal(0, 0.5, 300)
    told = designer({"x": (0, 1)}, estimator=GaussianProcess(noise=0.5)).fit(runs, y).explain(LINE)
    widths = told["measurement_upper"] - told["measurement_lower"]
    np.testing.assert_allclose(widths, 2 * norm.ppf(0.975) * 0.5, rtol=0.1)
    assert (told["upper"] - told["lower"]).max() < widths.min() / 2


@pytest.mark.parametrize("source", ["designer", "history", "file"])
def test_a_warm_start_keeps_away_from_past_failures(source, tmp_path):
    space = {"pressure": (1, 10), "flow": (0, 1)}
    runs = Space(space).sample(50, "sobol", random_state=2)
    burst = (runs["pressure"] > 7).to_numpy()
    old = designer(space).fit(runs, runs["pressure"].mask(burst), failed=burst)
    past = add_past_task(MetaWarmStart(), old.history_ if source == "history" else old, "old")
    if source == "file":
        past.save(tmp_path / "past")
        past = MetaWarmStart.load(tmp_path / "past")
    assert len(past.tasks_["old"].failed) == burst.sum()
    assert designer(space, meta_model=past).suggest(4)["pressure"].max() < 7.5
    candidates = Space(space).sample(200, random_state=0)
    picked = designer(None, meta_model=past).query(candidates, n=4)
    assert candidates["pressure"].iloc[picked].max() < 7.5


TIMES = {
    "durations": pd.to_timedelta(np.linspace(1, 61, 31), "min"),
    "dates": pd.date_range("2025-03-01", periods=31),
    "zoned": pd.date_range("2025-03-20", periods=31, tz="Europe/Berlin"),
}


@pytest.mark.parametrize("kind", TIMES)
@pytest.mark.parametrize("form", ["range", "levels"])
def test_times_are_ordered_numbers(kind, form):
    times, y = TIMES[kind], -((np.arange(31.0) - 19) ** 2)
    space = {"when": (times[0], times[-1]) if form == "range" else list(times)}
    fitted = designer(space).fit(pd.DataFrame({"when": times[::5]}), y[::5])
    assert times[18] <= fitted.predict_best()["when"] <= times[20]
    runs = fitted.suggest(2)
    saved = pd.read_csv(io.StringIO(fitted.teach(runs).history_.to_csv(index=False)))
    pd.testing.assert_frame_equal(designer(space).fit(saved).history_, fitted.history_)
    assert len(fitted.teach(runs, [1, 2]).history_) == 9
    warm = designer(
        space, meta_model=add_past_task(MetaWarmStart(), designer(space).fit(saved[:7]), "old")
    )
    assert times[16] <= warm.suggest()["when"][0] <= times[22]
    fitted.plot_surrogate().figure.canvas.draw()
    plt.close()


@pytest.mark.parametrize("kind", TIMES)
@pytest.mark.parametrize("estimator", [None, Ridge(1e-6), RandomForestRegressor(20)])
def test_times_need_no_space(kind, estimator):
    runs, y = pd.DataFrame({"when": TIMES[kind]}), np.arange(31.0)
    assert (
        designer(None, estimator=estimator).fit(runs[::2], y[::2]).score(runs[1::2], y[1::2]) > 0.9
    )


@pytest.mark.parametrize("kind", TIMES)
def test_times_from_a_file_need_no_space(kind):
    table = pd.DataFrame({"when": TIMES[kind], "result": np.arange(31.0)})
    table = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    assert designer(None).fit(table[::2]).score(table[1::2], table["result"][1::2]) > 0.99


def test_a_number_among_times_is_named():
    with pytest.raises(ValueError, match="'when' holds 5 in row 1; expected a time"):
        designer({"when": (TIMES["durations"][0], TIMES["durations"][-1])}).fit(
            {"when": ["3 min", 5]}, [1, 2]
        )


def test_a_setting_far_outside_is_used_and_named():
    with pytest.warns(UserWarning, match="'x' holds 85.0 in row 2; that lies far outside"):
        fitted = designer({"x": (0, 10)}).fit({"x": [1, 14, 85.0]}, [1, 2, 3])
    assert fitted.history_["x"].tolist() == [1, 14, 85]


@pytest.mark.parametrize("total", [1, 100])
@pytest.mark.parametrize("strategy", ["auto", "thompson"])
def test_a_best_blend_leaves_ingredients_out_exactly(total, strategy):
    names = list("abcdef")
    space = Space(dict.fromkeys(names, (0, total)), [f"{' + '.join(names)} == {total}"])
    runs = space.sample(25, "sobol", random_state=0)
    shares = runs / total
    fitted = designer(space, strategy=strategy).fit(
        runs, shares["a"] + shares["b"] + 2 * shares["a"] * shares["b"]
    )
    assert fitted.predict_best()[list("cdef")].tolist() == [0, 0, 0, 0]
    plate = fitted.suggest(4) / total
    assert not ((plate > 0) & (plate < 0.004)).any(axis=None)
    np.testing.assert_allclose(plate.sum(axis=1), 1)


@pytest.mark.parametrize("offset", [0, 1e9, -3e11])
def test_an_offset_changes_neither_constraints_nor_designs(offset):
    factors = dict.fromkeys("ab", (offset, offset + 10))
    runs = Space(factors, ["b - a >= 2"]).sample(1000, random_state=0)
    assert (runs["b"] - runs["a"]).min() > 1.999
    design = optimal_design(factors, "quadratic", n_runs=9, random_state=0)
    assert sorted(set((design.runs["a"] - offset).round(1))) == [0, 5, 10]


def test_a_constraint_may_have_two_thousand_terms():
    names = [f"x{i}" for i in range(2000)]
    space = Space(dict.fromkeys(names, (0, 1)), [" - ".join(names) + " <= 1"])
    assert space.linear.A_ub.tolist() == [[1] + [-1] * 1999]


def test_many_levels_cost_no_more_than_those_that_were_run():
    rng = np.random.default_rng(0)
    library = pd.DataFrame({"name": [f"M{i}" for i in range(5000)], "logp": rng.random(5000)})
    fitted = designer(Space.from_table(library)).fit(library[:20], library["logp"][:20])
    assert fitted.estimator_.latent_.inputs.shape[1] < 400
    assert library["logp"].iloc[fitted.query(library, n=3)].min() > 0.9


def test_names_are_drawn_as_typed_and_do_not_overprint():
    levels = ["$", "$$", "a$b$c", *(f"bis(diphenylphosphino)ferrocene {i}" for i in range(8))]
    space = {"price in $ or $": (0, 1), "$ligand$": levels}
    runs = Space(space).sample(15, random_state=0)
    fitted = designer(space).fit(runs, runs["price in $ or $"])
    fitted.plot_importance().figure.canvas.draw()
    ax = fitted.plot_surrogate("$ligand$")
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) == len(levels)
    assert all(left.x1 <= right.x0 for left, right in pairwise(boxes))
    plt.close("all")
