import numpy as np
import pytest
from scipy import stats

from skactive import TimeSeriesFeatures

PAIRS = ["pair_correlation", "pair_lag", "pair_coherence"]


def table(X, functions=PAIRS):
    return TimeSeriesFeatures(functions).set_output(transform="pandas").fit_transform(X)


def test_correlation_and_lag_equal_numpys():
    x = np.random.default_rng(0).normal(size=(3, 104))
    a, b = 5 + x[0, 4:], 3 * x[0, :-4] + x[1, 4:]
    row = table([[a, b]]).iloc[0].rename(lambda name: name.removeprefix("dim_0&dim_1__pair_"))
    full = np.correlate(stats.zscore(b), stats.zscore(a), "full") / 100
    assert row["correlation__lag_0"] == pytest.approx(stats.pearsonr(a, b)[0])
    for lag in (4, -4, 16):
        assert row[f"correlation__lag_{lag}"] == pytest.approx(full[99 + lag])
    assert row['lag__attr_"peak_lag"'] == 4
    assert row['lag__attr_"trough"'] == pytest.approx(full[49:150].min())


def test_coherency_of_a_quarter_turn():
    t = np.arange(400)
    row = table([[np.cos(1.2 * t), np.sin(1.2 * t)]]).filter(like="band_4").iloc[0]
    np.testing.assert_allclose(row, [0, -1, 1], atol=0.02)


def test_a_row_depends_on_its_own_pair_alone():
    rng = np.random.default_rng(1)
    X = [rng.normal(size=(3, n)) for n in (30, 7, 30, 1)]
    X[0][2], X[2][1, :5] = 0.3, np.nan
    whole = table(X)
    for row, series in enumerate(X):
        np.testing.assert_allclose(whole.iloc[[row], :36], table([series[:2]]), atol=1e-12)
    assert whole.iloc[0, 36:].isna().all()  # a constant channel
    assert whole.iloc[3].isna().all()


def test_a_late_start_keeps_its_place_in_time():
    a = np.random.default_rng(2).normal(size=60)
    b = np.where(np.arange(60) < 10, np.nan, a)
    assert table([[a, b]]).filter(like="peak_lag").iloc[0, 0] == 0


def test_named_pairs_go_through_the_export():
    X = np.random.default_rng(3).normal(size=(2, 3, 20))
    features = TimeSeriesFeatures({"dim_1": {"mean": None}, ("dim_2", "dim_0"): {"pair_lag": None}})
    expected = features.fit_transform(X)
    with pytest.warns(UserWarning, match="skip the pairs"):
        settings = features.to_tsfresh()
    np.testing.assert_array_equal(TimeSeriesFeatures(settings).fit_transform(X), expected)
    with pytest.raises(ValueError, match="needs two channels"):
        table(X[:, 0])
