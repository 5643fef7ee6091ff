import numpy as np

from skactive import FeatureFunction
from skactive.selection.choice import consensus, effects, extraction_cost

FUNCTIONS = [FeatureFunction(f"f{number}", np.mean, cost=1) for number in range(30)]


def test_consensus_keeps_what_the_best_agree_on_and_what_the_past_trusts():
    functions = [FeatureFunction(f"f{number}", np.mean, cost=1) for number in range(200)]
    masks = np.eye(100, 200, k=5, dtype=bool)  # every trial has a function of its own
    masks[:50, 0] = masks[50:, 1] = True  # the better half hold one, the worse half another
    chosen = consensus(masks, -np.arange(100.0), np.eye(200)[199], functions, 200, max_cost=1)
    assert np.flatnonzero(chosen).tolist() == [0, 199]


def test_a_shared_step_is_paid_for_once():
    twins = [
        FeatureFunction(name, np.mean, cost=len(name), shares="sort") for name in ("ab", "abc")
    ]
    assert extraction_cost([*twins, *FUNCTIONS[:2]]) == 5


def test_effects_recover_an_additive_score():
    masks = np.random.default_rng(0).random((2000, 3)) < 0.5
    truth = np.array([0.2, 0, -0.1])
    np.testing.assert_allclose(effects(masks, masks @ truth, np.zeros(3)), truth, atol=2e-3)
