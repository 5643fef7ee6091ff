"""From a recording to series: uneven times, windows, their folds, and static columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

from skactive import (
    FeatureSetSearch,
    TimeSeriesFeatures,
    WindowKFold,
    compare_searches,
    make_windows,
    series_from_frame,
)

START = pd.Timestamp("2025-03-01", tz="Europe/Paris")


def recording(n_machines=1, n=200):
    """Each value is its own row's number, so a window shows which rows it holds."""
    frame = pd.DataFrame({"machine": np.repeat(list("abcdef"[:n_machines]), n)})
    frame["t"] = START + pd.to_timedelta(np.tile(np.arange(n), n_machines) * 10, unit="ms")
    frame["row"], frame["state"] = frame.index, np.where(frame.index % n < n / 2, "sound", "worn")
    return frame.sample(frac=1, random_state=0)


def test_uneven_times_are_refused_or_put_on_a_grid():
    seconds = np.array([0, 0.07, 0.21, 0.25, 0.58, 0.6])
    frame = pd.DataFrame(
        {"id": 7, "t": START + pd.to_timedelta(seconds, unit="s"), "x": 3 * seconds}
    )
    with pytest.raises(ValueError, match=r"times of 7 in column 't' are uneven.*resample='0.07s'"):
        series_from_frame(frame, "id", "t")
    np.testing.assert_allclose(
        series_from_frame(frame, "id", "t", resample="100ms"), [0.3 * np.arange(7)]
    )
    np.testing.assert_allclose(series_from_frame(frame, "id", "t", resample=False), [3 * seconds])
    with pytest.raises(ValueError, match="must be a duration"):
        series_from_frame(frame, "id", "t", resample=0.1)
    with pytest.raises(ValueError, match="must be a number"):
        series_from_frame(frame.assign(t=seconds), "id", "t", resample="100ms")


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2024-01-01", periods=6, freq="MS"),
        pd.date_range("2024-01-01", periods=6).date,
        pd.period_range("2024-01", periods=6, freq="M"),
        pd.date_range("2024-03-28", periods=6, tz="Europe/Paris"),
        [0, 3, 7, 10, 13, 17],
    ],
)
def test_calendars_and_rounded_stamps_count_as_even(times):
    frame = pd.DataFrame({"id": 0, "t": times, "x": range(6)})
    assert series_from_frame(frame, "id", "t").tolist() == [[0, 1, 2, 3, 4, 5]]


def test_a_coarser_grid_does_not_alias_and_channels_keep_their_own_times():
    t = np.arange(1000)
    frame = pd.DataFrame({"id": 0, "t": t, "fast": np.cos(2 * np.pi * t / 10), "rare": t * 1.0})
    frame.loc[t % 30 > 0, "rare"] = np.nan
    fast, rare = series_from_frame(frame, "id", "t", resample=10)[0]
    np.testing.assert_allclose(fast[1:-1], 0, atol=1e-9)
    np.testing.assert_allclose(rare, np.arange(0, 1000, 10))


def test_windows_are_slices_of_one_recording_with_their_labels():
    X, y, groups = make_windows(recording(2, 20), 8, 4, "machine", "t", "state")
    starts = np.concatenate([20 * "ab".index(m) + np.arange(0, 13, 4) for m in groups.unique()])
    np.testing.assert_array_equal(X, starts[:, None] + np.arange(8))
    assert y.tolist() == ["sound", "sound", "worn", "worn"] * 2
    assert X.ids[1][1:] == (START + pd.Timedelta("40ms"), START + pd.Timedelta("110ms"))


@pytest.mark.parametrize(("rule", "expected"), [("auto", [3.5, 7.5]), ("mean", [2, 6])])
def test_a_numeric_label(rule, expected):
    frame = pd.DataFrame({"x": range(8), "wear": np.arange(8) + 0.5})
    assert make_windows(frame, 4, labels="wear", label_by=rule)[1].tolist() == expected


@pytest.mark.parametrize("resample", [None, 1])
def test_no_window_spans_a_pause(resample):
    t = np.r_[0:15, 500:515]
    X, _, _ = make_windows(pd.DataFrame({"t": t, "x": t}), 10, 5, time="t", resample=resample)
    assert X[:, 0].tolist() == [0, 5, 500, 505]


@pytest.mark.parametrize("n_machines", [1, 2, 6])
def test_folds_share_no_point_and_test_every_window_once(n_machines):
    X, y, _ = make_windows(recording(n_machines), 20, 3, "machine", "t", "state")
    folds = list(WindowKFold().split(X, y))
    assert len(folds) == WindowKFold().get_n_splits(X, y) > 1
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(X)))
    for train, test in folds:
        shared = np.isin(np.asarray(X), np.asarray(X)[test]).any(axis=1)
        assert not shared[train].any()
        assert n_machines > 1 or (~shared).sum() == len(train)  # nothing else is dropped


def test_overlapping_windows_of_noise_do_not_seem_predictable():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=3000), "state": np.arange(3000) // 100 % 2})
    X, y, groups = make_windows(frame, 64, 8, labels="state")
    search = FeatureSetSearch(functions=["kernel_peak"], n_iter=1, meta_model=None)
    assert search.fit(X, y, groups).best_score_ < 0.65
    assert (
        compare_searches({"random": search}, X, y, progress=False).steps["accuracy"].mean() < 0.65
    )
    shuffled = rng.permutation(len(y))
    assert cross_val_score(search, np.asarray(X)[shuffled], y.to_numpy()[shuffled]).mean() > 0.8


def test_static_columns_are_matched_by_name_and_level():
    frame = recording(3, 4).assign(age=lambda f: f.row // 4 * 10)
    frame = frame.assign(site=np.where(frame.machine == "b", "south", "north")).sort_values("row")
    X = series_from_frame(frame, "machine", "t", "row", static=["age", "site"])
    features = TimeSeriesFeatures(["mean"]).fit(X)
    names = [
        "row__mean",
        "age__static",
        'site__static__level_"north"',
        'site__static__level_"south"',
    ]
    assert features.get_feature_names_out().tolist() == names
    later = X[["site", "age", "row"]].assign(site=["south", "east", None])
    assert features.transform(later).tolist() == [[1.5, 0, 0, 1], [5.5, 10, 0, 0], [9.5, 20, 0, 0]]
    with pytest.raises(ValueError, match="lacks the static columns 'age'"):
        features.transform(X.drop(columns="age"))
    with pytest.raises(ValueError, match="several values in column 'state'"):
        series_from_frame(frame, "machine", "t", "row", static="state")
