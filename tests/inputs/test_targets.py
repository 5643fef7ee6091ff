import numpy as np
import pandas as pd
import polars as pl
import pytest

from skactive.inputs import as_targets, infer_labels, missing_mask


@pytest.mark.parametrize(
    ("y", "labels"),
    [
        ([-1, None, 1], [-1, 1]),
        (["a", np.nan, "b"], ["a", "b"]),
        (np.array([True, None, False]), [True, False]),
        (np.array([0.5, np.nan, 1.0]), [0.5, 1.0]),
        (pd.Series([3, pd.NA, 4], dtype="Int64"), [3, 4]),
        (pd.Series([3, None, 4], dtype="category"), [3, 4]),
        (pd.Series([True, pd.NA, False], dtype="boolean"), [True, False]),
        (pd.Series(["a", pd.NA, "b"], dtype="string"), ["a", "b"]),
        (pl.Series([3, None, 4]), [3, 4]),
    ],
)
def test_gaps_are_found_and_labels_keep_their_type(y, labels):
    missing = missing_mask(y)
    known = infer_labels(as_targets(y)[~missing])
    assert missing.tolist() == [False, True, False]
    assert [(type(label), label) for label in known.tolist()] == [(type(a), a) for a in labels]
    assert known.dtype != object or isinstance(labels[0], str)


def test_a_row_with_any_output_missing_is_unlabelled():
    assert missing_mask([[1, 2], [None, 2], [None, None]]).tolist() == [False, True, True]
