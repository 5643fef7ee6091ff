import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from skactive import series_from_frame

COLUMNS = {
    "unit": ["z", "a", "z", "a", "z"],
    "hour": [10, 2, 9, 1, 11],
    "load": [2, 5, 1, 4, 3],
    "state": ["worn", "new", "worn", "new", "worn"],
}
FRAME = pd.DataFrame(COLUMNS, index=[7, 7, 3, 1, 0])
DAYS = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(COLUMNS["hour"], unit="D")


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        pl.DataFrame(COLUMNS),
        FRAME.assign(hour=DAYS),
        FRAME.assign(hour=DAYS.date),
        FRAME.assign(hour=pd.Categorical(list("ayzxb"), list("xyzab"), ordered=True)),
        FRAME.assign(hour=pd.Categorical(COLUMNS["hour"], [11, 1, 10, 2, 9])),
        FRAME.astype({"unit": "category", "load": "Int64"}),
        FRAME.set_index(["unit", "hour"]),
    ],
)
def test_first_appearance_then_time(frame):
    X, y = series_from_frame(frame, id="unit", time="hour", labels="state")
    assert [x.tolist() for x in X] == [[1, 2, 3], [4, 5]]
    assert list(y.items()) == [("z", "worn"), ("a", "new")]


def test_equal_lengths_give_an_array_with_channels_in_the_order_asked():
    X = series_from_frame(FRAME[:4], id="unit", time="hour", values=["load", "hour"])
    assert_array_equal(X, [[[1, 2], [9, 10]], [[4, 5], [1, 2]]])


def test_without_times_rows_keep_their_order_and_gaps_stay():
    X = series_from_frame(FRAME[:4].assign(load=[2, None, 1, 4]), id="unit", values="load")
    assert_array_equal(X, [[2, 1], [np.nan, 4]])


def test_labels_are_looked_up_by_id():
    labels = pd.Series({"a": 0, "unused": 5, "z": 1})
    assert series_from_frame(FRAME, "unit", "hour", "load", labels)[1].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"hour": ["10", "2", "9", "1", "11"]}, {}, "'hour' holds times as text, such as '10'"),
        ({"hour": [9, 2, 9, 1, 3]}, {}, "'z' has a duplicate time.*rows 0 and 2"),
        ({"hour": [9, None, 8, 1, 3]}, {}, "'hour' is empty in row 1"),
        ({"unit": ["z", "a", None, "a", "z"]}, {}, "'unit' is empty in row 2"),
        ({"load": [1, 2, "1,5", 4, 5]}, {}, "'load' holds '1,5' in row 2"),
        ({"load": [1, 2, 3, np.inf, 5]}, {}, "'load' holds inf in row 3"),
        ({}, {"values": None}, "'state' holds 'worn' in row 0"),
        ({}, {"values": "lode"}, "0 columns named 'lode'"),
        ({}, {"labels": "hour"}, "'z' has several labels"),
        ({}, {"labels": {"z": 1}}, "no entry for the id 'a'"),
        ({}, {"labels": [0, 1]}, "indexed by id"),
    ],
)
def test_bad_frames_are_named(changes, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        series_from_frame(FRAME.assign(**changes), "unit", "hour", **{"values": "load", **options})
