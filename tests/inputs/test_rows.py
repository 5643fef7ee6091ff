import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from skactive.inputs import concat_rows, map_chunks, n_rows, row_keys, take_rows

VALUES = np.array([[0, 1], [2, 0], [0, 1], [1, 0], [0, 0]])
CONTAINERS = {
    "array": np.asarray,
    "float32": lambda values: values.astype(np.float32),
    "objects": lambda values: values.astype(object),
    "lists": lambda values: values.tolist(),
    "pandas": lambda values: pd.DataFrame(values, index=np.arange(len(values))[::-1]),
    "polars": lambda values: pl.DataFrame(values, orient="row"),
    "coo": sparse.coo_matrix,
    "csc": sparse.csc_array,
}


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_is_picked_joined_and_hashed_by_position(wrap):
    X = wrap(VALUES)
    joined = concat_rows([take_rows(X, [3, 1]), take_rows(X, []), take_rows(X, slice(0, 2))])
    assert n_rows(joined) == 4
    np.testing.assert_array_equal(dense(joined), VALUES[[3, 1, 0, 1]])
    np.testing.assert_array_equal(row_keys(X), row_keys(VALUES))


@given(arrays(float, (30, 3), elements=st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.0, np.nan])))
def test_keys_are_equal_exactly_where_rows_are(X):
    same = ((X[:, None] == X) | (np.isnan(X[:, None]) & np.isnan(X))).all(axis=2)
    keys = row_keys(X)
    np.testing.assert_array_equal(keys[:, None] == keys, same)


@pytest.mark.parametrize(
    "X",
    [
        ["a cat", "a dog", "a cat"],
        [np.ones(3), np.ones(4), np.ones(3)],
        [{"a": 1}, {"a": 2}, {"a": 1}],
        pd.DataFrame({"colour": ["red", None, "red"], "size": [1, 1, 1]}),
        pd.DataFrame({"series": [np.ones(3), np.ones(4), np.ones(3)]}),
        pl.DataFrame({"colour": ["red", None, "red"], "size": [1, 1, 1]}),
    ],
)
def test_keys_of_texts_and_ragged_rows(X):
    first, second, third = row_keys(X)
    assert first == third != second


def test_frames_are_joined_by_name_and_stay_categorical():
    old = pd.DataFrame({"a": pd.Categorical(["x"]), "b": [1]})
    joined = concat_rows([old, pd.DataFrame({"note": ["?"], "b": [2], "a": ["y"]})])
    assert joined.to_dict("list") == {"a": ["x", "y"], "b": [1, 2]}
    assert joined["a"].dtype == "category"
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        concat_rows([old, old[["a"]]])


def test_chunks_cover_every_row_once():
    np.testing.assert_array_equal(map_chunks(lambda X: X.sum(axis=1), VALUES, 2), VALUES.sum(1))
