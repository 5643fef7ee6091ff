import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.sparse import csr_array
from sklearn.feature_selection import f_classif
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

from skactive import TimeSeriesFeatures, describe_dataset, describe_functions, describe_table

RNG = np.random.default_rng(0)
Y = np.repeat([0, 1, 2], [15, 10, 5])
TABLE = RNG.normal(size=(30, 6)) + np.outer(Y, [1, 1, 0.5, 0, 0, 0])
Z = stats.zscore(TABLE)


def left_out(model, table):
    return cross_val_score(model, table, Y, cv=LeaveOneOut()).mean()


def eta_squared(table):
    f = f_classif(table, Y)[0]
    return 2 * f / (2 * f + 27)


def test_meta_features_against_scipy_and_scikit_learn():
    bins = [pd.cut(column, 4, labels=False) for column in TABLE.T]
    correlation = np.corrcoef(TABLE.T)
    kernel, members = Z @ Z.T / 6 + 1, np.eye(3)[Y]
    others = ~np.eye(30, dtype=bool)
    votes = [
        kernel[row, rest] @ np.linalg.solve(kernel[rest][:, rest] + 0.1 * np.eye(29), members[rest])
        for row, rest in enumerate(others)
    ]
    expected = {
        "n_rows": 30,
        "minority_share": 1 / 6,
        "class_entropy": stats.entropy([15, 10, 5], base=2),
        "abs_skewness_mean": np.abs(stats.skew(TABLE)).mean(),
        "kurtosis_max": stats.kurtosis(TABLE).max(),
        "separation_mean": eta_squared(TABLE).mean(),
        "abs_correlation_mean": (np.abs(correlation).sum() - 6) / 30,
        "first_component_share": np.linalg.eigvalsh(correlation)[-1] / 6,
        "mutual_information_max": max(mutual_info_score(b, Y) for b in bins) / np.log(2),
        "landmark_neighbour": left_out(KNeighborsClassifier(1), Z),
        "landmark_centroid": left_out(NearestCentroid(), Z),
        "landmark_linear": np.mean(np.argmax(votes, axis=1) == Y),
    }
    assert describe_table(TABLE, Y)[list(expected)].to_dict() == pytest.approx(expected)


def test_the_tree_of_a_separable_table():
    described = describe_table(Y[:, None], Y)
    assert described[["tree_leaves", "tree_depth_max", "tree_largest_leaf"]].tolist() == [3, 2, 0.5]


def test_series_are_described_as_their_table_is():
    X, y = RNG.normal(size=(300, 12)), np.tile(["a", "b", None], 100)
    y[:150] = np.tile(["a", "b", "c"], 50)
    y[150:200] = "c"
    described = describe_dataset(X, y)
    assert len(described) >= 43
    assert described["n_rows"] == pd.notna(y).sum() > 256
    expected = describe_table(TimeSeriesFeatures().fit_transform(X), y)
    pd.testing.assert_series_equal(described[expected.index], expected)


def test_landmarks_say_which_family_suits_the_data():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    noise, t = rng.normal(size=(60, 64)), np.arange(64) + rng.uniform(0, 50, (60, 1))
    step = describe_dataset(noise + y[:, None] * np.sign(np.arange(64) - 31.5), y)
    pitch = describe_dataset(noise + np.sin((0.5 + y[:, None]) * t), y)
    assert (
        step["family_intervals"] < 0 < step["family_spectrum_intervals"] - step["family_intervals"]
    )
    assert pitch["family_spectrum_intervals"] < 0 < pitch["family_intervals"]
    assert step["view_raw"] < step["view_sorted"]
    assert step.filter(like="family_").mean() == pytest.approx(0, abs=1e-9)
    assert describe_dataset(noise, y)[["length", "roughness"]].tolist() == pytest.approx(
        [64, 2**0.5], rel=0.05
    )


def test_a_table_may_hold_text_or_be_sparse():
    frame = pd.DataFrame({"size": [1.0, 2, None, 9], "kind": ["a", "a", "b", None]})
    assert describe_table(frame, list("aabb"))[["n_columns", "missing_share"]].tolist() == [2, 0.25]
    dense = np.eye(4)
    assert describe_table(csr_array(dense), list("aabb")).equals(
        describe_table(dense, list("aabb"))
    )
    assert describe_table(["one", "two", "three"], [0, 1, 1])["n_rows"] == 3


def test_names_of_classes_and_units_do_not_matter():
    renamed = np.array(["z", "m", "a"])[Y]
    pd.testing.assert_series_equal(describe_table(TABLE * 1e-9, renamed), describe_table(TABLE, Y))


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.ones((1, 1)), [0]),
        (np.ones((5, 9)), [0, 0, 1, 1, 1]),
        (np.full((3, 3), np.nan), [1, 2, 1]),
        (TABLE[:4], range(4)),
        (TABLE[:4], [0] * 4),
        (TABLE * 1e150, Y),
        (TABLE, TABLE[:, 0]),
    ],
)
def test_descriptions_are_always_finite(X, y):
    features = TimeSeriesFeatures()
    by_function = describe_functions(features.fit_transform(X), y, features.column_functions_)
    assert np.isfinite(by_function).all(axis=None)
    assert np.isfinite(describe_dataset(X, y)).all()


def test_function_statistics():
    table = np.column_stack([TABLE, np.ones(30), np.full(30, np.nan)])
    described = describe_functions(table, Y, list("sssnnnns"))
    gram = Z[:, :3] @ Z[:, :3].T
    centring = np.eye(30) - 1 / 30
    target = centring @ (Y[:, None] == Y) @ centring
    expected = {
        "n_columns": 4,
        "n_varying": 3,
        "missing_share": 0.25,
        "separation_max": eta_squared(TABLE[:, :3]).max(),
        "neighbour_accuracy": left_out(KNeighborsClassifier(1), Z[:, :3]),
        "target_alignment": np.sum(gram * target) / np.linalg.norm(gram) / np.linalg.norm(target),
    }
    assert described.loc["s", list(expected)].to_dict() == pytest.approx(expected)
    assert described.loc["s", "neighbour_margin"] > described.loc["n", "neighbour_margin"]


def test_labels_must_match_the_series():
    with pytest.raises(ValueError, match=r"each of 30 series; got \(29,\)"):
        describe_dataset(TABLE, Y[1:])


def test_numbers_are_cut_into_quintiles_unless_they_are_few():
    assert describe_table(TABLE, TABLE[:, 0])["majority_share"] == 0.2
    assert describe_table(TABLE, [0.5] + [1.5] * 29)["n_classes"] == 2
