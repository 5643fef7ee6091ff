import numpy as np
import pytest
from scipy.stats import qmc
from sklearn.base import BaseEstimator, RegressorMixin

from skactive import BayesianDesigner

SPACE = {"a": (0, 1), "b": (0, 1)}


class NeverFitted(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        raise AssertionError("a control must not fit a model")


def designer(strategy, space=SPACE):
    return BayesianDesigner(
        NeverFitted(), goal="maximize", space=space, strategy=strategy, random_state=0
    )


def test_sobol_run_by_run_fills_every_cell_of_its_net():
    runs = designer("sobol").run(lambda a, b: a, n=16).history_
    assert len({(int(4 * a), int(4 * b)) for a, b in zip(runs["a"], runs["b"], strict=True)}) == 16


def test_a_latin_hypercube_has_one_run_in_each_slice_also_once_doubled():
    runs = designer("latin_hypercube").run(lambda a, b: a, n=12, batch_size=6).history_
    for name in SPACE:
        assert sorted((6 * runs[name][:6]).astype(int)) == list(range(6))
        assert sorted((12 * runs[name]).astype(int)) == list(range(12))


def test_levels_are_balanced():
    runs = designer("latin_hypercube", {"x": (0, 1), "level": list("abc")}).suggest(9)
    assert runs["level"].value_counts().tolist() == [3, 3, 3]


def test_random_is_uniform_and_ignores_results():
    runs = designer("random").run(lambda a, b: a, n=300, batch_size=50).history_
    np.testing.assert_allclose(np.sort(runs["a"]), np.linspace(0, 1, 300), atol=0.09)


@pytest.mark.parametrize("strategy", ["sobol", "latin_hypercube"])
def test_among_candidates_the_picks_are_more_even_than_random_ones(strategy):
    pool = np.random.default_rng(0).random((800, 2))
    picks = designer(strategy, None).query(np.repeat(pool, 2, axis=0), n=16) // 2
    assert len(set(picks)) == 16
    by_chance = np.median([qmc.discrepancy(part) for part in np.split(pool, 50)])
    assert qmc.discrepancy(pool[picks]) < by_chance / 2
