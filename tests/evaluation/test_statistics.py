import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skactive.evaluation.statistics import Pairing

DIFFERENCES = pd.Series([0.02, 0.05, -0.01, 0.04, 0.03, 0.06])


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_independent_repeats_get_the_paired_t_interval(level):
    expected = stats.ttest_1samp(DIFFERENCES, 0).confidence_interval(level)
    assert Pairing().interval(DIFFERENCES, level)[1:] == pytest.approx(tuple(expected))


def test_overlapping_folds_get_the_corrected_interval():
    mean, _, high = Pairing(overlap=1 / 5).interval(DIFFERENCES, 0.95)
    assert high - mean == pytest.approx(2.570582 * np.sqrt(1 / 6 + 1 / 5) * DIFFERENCES.std())


def test_seeds_of_one_split_are_not_counted_as_new_data():
    repeated = pd.Series(np.repeat(DIFFERENCES.to_numpy(), 4))
    assert Pairing(4, 0.2).interval(repeated, 0.95) == pytest.approx(
        Pairing(1, 0.2).interval(DIFFERENCES, 0.95)
    )


def test_noise_between_seeds_is_not_inflated():
    noisy = pd.Series(np.repeat(DIFFERENCES.to_numpy(), 2) + np.tile([1.0, -1.0], 6))
    assert Pairing(2, 0.2).interval(noisy, 0.95) == pytest.approx(
        Pairing().interval(DIFFERENCES, 0.95)
    )


@pytest.mark.parametrize("n_seeds", [1, 3])
def test_interval_holds_its_level_when_test_sets_overlap(n_seeds):
    rng = np.random.default_rng(0)
    covered, covered_naively = [], []
    for _ in range(200):
        luck_of_rows = rng.normal(size=100)
        splits = [rng.permutation(luck_of_rows)[:30].mean() for _ in range(15)]
        differences = pd.Series(np.repeat(splits, n_seeds) + rng.normal(0, 0.05, 15 * n_seeds))
        for overlap, hits in [(30 / 70, covered), (0.0, covered_naively)]:
            _, low, high = Pairing(n_seeds, overlap).interval(differences, 0.9)
            hits.append(low < 0 < high)
    assert 0.85 <= np.mean(covered) <= 0.97
    assert np.mean(covered_naively) < 0.6


def test_overlap_follows_the_labels_that_runs_have_in_common():
    test = np.split(np.arange(12), 3)
    train = [np.setdiff1d(np.arange(12), part) for part in test]
    labelled = {"all": train, "apart": [[4, 5], [8, 9], [0, 1]], "some": [[4, 8], [8, 9], [0, 1]]}
    pairing = Pairing(overlap=0.5).given_labels(train, test, labelled)
    # Of "some", a sixth of the labels are shared, against half of the training rows.
    expected = {"all": 4 / 12, "apart": 0, "some": (1 / 3) ** 1.5 * 4 / 6}
    assert pairing.label_overlap == pytest.approx(expected)
    assert pairing.interval(DIFFERENCES, 0.95, ["apart", "all"]) == pytest.approx(
        Pairing(overlap=1 / 3).interval(DIFFERENCES, 0.95)
    )


def test_shared_test_rows_keep_their_overlap_whatever_is_labelled():
    test = [np.array([0, 1, 2, 3]), np.array([3, 4, 5, 6])]
    train = [np.setdiff1d(np.arange(12), part) for part in test]
    pairing = Pairing(overlap=0.5).given_labels(train, test, {"apart": [[8], [9]]})
    assert pairing.overlap == pytest.approx(1 / 3)
