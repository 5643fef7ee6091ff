"""Batches with fixed or shared settings, and formulations with few ingredients."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from skactive import BayesianDesigner, Real, Space, optimal_design

SPACE = {"heat": (20, 120), "time": (0, 1), "solvent": ["THF", "DMF", None]}
NAMES = list("abcdefghijkl")


def reaction(heat, time, solvent):
    return (
        20 * (solvent == "DMF")
        - ((heat - 70) / 20) ** 2
        - 30 * (time - (0.8 if solvent == "DMF" else 0.3)) ** 2
    )


def fitted(n, space=SPACE, **options):
    runs = Space(space).sample(n, "sobol", 0)
    y = [reaction(**run) for run in runs.to_dict("records")]
    return BayesianDesigner(goal="maximize", space=space, random_state=0, **options).teach(runs, y)


@pytest.mark.parametrize(
    "options",
    [{}, {"n_initial": 99}, {"estimator": ExtraTreesRegressor(10)}, {"strategy": "thompson"}],
)
def test_every_way_of_choosing_keeps_to_the_plate(options):
    runs = fitted(12, **options).suggest(6, fixed={"solvent": None}, shared=["heat"])
    assert runs["solvent"].tolist() == [None] * 6
    assert runs["heat"].nunique() == 1
    assert runs["time"].nunique() == 6


def test_the_best_is_sought_under_the_fixed_conditions():
    campaign = fitted(30)
    assert campaign.suggest(fixed={"solvent": "THF"})["time"][0] == pytest.approx(0.3, abs=0.1)
    assert campaign.predict_best(fixed={"solvent": "THF"})["time"] == pytest.approx(0.3, abs=0.1)
    assert campaign.suggest(4, shared=["heat", "solvent"])["solvent"].tolist() == ["DMF"] * 4


def test_a_bad_day_does_not_derail_the_search():
    shifts = {"Mon": 0, "Tue": 30, "Wed": -30, "Thu": -10}
    space = {"x": (0, 1), "y": (0, 1), "day": list(shifts)}
    campaign = BayesianDesigner(goal="maximize", space=space, random_state=0)
    for day in shifts:
        campaign.run(
            lambda x, y, day: shifts[day] - 40 * ((x - 0.3) ** 2 + (y - 0.6) ** 2),
            6,
            6,
            fixed={"day": day},
            progress=False,
        )
    assert campaign.history_["result"].iloc[-6:].max() > shifts["Thu"] - 0.1


def test_a_shared_level_leaves_room_for_the_whole_batch():
    space = {"heat": [50, 70], "time": [0.2, 0.4, 0.6, 0.8], "solvent": ["DMF"]}
    runs = pd.DataFrame({"heat": [70, 70, 70, 50], "time": [0.2, 0.4, 0.6, 0.2], "solvent": "DMF"})
    campaign = BayesianDesigner(goal="maximize", space=space, random_state=0).fit(
        runs, [5, 6, 7, 1]
    )
    assert campaign.suggest(3, shared="heat")["heat"].tolist() == [50] * 3


def test_fixed_settings_respect_constraints_and_keep_their_exact_value():
    space = Space(
        {**dict.fromkeys("abc", (0, 1)), "room": Real(15, 30, step=1)}, mixture=list("abc")
    )
    campaign = BayesianDesigner(goal="minimize", space=space, random_state=0)
    campaign.run(
        lambda a, b, c, room: (a - 0.5) ** 2, 12, 3, fixed={"c": 0.3, "room": 21.4}, progress=False
    )
    runs = campaign.history_
    assert runs[["c", "room"]].drop_duplicates().to_numpy().tolist() == [[0.3, 21.4]]
    assert np.allclose(runs["a"] + runs["b"], 0.7)
    assert campaign.best_["a"] == pytest.approx(0.5, abs=0.02)
    with pytest.raises(ValueError, match="No run is feasible"):
        campaign.suggest(fixed={"a": 0.8, "b": 0.8})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"solvnet": "DMF"}}, "fixed names 'solvnet'"),
        ({"fixed": {"solvent": "DMSO"}}, "'DMSO'"),
        ({"fixed": {"heat": 500}}, "'heat' at 500"),
        ({"shared": ["oven"]}, "shared names 'oven'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fitted(5).suggest(2, **options)


FORMULATIONS = {
    "plain": Space(dict.fromkeys(NAMES, (0, 1)), mixture=NAMES, max_active=3),
    "least": Space(dict.fromkeys(NAMES, (0, 0.6)), mixture=NAMES, max_active=3, min_amount=0.1),
    "steps": Space(dict.fromkeys(NAMES, Real(0, 1, step=0.05)), mixture=NAMES, max_active=3),
    "rules": Space(
        {**dict.fromkeys(NAMES, (0, 1)), "c": (0.1, 1), "heat": (0, 1)},
        ["a + b <= 0.5", "heat + c <= 1.2"],
        mixture=NAMES,
        max_active=3,
    ),
}


@pytest.mark.parametrize("space", FORMULATIONS.values(), ids=FORMULATIONS)
def test_formulations_have_exact_zeros_and_find_their_ingredients(space):
    best = np.zeros(12)
    best[[2, 6, 9]] = 0.5, 0.3, 0.2
    sample = space.sample(300, random_state=0)[NAMES]
    assert (sample > 0).mean().min() > 0.08
    assert ((sample > 0).sum(axis=1) == 3).mean() > 0.5
    campaign = BayesianDesigner(goal="minimize", space=space, random_state=0)
    campaign.run(lambda **run: np.sum(([run[n] for n in NAMES] - best) ** 2), 40, 2, progress=False)
    amounts = np.vstack([campaign.history_[NAMES], sample, campaign.predict_best()[NAMES]]).astype(
        float
    )
    assert np.count_nonzero(amounts, axis=1).max() == 3
    assert amounts[amounts != 0].min() >= max(space.min_amount - 1e-9, 1e-9)
    assert np.allclose(amounts.sum(axis=1), 1)
    assert np.array_equal(campaign.best_[NAMES] > 0, best > 0)


def test_sparse_mixtures_in_other_calls():
    space = Space(
        dict.fromkeys("abcde", range(0, 101, 25)), ["a + b + c + d + e == 100"], max_active=2
    )
    assert len(space.grid()) == 5 + 10 * 3
    candidates = pd.DataFrame([[50, 25, 25, 0, 0], [50, 50, 0, 0, 0]], columns=list("abcde"))
    assert BayesianDesigner(goal="maximize", space=space).query(candidates).tolist() == [1]
    runs = optimal_design(FORMULATIONS["least"], "linear", n_runs=14, random_state=0).runs
    assert np.count_nonzero(runs[NAMES], axis=1).max() <= 3
    priced = Space(
        dict.fromkeys("abcde", (0, 1)),
        ["a + 2*b + 3*c + 4*d + 5*e == 2.5"],
        list("abcde"),
        max_active=3,
    )
    sample = priced.sample(100, random_state=0)
    assert np.allclose(sample @ np.arange(1, 6), 2.5)
    assert np.count_nonzero(sample, axis=1).max() == 3
    assert len(sample.round(6).drop_duplicates()) > 40


def test_impossible_formulations_say_why():
    with pytest.raises(ValueError, match=r"No run is feasible.*max_active"):
        Space(dict.fromkeys(NAMES, (0, 0.3)), mixture=NAMES, max_active=3).sample(1)
    with pytest.raises(ValueError, match="mixture="):
        Space(dict.fromkeys(NAMES, (0, 1)), max_active=3)
