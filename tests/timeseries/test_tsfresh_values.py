"""tsfresh is the oracle for every function that carries its name."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tsfresh
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from tsfresh.feature_extraction import ComprehensiveFCParameters, feature_calculators
from tsfresh.feature_extraction.settings import from_columns

from skactive import TimeSeriesFeatures, feature_catalogue

STOCK = ComprehensiveFCParameters()
SHARED = {name: STOCK[name] for name in feature_catalogue().query("source == 'tsfresh'").index}


@pytest.fixture(autouse=True, scope="module")
def _two_point_lines_before_scipy_1_18():
    def line(x, y):
        fit = stats.linregress(x, y)
        exact = {"stderr": 0.0, "pvalue": float(fit.slope == 0)} if len(x) == 2 else {}
        return SimpleNamespace(**fit._asdict() | exact)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(feature_calculators, "linregress", line)
        yield


def by_tsfresh(X, **settings):
    frame = pd.concat(pd.DataFrame({"id": row, "value": x}) for row, x in enumerate(X))
    table = tsfresh.extract_features(
        frame, column_id="id", n_jobs=0, disable_progressbar=True, **settings
    )
    return table.replace([np.inf, -np.inf], np.nan)


def assert_same_as_tsfresh(X, settings, skip=None):
    ours = TimeSeriesFeatures(settings).set_output(transform="pandas").fit_transform(X)
    theirs = by_tsfresh(X, default_fc_parameters=settings)
    assert sorted(ours.columns) == sorted(theirs.columns)
    differs = ~np.isclose(ours, theirs[ours.columns], rtol=1e-6, atol=1e-9, equal_nan=True)
    assert [
        name for name in ours.columns[differs.any(axis=0)] if not skip or skip not in name
    ] == []


def random_series(seed, lengths, memory=0.5, level=0.0):
    rng = np.random.default_rng(seed)
    noise = [rng.normal(size=length) for length in lengths]
    return [level + memory * x.cumsum() + (1 - memory) * x for x in noise]


@given(
    seed=st.integers(0, 2**32),
    lengths=st.lists(st.integers(1, 60) | st.integers(200, 700), min_size=1, max_size=3),
    memory=st.floats(0, 1),
    level=st.floats(-5, 5),
)
def test_stock_settings(seed, lengths, memory, level):
    assert_same_as_tsfresh(random_series(seed, lengths, memory, level), SHARED)


def test_lengths_at_which_a_function_becomes_defined():
    assert_same_as_tsfresh(random_series(0, [1, 2, 3, 4, 5, 6, 7, 8, 20, 21, 51, 101, 384]), SHARED)


@pytest.mark.parametrize("decimals", [0, 1])
def test_tied_values(decimals, monkeypatch):
    # NumPy's default sort orders ties differently on different processors.
    monkeypatch.setattr(feature_calculators.np, "argsort", partial(np.argsort, kind="stable"))
    assert_same_as_tsfresh([x.round(decimals) for x in random_series(1, [83, 151], 0.1)], SHARED)


def test_constant_series():
    settings = {name: SHARED[name] for name in SHARED.keys() - {"skewness", "kurtosis"}}
    assert_same_as_tsfresh([np.zeros(30), np.full(64, 2.0)], settings, skip="ar_coefficient")


def test_real_series(data_folder):
    with np.load(data_folder / "timeseries" / "Herring.npz") as arrays:
        X = [x.ravel().astype(float) for x in arrays["X_train"][:3]]
    assert_same_as_tsfresh(X, SHARED, skip="permutation_entropy")


def test_other_settings():
    trend = {"attr": "slope", "chunk_len": 7, "f_agg": "var"}
    settings = {
        "agg_autocorrelation": [{"f_agg": "var", "maxlag": 5}, {"f_agg": "mean", "maxlag": 500}],
        "agg_linear_trend": [trend, {**trend, "chunk_len": 1, "f_agg": "min"}],
        "ar_coefficient": [{"coeff": 1, "k": 2}, {"coeff": 5, "k": 3}, {"coeff": 0, "k": 1}],
        "autocorrelation": [{"lag": 30}, {"lag": 1000}],
        "c3": [{"lag": 0}, {"lag": 40}, {"lag": 400}],
        "change_quantiles": [
            {"ql": 0.13, "qh": 0.77, "isabs": True, "f_agg": "var"},
            {"ql": 0.5, "qh": 0.2, "isabs": False, "f_agg": "mean"},
        ],
        "count_above": [{"t": 0.0}],
        "cwt_coefficients": [{"widths": (2, 5, 10, 20), "coeff": c, "w": 5} for c in (3, 60, 900)],
        "energy_ratio_by_chunks": [{"num_segments": 3, "segment_focus": 2}],
        "fft_coefficient": [{"attr": "angle", "coeff": 110}],
        "index_mass_quantile": [{"q": 0}, {"q": 0.55}],
        "lempel_ziv_complexity": [{"bins": 1}, {"bins": 1000}],
        "mean_n_absolute_max": [{"number_of_maxima": 1}, {"number_of_maxima": 50}],
        "number_peaks": [{"n": 2}, {"n": 7}, {"n": 300}],
        "partial_autocorrelation": [{"lag": 15}],
        "permutation_entropy": [{"tau": 3, "dimension": 2}, {"tau": 2, "dimension": 12}],
        "quantile": [{"q": 0}, {"q": 1}, {"q": 0.333}],
    }
    assert_same_as_tsfresh(random_series(2, [9, 45, 230]), settings)


def test_what_is_not_batched_runs_in_tsfresh():
    settings = {name: STOCK[name] for name in STOCK.keys() - SHARED.keys()}
    settings["change_quantiles"] = [{"ql": 0.1, "qh": 0.9, "isabs": True, "f_agg": "median"}]
    settings["cwt_coefficients"] = [{"widths": (3, 4), "coeff": 2, "w": 3}]
    assert_same_as_tsfresh(random_series(3, [2, 70]), settings)


def test_any_calculator_by_name():
    (x,) = random_series(4, [50])
    value = TimeSeriesFeatures(["sample_entropy"]).fit_transform([x]).item()
    assert value == feature_calculators.sample_entropy(x)


def spread(x):
    return np.ptp(x)


def test_an_exported_selection_runs_in_tsfresh_and_comes_back():
    X = random_series(5, [40, 60])
    names = ["quantile", "mean", "sample_entropy", "hjorth", "katz_dimension", spread]
    features = TimeSeriesFeatures(names).fit(X)
    settings, table = features.to_tsfresh(), features.transform(X)
    assert settings["quantile"] == STOCK["quantile"]
    assert settings["mean"] is None
    theirs = by_tsfresh(X, default_fc_parameters=settings)
    np.testing.assert_allclose(theirs[features.get_feature_names_out()], table)
    np.testing.assert_array_equal(TimeSeriesFeatures(settings).fit_transform(X), table)


def test_settings_made_from_column_names():
    X = np.random.default_rng(6).normal(size=(3, 3, 40))
    whole = TimeSeriesFeatures(SHARED).set_output(transform="pandas").fit_transform(X)
    columns = [name for name in whole.columns[::23] if not name.startswith("dim_1")]
    features = TimeSeriesFeatures(from_columns(columns)).set_output(transform="pandas")
    pd.testing.assert_frame_equal(features.fit_transform(X), whole[columns], check_like=True)
    assert features.to_tsfresh().keys() == {"dim_0", "dim_1", "dim_2"}
