import numpy as np

from skactive import FeatureFunction
from skactive.selection.choice import consensus, effects, extraction_cost

FUNCTIONS = [FeatureFunction(f"f{number}", np.mean, cost=1) for number in range(30)]


def test_consensus_keeps_what_the_best_agree_on_and_what_the_past_trusts():
    masks = np.eye(15, 30, k=5, dtype=bool)  # every trial has a function of its own
    masks[:2, 0] = masks[3:, 1] = True
    prior = np.eye(30)[29]
    chosen = consensus(masks, -np.arange(15.0), prior, FUNCTIONS, max_size=30, max_cost=1)
    assert np.flatnonzero(chosen).tolist() == [0, 29]


def test_a_shared_step_is_paid_for_once():
    twins = [
        FeatureFunction(name, np.mean, cost=len(name), shares="sort") for name in ("ab", "abc")
    ]
    assert extraction_cost([*twins, *FUNCTIONS[:2]]) == 5


def test_effects_recover_an_additive_score():
    masks = np.random.default_rng(0).random((2000, 3)) < 0.5
    truth = np.array([0.2, 0, -0.1])
    np.testing.assert_allclose(effects(masks, masks @ truth, np.zeros(3)), truth, atol=2e-3)
