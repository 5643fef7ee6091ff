import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skactive.evaluation.statistics import Pairing, labelled_overlap, paired_interval

DIFFERENCES = pd.Series([0.02, 0.05, -0.01, 0.04, 0.03, 0.06])


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_independent_repeats_get_the_paired_t_interval(level):
    expected = stats.ttest_1samp(DIFFERENCES, 0).confidence_interval(level)
    assert paired_interval(DIFFERENCES, Pairing(), level)[1:] == pytest.approx(tuple(expected))


def test_overlapping_folds_get_the_corrected_interval():
    mean, _, high = paired_interval(DIFFERENCES, Pairing(overlap=1 / 5), 0.95)
    assert high - mean == pytest.approx(2.570582 * np.sqrt(1 / 6 + 1 / 5) * DIFFERENCES.std())


def test_seeds_of_one_split_are_not_counted_as_new_data():
    repeated = pd.Series(np.repeat(DIFFERENCES.to_numpy(), 4))
    assert paired_interval(repeated, Pairing(4, 0.2), 0.95) == pytest.approx(
        paired_interval(DIFFERENCES, Pairing(1, 0.2), 0.95)
    )


def test_noise_between_seeds_is_not_inflated():
    noisy = pd.Series(np.repeat(DIFFERENCES.to_numpy(), 2) + np.tile([1.0, -1.0], 6))
    assert paired_interval(noisy, Pairing(2, 0.2), 0.95) == pytest.approx(
        paired_interval(DIFFERENCES, Pairing(), 0.95)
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
            _, low, high = paired_interval(differences, Pairing(n_seeds, overlap), 0.9)
            hits.append(low < 0 < high)
    assert 0.85 <= np.mean(covered) <= 0.97
    assert np.mean(covered_naively) < 0.6


def test_overlap_shrinks_with_the_labels_that_runs_have_in_common():
    rows = np.arange(12)
    test = np.split(rows, 3)
    train = [np.setdiff1d(rows, part) for part in test]
    assert labelled_overlap(0.5, train, test, train) == pytest.approx(0.5)
    assert labelled_overlap(0.5, train, test, [[4, 5], [8, 9], [0, 1]]) == 0
    # A sixth of the labels are shared, against half of the training rows.
    assert labelled_overlap(0.5, train, test, [[4, 8], [8, 9], [0, 1]]) == pytest.approx(
        0.5 / 3**0.5
    )


def test_shared_test_rows_keep_their_overlap_whatever_is_labelled():
    test = [np.array([0, 1, 2, 3]), np.array([3, 4, 5, 6])]
    train = [np.setdiff1d(np.arange(12), part) for part in test]
    assert labelled_overlap(0.5, train, test, [[8], [9]]) == pytest.approx(1 / 3)


def test_a_pair_of_methods_takes_the_larger_overlap():
    pairing = Pairing(1, 0.5, {"a": 0.1, "b": 0.2})
    assert [pairing.between("a", other).overlap for other in "abc"] == [0.1, 0.2, 0.5]
