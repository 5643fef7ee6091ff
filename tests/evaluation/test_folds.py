import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupShuffleSplit, KFold, LeaveOneOut, ShuffleSplit

from skactive.base.folds import check_groups
from skactive.evaluation.folds import make_repeats
from skactive.evaluation.statistics import Pairing


def split(X, y, cv, groups=None, stratify=True, seed=0):
    return make_repeats(X, y, cv, check_groups(groups, X), stratify, 1, seed)


@given(st.integers(2, 8), st.integers(0, 100))
def test_folds_are_a_stratified_partition(blobs, n_folds, seed):
    X, y = blobs
    folds, pairing = split(X, y, n_folds, seed=seed)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(y)))
    assert np.ptp([np.bincount(y[fold.test]) for fold in folds]) <= 1
    assert pairing.overlap == pytest.approx(1 / (n_folds - 1))


@pytest.mark.parametrize(("cv", "groups"), [(4, None), (GroupShuffleSplit(3), "copies")])
def test_copies_of_a_row_stay_on_one_side(blobs, cv, groups):
    X, y = np.tile(blobs[0], (3, 1)), np.tile(blobs[1], 3)
    for fold in split(X, y, cv, groups)[0]:
        assert not set(fold.train % 120) & set(fold.test % 120)


def test_a_few_levels_are_not_taken_for_copies():
    levels = np.arange(40) % 2
    assert [len(fold.test) for fold in split(levels[:, None], levels, 4)[0]] == [10] * 4


@pytest.mark.parametrize("stratify", [True, False])
def test_groups_stay_on_one_side(blobs, stratify):
    groups = np.repeat(list("abcdefghijkl"), 10)
    for fold in split(*blobs, 3, groups, stratify)[0]:
        assert not set(groups[fold.train]) & set(groups[fold.test])


def test_an_unseeded_splitter_follows_the_seed_and_is_left_unchanged(blobs):
    splitter = ShuffleSplit(2, test_size=0.25)
    first, again, other = (split(*blobs, splitter, seed=s)[0][0].test.tolist() for s in (0, 0, 1))
    assert first == again != other
    assert splitter.random_state is None


def test_a_generator_of_splits_is_used_as_given(blobs):
    folds, _ = split(*blobs, KFold(3).split(blobs[0]))
    assert folds[1].test.tolist() == list(range(40, 80))


def test_splits_that_cannot_fit_in_memory_are_refused_at_once():
    y = np.arange(100_000.0)
    with pytest.raises(ValueError, match="100,000 splits of 100,000 rows would need"):
        split(y[:, None], y, LeaveOneOut(), stratify=False)


def test_seeds_on_one_fixed_split_are_independent(blobs):
    folds, pairing = make_repeats(*blobs, [(range(80), range(80, 120))], None, True, 3, 0)
    assert len({fold.seed for fold in folds}) == 3
    assert pairing == Pairing(1, 0.0)


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (1, None, "cv must be a whole number of at least 2"),
        (121, None, "only 120 rows"),
        ([], None, "no splits"),
        ([([0, 1], [1, 2])], None, "both trains and tests on row 1"),
        ([([0, 1], [])], None, "Split 0 of cv has an empty side"),
        (3, [1, 2], "groups has shape"),
        (3, ["a"] * 119 + [None], "no value at position 119"),
    ],
)
def test_bad_splits_are_named(blobs, cv, groups, message):
    with pytest.raises(ValueError, match=message):
        split(*blobs, cv, groups)
