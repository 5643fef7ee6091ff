import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from skactive import MetaWarmStart, Space
from skactive.design.warm.past import recall

COLUMNS = list("abcdef")


def indicators(rng, n):
    return pd.DataFrame(rng.integers(2, size=(n, len(COLUMNS))), columns=COLUMNS)


@pytest.fixture(scope="module")
def past():
    """Short tasks gain from a and long ones from b; `level` only says how hard a task is."""
    rng = np.random.default_rng(0)
    described = pd.DataFrame(
        {"level": rng.permutation(12) * 100.0, "length": np.arange(12) * 1e-9},
        index=[f"task{number}" for number in range(12)],
    )
    tasks = np.repeat(described.index, 40)
    X = indicators(rng, len(tasks))
    gain = np.where(described.length[tasks] < 5.5e-9, X.a, X.b) - 0.5 * X.c
    y = described.level[tasks].to_numpy() + gain + rng.normal(0, 0.1, len(X))
    return {"X": X, "y": y.to_numpy(), "tasks": tasks, "meta_features": described}


@pytest.fixture(scope="module")
def meta(past):
    return MetaWarmStart(random_state=0).fit(**past)


@pytest.fixture(scope="module")
def campaigns():
    """Yield peaks at a rate of 0.01 and in DMF. Only the first task varied the base."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "rate": 10 ** rng.uniform(-5, 1, 120),
            "solvent": rng.choice(["THF", "DMF", "water"], 120),
            "base": [*rng.choice(["KOH", "NaH"], 60), *[None] * 60],
            "layers": [(8, 8), (16,)] * 60,
        }
    )
    y = 4.0 * (X.solvent == "DMF") - (np.log10(X.rate) + 2) ** 2
    return {"X": X, "y": y * np.repeat([1, 1e6], 60), "tasks": np.repeat([7, 8], 60)}


SHORT, LONG = {"level": 0, "length": 1e-9}, {"level": 0, "length": 1e-8}


@parametrize_with_checks([MetaWarmStart(random_state=0, n_meta_trees=2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_meta_tree_splits_on_response_and_not_on_difficulty(meta):
    lines = meta.export_text(max_depth=1).splitlines()
    assert lines[1].startswith("|   length <= 5.5e-09 (6 tasks: task0")
    assert [line.split(":")[0].strip("| ") for line in lines if " on" in line] == ["a on", "b on"]
    assert "level" not in meta.export_text()


def test_weights_favour_similar_tasks_and_are_equal_without_a_description(meta):
    weights = meta.task_weights(SHORT)
    assert weights.sum() == pytest.approx(1)
    assert weights.iloc[:6].sum() > 0.9
    assert weights.min() > 0
    np.testing.assert_allclose(meta.task_weights(), 1 / 12)


@pytest.mark.parametrize(("description", "useful"), [(SHORT, "a"), (pd.Series(LONG), "b")])
def test_prediction_follows_the_similar_tasks(meta, description, useful):
    X = indicators(np.random.default_rng(5), 200)
    predicted = meta.predict(X, description)
    assert np.corrcoef(predicted, X[useful] - 0.5 * X.c)[0, 1] > 0.95
    assert abs(predicted.mean()) < 0.2
    assert 0.7 < predicted.std() < 1.1
    effects = meta.column_effects(description)
    assert (effects.idxmax(), effects.idxmin()) == (useful, "c")
    best = max(meta.sampling_leaves(description), key=lambda leaf: leaf.mean)
    assert {f"{useful} on", "c off"} <= set(map(str, best.path))


def test_direction_and_units_of_scores_do_not_matter(meta, past):
    losses = MetaWarmStart(False, random_state=0).fit(**past | {"y": -1e-12 * past["y"]})
    np.testing.assert_allclose(losses.predict(past["X"], LONG), meta.predict(past["X"], LONG))


def test_columns_are_matched_by_name_and_unknown_ones_are_neutral(meta, past):
    X = past["X"][:10]
    shuffled = X[COLUMNS[::-1]].assign(new=np.arange(10) % 2)
    np.testing.assert_array_equal(meta.predict(shuffled), meta.predict(X))
    np.testing.assert_array_equal(meta.predict(pl.DataFrame(X.to_dict("list"))), meta.predict(X))


def test_column_features_foresee_effects_that_change_from_task_to_task():
    rng = np.random.default_rng(2)
    quality = rng.normal(size=(20, len(COLUMNS)))
    tasks = np.repeat(np.arange(20), 40)
    X = indicators(rng, len(tasks))
    index = pd.MultiIndex.from_product([range(20), COLUMNS])
    meta = MetaWarmStart(random_state=0).fit(
        X,
        (X * quality[tasks]).sum(axis=1),
        tasks,
        column_features=pd.DataFrame({"quality": quality.ravel()}, index=index),
    )
    new = pd.DataFrame({"quality": [1, -1, 0.3, 0, -1.5, -0.4, 1.5]}, index=[*COLUMNS, "unseen"])
    rows = indicators(rng, 200).assign(unseen=rng.integers(2, size=200))
    predicted = meta.predict(rows, column_features=new)
    assert np.corrcoef(predicted, rows @ new.quality)[0, 1] > 0.9


def test_factor_settings_of_mixed_type(campaigns):
    meta = MetaWarmStart(random_state=0).fit(**campaigns)
    grid = pd.MultiIndex.from_product(
        [[1e-5, 1e-2, 10], ["THF", "DMF", "never seen"]], names=["rate", "solvent"]
    ).to_frame(index=False)
    assert grid.iloc[meta.predict(grid).argmax()].to_list() == [1e-2, "DMF"]
    assert list(meta.tasks_[8].X) == ["rate", "solvent", "layers"]
    np.testing.assert_allclose(meta.predict_tasks(grid).mean(axis=1), meta.predict(grid))


def test_adding_and_leaving_out_tasks_equal_fitting_on_them(meta, past):
    def part(rows):
        return past | {key: past[key][rows] for key in ("X", "y", "tasks")}

    grown = MetaWarmStart(random_state=0).fit(**part(slice(420)))
    grown.partial_fit(**part(slice(420, None)))
    np.testing.assert_array_equal(grown.predict(past["X"], LONG), meta.predict(past["X"], LONG))
    fewer = MetaWarmStart(random_state=0).fit(**part(slice(440)))
    np.testing.assert_array_equal(
        meta.without(["task11"]).predict(past["X"], LONG), fewer.predict(past["X"], LONG)
    )


def test_rows_without_a_score_are_left_out_and_equal_scores_are_neutral():
    X = pd.DataFrame({"a": [0, 1, 1]})
    meta = MetaWarmStart().fit(X, [2.0, 2.0, None])
    assert len(meta.tasks_[0].y) == 2
    np.testing.assert_array_equal(meta.predict(X), 0)


def test_clone_and_pickle_keep_the_past(meta, past):
    for copy in (clone(meta), pickle.loads(pickle.dumps(meta))):
        np.testing.assert_array_equal(copy.predict(past["X"], LONG), meta.predict(past["X"], LONG))


def test_plot_shows_every_node(meta):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    ax = meta.plot(max_depth=2, ax=figure.subplots())
    lines = [line.strip("| ") for line in meta.export_text(max_depth=2).splitlines()]
    assert [text.get_text() for text in ax.texts] == lines


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tasks": ["task0"]}, "one entry for each of 480 rows"),
        ({"y": ["n/a", *range(479)]}, "'n/a' in row 0"),
        ({"y": [0, np.inf, *range(478)]}, "inf in row 1"),
        ({"meta_features": pd.DataFrame({"length": [1]})}, "no row for 'task0'"),
        ({"column_features": pd.DataFrame({"quality": [1]})}, r"\(task, column of X\)"),
    ],
)
def test_bad_past_is_named(past, change, message):
    with pytest.raises(ValueError, match=message):
        MetaWarmStart().fit(**past | change)


def test_misspelt_meta_feature_is_named(meta):
    with pytest.raises(ValueError, match=r"lacks \['length'\]"):
        meta.task_weights({"level": 1, "lenght": 2})


def test_saved_model_is_the_same_model(campaigns, tmp_path):
    described = pd.DataFrame({"ring": ["aryl", "alkyl"], "mass": [1.5, np.nan]}, index=[7, 8])
    meta = MetaWarmStart(greater_is_better=False)
    meta.fit(**campaigns, meta_features=described, provenance={7: {"metric": "yield"}})
    meta.save(tmp_path / "meta")
    loaded = MetaWarmStart.load(tmp_path / "meta")
    X, new = campaigns["X"], {"ring": "aryl", "mass": 2}
    np.testing.assert_array_equal(loaded.predict(X, new), meta.predict(X, new))
    pd.testing.assert_frame_equal(loaded.tasks_[7].X, meta.tasks_[7].X)
    assert loaded.export_text() == meta.export_text()
    assert loaded.tasks_[7].provenance == {"metric": "yield"}


def test_a_file_of_version_one_loads_whole():
    meta = MetaWarmStart.load(Path(__file__).with_name("version_1.json.gz"))
    task = meta.tasks_["a"]
    assert (list(meta.tasks_), meta.greater_is_better) == (["a", "b"], False)
    assert task.X.to_dict("list") == {"dose": [1.0, 2.5], "solvent": ["THF", "DMF"]}
    assert task.y.tolist() == [3, 1]
    assert (task.meta_features, task.provenance) == ({"mass": 10}, {"metric": "impurity"})
    assert task.column_features.to_dict() == {"spread": {"dose": 0.5}}
    assert meta.predict(task.X, {"mass": 10}).argmax() == 1


def test_failed_save_leaves_the_old_file(meta, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("no space left")

    (tmp_path / "meta").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        meta.save(tmp_path / "meta")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_damaged_foreign_and_newer_files_are_refused(meta, tmp_path):
    path = tmp_path / "meta"
    meta.save(path)
    whole = path.read_bytes()
    flipped = whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]
    for content in (b"", whole[:-20], flipped, pickle.dumps([1]), gzip.compress(b"[1]")):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged or is not a saved MetaWarmStart"):
            MetaWarmStart.load(path)
    newer = json.loads(gzip.decompress(whole)) | {"version": 2}
    path.write_bytes(gzip.compress(json.dumps(newer).encode()))
    with pytest.raises(ValueError, match="version 2, from a newer skactive"):
        MetaWarmStart.load(path)


def peaks(n_tasks, rng):
    """Each task peaks at its own ``top``, which is known beside 20 meaningless numbers."""
    described = pd.DataFrame(rng.random((n_tasks, 21))).rename(columns={0: "top"})
    tasks, X = np.repeat(described.index, 15), pd.DataFrame({"x": rng.random(15 * n_tasks)})
    return X, -np.abs(X["x"].to_numpy() - described["top"][tasks].to_numpy()), tasks, described


def test_it_learns_which_meta_features_help_and_what_they_are_worth():
    X, y, tasks, described = peaks(40, np.random.default_rng(0))
    meta = MetaWarmStart(random_state=0).fit(X, y, tasks, described)
    assert meta.meta_feature_importances()["top"] > 0.5
    worth = meta.worth().mean()
    assert worth["with_meta_features"] > 0.85 > 0.6 > worth["without_meta_features"]


def test_meaningless_meta_features_cost_nothing():
    X, y, tasks, described = peaks(60, np.random.default_rng(1))
    meta = MetaWarmStart(random_state=0).fit(X, y, tasks, described.drop(columns="top"))
    worth, grid = meta.worth().mean(), pd.DataFrame({"x": np.linspace(0, 1, 21)})
    assert worth["with_meta_features"] == pytest.approx(worth["without_meta_features"], abs=0.03)
    moved = meta.predict(grid, described.drop(columns="top").iloc[0]) - meta.predict(grid)
    assert np.abs(moved).max() < 0.15
    assert meta.export_text().startswith("all tasks (60 tasks")  # no split


def test_a_designer_starts_from_what_predict_says():
    X, y, tasks, described = peaks(12, np.random.default_rng(2))
    meta, new = MetaWarmStart(random_state=0).fit(X, y, tasks, described), described.iloc[3]
    past = recall(meta, new, Space.from_table(X), "high")
    start = past.at(Space.from_table(X).encode(X))[1] @ (past.weights + past.trend)
    np.testing.assert_allclose(meta.predict(X, new), start, atol=1e-9)
