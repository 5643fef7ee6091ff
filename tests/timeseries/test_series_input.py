"""Series as users bring them."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skactive import TimeSeriesFeatures
from skactive.timeseries.catalogue import CATALOGUE

NOISE = np.random.default_rng(0).normal(size=(4, 120))
FREE_OF_UNITS = [
    *(name for name in CATALOGUE if name.startswith(("spectral", "first_loc", "longest"))),
    *(name for name in CATALOGUE if name.endswith(("autocorrelation", "dimension", "entropy"))),
    *("skewness", "kurtosis", "hjorth", "ratio_beyond_r_sigma", "detrended_fluctuation"),
    *("lempel_ziv_complexity", "band_power", "kernel_peak", "kernel_diff_position"),
]


def extract(X, functions=None):
    return TimeSeriesFeatures(functions).fit_transform(X)


@pytest.mark.parametrize("dtype", [np.int16, np.uint8, bool, np.float32])
def test_narrow_types_give_the_values_of_float64(dtype):
    X = np.random.default_rng(0).integers(0, 2 if dtype is bool else 256, (2, 50)).astype(dtype)
    assert_array_equal(extract(X), extract(X.astype(float)))
    assert_array_equal(extract(list(X)), extract(X.astype(float)))


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.ndarray.tolist,
        np.asfortranarray,
        pd.DataFrame,
        pl.DataFrame,
        lambda X: X[:, None],
        lambda X: X.astype(object),
        lambda X: pd.DataFrame(X).astype("Float64"),
        lambda X: pd.Series(list(X), index=list("dcba")),
        lambda X: pd.DataFrame({"nested": [pd.Series(x) for x in X]}),
        lambda X: pl.Series(X.tolist()),
        lambda X: [pd.Series(x, index=range(500, 380, -1)) for x in X],
        lambda X: [[*x, None, pd.NA] for x in X],
        lambda X: pd.DataFrame([[*x, pd.NA] for x in X]),
        lambda X: np.pad(X, [(0, 0), (3, 5)], constant_values=np.nan),
        lambda X: np.ma.masked_equal(np.pad(X, [(0, 0), (0, 5)]), 0),
    ],
)
def test_every_form_gives_the_same_table(convert):
    assert_array_equal(extract(convert(NOISE)), extract(NOISE))


def test_rounding_noise_is_constant():
    noisy = np.where(NOISE[:1] > 0, 0.3, 0.1 + 0.2)
    assert_array_equal(extract(noisy), extract(np.full((1, 120), 0.3)))
    assert_array_equal(extract(noisy, ["variance", "count_above_mean"]), [[0, 0]])


def test_a_straight_line_has_level_steps():
    lines = [np.arange(90.0), np.arange(90) * 0.1 + 7]
    assert_allclose(*extract(lines, ["kernel_diff_positive", "hjorth"]))


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-6, 0), (1e-12, 0), (1e12, 0)])
def test_features_free_of_units_stay_so(scale, offset):
    functions = list(dict.fromkeys(FREE_OF_UNITS))
    moved = extract(NOISE * scale + offset, functions)
    assert_allclose(moved, extract(NOISE, functions), rtol=1e-5, atol=1e-5)


def test_an_offset_leaves_spreads_and_slopes():
    functions = {"variance": None, "linear_trend": [{"attr": "slope"}, {"attr": "pvalue"}]}
    functions["ar_coefficient"] = [{"coeff": 3, "k": 10}]
    assert_allclose(extract(NOISE + 1e9, functions), extract(NOISE, functions), rtol=1e-5)


def test_ties_are_ordered_by_position():
    settings = {"permutation_entropy": [{"tau": 1, "dimension": 7}]}
    assert extract([np.repeat(np.arange(10), 4)], settings).item() == 0


@given(
    st.lists(
        st.lists(st.floats(allow_infinity=False) | st.integers(-2, 2).map(float), max_size=40),
        min_size=1,
        max_size=3,
    )
)
def test_a_row_depends_on_its_series_alone_and_is_never_infinite(series):
    X = [*series, NOISE[0], NOISE[1, :77]]
    table = extract(X)
    assert not np.isinf(table).any()
    assert_array_equal(table, np.vstack([extract([x]) for x in X]))


def test_the_shortest_series():
    table = extract([[], [np.nan], [4], [4, 6], [4, 6, 11]], ["mean", "mean_change", "kurtosis"])
    assert_array_equal(table[:, 0], [np.nan, np.nan, 4, 5, 7])
    assert_array_equal(table[:, 1], [np.nan, np.nan, np.nan, 2, 3.5])
    assert np.isnan(table[:, 2]).all()


def test_gaps_are_bridged_and_the_input_is_kept():
    X = np.array([[1, np.nan, np.nan, 7, 2], [1, 3, 5, 7, 2]])
    assert_array_equal(*extract(X))
    assert np.isnan(X[0, 1])


def test_channels_of_different_lengths():
    X = [[NOISE[0], NOISE[1, :30]], NOISE[2:, :50]]
    expected = np.hstack([extract([x[channel] for x in X]) for channel in (0, 1)])
    assert_array_equal(extract(X), expected)


def working_memory(X):
    features = TimeSeriesFeatures().fit(X)
    features.transform(NOISE)
    tracemalloc.start()
    table = features.transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak - table.nbytes


def test_memory_of_a_long_series():
    assert working_memory(np.random.default_rng(0).normal(size=(1, 100_000))) < 30e6


def test_memory_does_not_grow_with_the_number_of_series():
    X = np.random.default_rng(0).integers(99, size=(400, 1000), dtype=np.int8)
    assert working_memory(X) < working_memory(X[:100]) + 1e6


@pytest.mark.parametrize(
    ("length", "functions"), [(4 * 10**7, None), (100_000, ["approximate_entropy"])]
)
def test_what_cannot_fit_is_refused(length, functions):
    with pytest.raises(ValueError, match="the limit is 8 GiB"):
        extract(np.ones((1, length), dtype=bool), functions)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.arange(5.0), "Reshape your data"),
        (np.zeros((2, 2, 2, 2)), r"shape \(2, 2, 2, 2\)"),
        (np.array([[1, 2], [3, np.inf]]), "Series 1 holds infinity at position 1"),
        ([[1], [2], [3, 4, -np.inf]], "Series 2 holds infinity at position 2"),
        ([np.zeros((2, 5)), np.zeros((3, 5))], "Series 1 has 3 channels, but series 0 has 2"),
        ([[1, 2], ["1,5", 3]], "Series 1 must hold real numbers"),
        ([[1, 2], [1j, 3]], "Series 1 must hold real numbers"),
        ([[1, 2], 3], "Series 1 is the single value 3"),
        ([pd.DataFrame(NOISE)], "Series 0 is a frame"),
        (pd.DataFrame({"unit": ["a"], "load": [1]}), "Column 'unit'.*series_from_frame"),
        (pd.DataFrame({"id": [1], "time": [1], "load": [1]}), "long frame"),
    ],
)
def test_bad_series_are_named(X, message):
    with pytest.raises(ValueError, match=message):
        extract(X)


def test_a_series_without_channels_is_refused():
    with pytest.raises(ValueError, match="Series 0 has no channels"):
        extract([np.zeros((0, 5))])
