"""Levels that are described by numbers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from skactive import BayesianDesigner, Categorical, MetaWarmStart, Space, optimal_design


def ligands(n, width=2):
    """Descriptors that mix two hidden properties, and a yield that follows those."""
    rng = np.random.default_rng(0)
    hidden, names = rng.uniform(-1, 1, (n, 2)), [f"L{k}" for k in range(n)]
    mixed = hidden if width == 2 else hidden @ rng.normal(size=(2, width))
    table = pd.DataFrame(mixed * np.geomspace(1e-6, 1e6, width), names).add_prefix("d")
    return table, pd.Series(3 * hidden[:, 0] - (hidden[:, 1] - 0.3) ** 2, names)


def designer(table, **options):
    space = {"ligand": Categorical(table.index, table), "heat": (0, 1)}
    return BayesianDesigner(goal="maximize", space=space, random_state=0, **options)


@pytest.mark.parametrize("width", [2, 1500])
@pytest.mark.parametrize("estimator", [None, Ridge(), ExtraTreesRegressor(30)])
def test_untried_levels_are_predicted_from_those_like_them(estimator, width):
    table, y = ligands(60, width)
    runs = pd.DataFrame({"ligand": table.index, "heat": np.resize([0.2, 0.8], 60)})
    campaign = designer(table, estimator=estimator).fit(runs[:25], y.to_numpy()[:25])
    assert r2_score(y[25:], campaign.predict(runs[25:])) > 0.8


def test_the_best_of_many_levels_is_found():
    table, y = ligands(1500)
    campaign = designer(table).run(lambda ligand, heat: y[ligand] - heat, 20, progress=False)
    assert y[campaign.best_["ligand"]] >= y.nlargest(3).min()


def test_components_keep_the_distances_between_levels():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(10, 200)), list("abcdefghij"))
    ratios = pdist(Categorical(table.index, table.assign(same=1)).coordinates) / pdist(table.rank())
    assert_allclose(ratios, ratios[0])


def test_tables_as_people_have_them_give_the_same_factor():
    table, _ = ligands(9)
    levels = list(table.index[:6])
    expected = Categorical(levels, table.iloc[:6]).coordinates
    forms = [
        table[::-1],
        table.reset_index(names="name"),
        table.to_dict("index"),
        table.astype(str),
    ]
    for form in forms:
        assert_allclose(Categorical(levels, form).coordinates, expected)
    factor = Categorical(levels, table.mask(np.eye(9, 2, dtype=bool)))
    assert factor.coordinates.iloc[0, 0] == 0
    assert pickle.loads(pickle.dumps(factor)) == factor != Categorical(levels, table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop("L3"), "no descriptors: 'L3'"),
        (lambda table: table.drop("L3").reindex(table.index), "no descriptors: 'L3'"),
        (lambda table: table.reset_index(drop=True), "indexed by level"),
        (lambda table: table.iloc[[0, 1, 2, 3, 4, 1]], "more than one row for 'L1'"),
        (lambda table: table.assign(smiles="CCO"), "'smiles' holds 'CCO'"),
        (lambda table: table.assign(d0=np.inf), "'d0' holds inf"),
    ],
)
def test_mistakes_are_named(change, message):
    table, _ = ligands(5)
    with pytest.raises(ValueError, match=message):
        Categorical(table.index, change(table))


def test_a_design_picks_a_few_levels_that_span_the_descriptors():
    table, _ = ligands(300)
    table.iloc[:4] = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) * [1e-6, 1e6]
    space = Space({"ligand": Categorical(table.index, table), "heat": (0, 1)})
    design = optimal_design(space, "linear", n_runs=8, random_state=0)
    assert set(design.runs["ligand"]) <= {"L0", "L1", "L2", "L3"}


def test_the_past_speaks_for_levels_that_it_never_tried():
    table, y = ligands(80)
    old, new = table.index[:40], table.index[40:]
    past = MetaWarmStart().fit(
        pd.DataFrame({"ligand": [*old, *old, "other"]}),
        [*y[old], *2 * y[old], 0],
        [0] * 40 + [1] * 41,
    )
    space = {"ligand": Categorical(new, table)}
    first = BayesianDesigner(
        goal="maximize", space=space, meta_model=past, random_state=0
    ).suggest()
    assert y[first["ligand"][0]] >= y[new].nlargest(4).min()
