import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from sklearn.base import clone

from skactive import BayesianDesigner

SPACE = {"heat": (20, 120), "solvent": ["THF", "None"]}


@pytest.fixture
def designer():
    return BayesianDesigner(goal="maximize", space=SPACE, random_state=0)


@pytest.fixture
def runs():
    heats = [25 + 1 / 3, 40.0, 55.0, 70.0, 85.0, 100.0]
    return pd.DataFrame({"solvent": ["THF", "None"] * 3, "heat": heats}, index=list("uvwxyz"))


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize("index", [False, True])
def test_a_saved_history_resumes_the_campaign(designer, runs, read, index):
    designer.fit(runs.assign(note="ok"), [1, 4, 6, None, 3, None], failed=np.arange(6) == 5)
    saved = io.BytesIO(designer.history_.to_csv(index=index).encode())
    resumed = BayesianDesigner(goal="maximize", space=SPACE, random_state=0).fit(read(saved))
    pd.testing.assert_frame_equal(resumed.history_[list(designer.history_)], designer.history_)
    pd.testing.assert_frame_equal(resumed.suggest(2), designer.suggest(2))


@pytest.mark.parametrize(("n", "batch_size"), [(20, 1), (84, 7)])
def test_a_reloaded_campaign_suggests_what_the_live_one_does(designer, n, batch_size):
    rng = np.random.default_rng(0)
    designer.run(lambda heat, solvent: np.sin(heat / 9) + rng.normal(0, 0.1), n, batch_size)
    resumed = clone(designer).fit(pd.read_csv(io.StringIO(designer.history_.to_csv())))
    pd.testing.assert_frame_equal(resumed.suggest(2), designer.suggest(2), atol=0.01)


def test_a_history_resumes_without_a_space_too(runs):
    designer = BayesianDesigner(goal="maximize").fit(runs, [1, 4, 6, None, 3, 2])
    saved = pd.read_csv(
        io.StringIO(designer.history_.to_csv()), keep_default_na=False, na_values=""
    )
    pd.testing.assert_frame_equal(
        BayesianDesigner(goal="maximize").fit(saved).history_, designer.history_
    )


@pytest.mark.parametrize("space", [SPACE, None])
def test_teach_completes_running_twins_and_appends_the_rest(designer, runs, space):
    designer.set_params(space=space).fit(runs[:3], [1.0, None, np.nan])
    designer.teach(runs.iloc[[2, 0, 1]], [5.0, 2.0, None], failed=[False, False, True])
    np.testing.assert_array_equal(designer.history_["result"], [1, np.nan, 5, 2])
    assert designer.history_["failed"].tolist() == [False, True, False, False]
    assert len(designer.fit(runs[:1], [0]).history_) == 1


def test_a_twin_is_recognised_in_single_precision_and_keeps_its_notes(designer, runs):
    designer.teach(runs[:1].assign(plate=7))
    designer.teach(runs[:1].astype({"heat": "float32"}).assign(analyst="A"), 3.0)
    assert designer.history_[["result", "plate", "analyst"]].to_numpy().tolist() == [[3.0, 7, "A"]]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("solvent", "thf ", "Column 'solvent' holds 'thf ' in row 2"),
        ("heat", "1,5", "Column 'heat' holds '1,5' in row 2"),
        ("result", "n/a", "Column 'result' holds 'n/a' in row 2"),
        ("result", np.inf, "Column 'result' holds inf in row 2"),
        ("failed", "maybe", "Column 'failed' holds 'maybe' in row 2"),
    ],
)
def test_a_bad_cell_is_named_and_nothing_is_lost(designer, runs, column, cell, message):
    before = designer.fit(runs, range(6)).history_
    broken = before.astype(object)
    broken.loc[2, column] = cell
    for learn in designer.fit, designer.teach:
        with pytest.raises(ValueError, match=message):
            learn(broken)
    pd.testing.assert_frame_equal(designer.history_, before)


def test_lengths_must_agree(designer, runs):
    with pytest.raises(ValueError, match="6 runs but 2 results"):
        designer.fit(runs, [1, 2])
    with pytest.raises(ValueError, match="each of 6 runs"):
        designer.fit(runs, range(6), failed=[2])


@pytest.mark.parametrize("space", [None, {"x0": (0, 9)}])
def test_inputs_are_neither_changed_nor_shared(space):
    X, y = np.arange(4.0)[:, None], np.arange(4.0)
    designer = BayesianDesigner(goal="maximize", space=space).fit(X, y, failed=y == 0)
    assert y[0] == 0
    X[:], y[:] = -1, -1
    assert designer.best_.to_dict() == {"run_id": 4, "x0": 3, "result": 3}


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_run_keeps_what_finished_before_an_interruption(designer, error):
    finished = []

    def objective(heat, solvent):
        if len(finished) == 5:
            raise error
        finished.append(heat)
        return heat

    with pytest.raises(error):
        designer.run(objective, n=9, batch_size=3)
    assert designer.history_["result"].tolist() == finished
    assert len(designer.run(lambda heat, solvent: heat, n=2).history_) == 7


def test_in_parallel_an_error_does_not_cost_the_rest_of_the_batch(designer):
    planned = designer.suggest(4)["heat"].tolist()
    with parallel_config("threading"), pytest.raises(ZeroDivisionError):
        designer.set_params(n_jobs=2).run(lambda heat, solvent: 1 / (heat - planned[0]), 4, 4)
    assert designer.history_["heat"].tolist() == planned[1:]


def test_an_unreadable_result_does_not_cost_the_rest_of_the_batch(designer):
    results = iter([1.0, np.inf, 3.0])
    with pytest.raises(ValueError, match="holds inf"):
        designer.run(lambda heat, solvent: next(results), n=3, batch_size=3)
    assert designer.history_["result"].tolist() == [1, 3]


def test_caught_errors_are_failures(designer):
    history = designer.run(lambda heat, solvent: {"THF": heat}[solvent], 6, catch=KeyError).history_
    assert history["failed"].tolist() == (history["solvent"] == "None").tolist()
    assert history["failed"].any()


def test_a_callback_can_stop_and_progress_is_shown(designer, capsys):
    designer.run(
        lambda heat, solvent: heat, 9, callback=lambda d: len(d.history_) == 4, progress=True
    )
    assert len(designer.history_) == 4
    assert "4/9" in capsys.readouterr().err


def test_rounded_settings_complete_their_running_runs(designer):
    runs = designer.suggest(4)
    designer.teach(runs).teach(runs.round()[::-1], [4, 3, 2, 1])
    assert designer.history_["result"].tolist() == [1, 2, 3, 4]
    assert designer.history_["heat"].tolist() == runs["heat"].round().tolist()


@pytest.mark.parametrize(
    ("factor", "running", "other"),
    [((20, 120), 57.0, 60.0), ((20, 120), 57.4, 59.5), (range(10**7), 101, 100)],
)
def test_a_run_nearby_is_not_taken_for_a_rounded_one(designer, factor, running, other):
    designer.set_params(space={"heat": factor}).teach({"heat": running})
    assert designer.teach({"heat": other}, 1.0).history_["heat"].tolist() == [running, other]


def test_an_exact_twin_goes_before_a_rounded_one(designer):
    designer.set_params(space={"heat": (20, 120)}).teach({"heat": [60.2, 59.9]})
    designer.teach({"heat": [60.0, 60.2]}, [1, 2])
    assert designer.history_[["heat", "result"]].to_numpy().tolist() == [[60.2, 2], [60, 1]]


@pytest.mark.parametrize("replicates", [False, True])
def test_reporting_part_of_a_batch_does_not_double_the_rest(designer, runs, replicates):
    designer.set_params(replicates=replicates).teach(runs[:3]).teach(runs[:3], [None, 1, None])
    np.testing.assert_array_equal(designer.history_["result"], [np.nan, 1, np.nan])
    assert len(designer.teach(runs[:1]).history_) == 3 + replicates


def test_notes_tell_running_replicates_apart(designer, runs):
    vials = runs.iloc[[0, 0]].assign(vial=["A", "B"])
    designer.teach(vials).teach(vials[1:], [5.0])
    assert designer.history_["vial"].tolist() == ["A", "B"]
    np.testing.assert_array_equal(designer.history_["result"], [np.nan, 5])


def test_results_indexed_in_another_order_are_not_paired_wrongly(designer, runs):
    y = pd.Series([3.0, 1, 2, 6, 5, 4], index=runs.index)
    with pytest.raises(ValueError, match="y has the index of the rows in another order"):
        designer.fit(runs, y.sort_values())
    shuffled = runs.set_axis([3, 0, 5, 1, 4, 2])
    assert designer.fit(shuffled, y.set_axis(shuffled.index)).history_["result"].tolist() == list(y)
    with pytest.raises(ValueError, match=r"y.loc\[X.index\].*y.to_numpy"):
        designer.fit(shuffled, y.set_axis(range(6)))


def test_a_sheet_with_empty_lines_blank_cells_and_flags_as_text(designer):
    sheet = "heat,solvent,result,failed\n30,THF,1.5,FALSE\n40,THF, ,TRUE\n50,THF, ,\n,,,\n"
    history = designer.fit(pd.read_csv(io.StringIO(sheet), dtype=str)).history_
    np.testing.assert_array_equal(history["result"], [1.5, np.nan, np.nan])
    assert history["failed"].tolist() == [False, True, False]


@pytest.mark.parametrize("space", [SPACE, None])
@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_a_saved_index_does_not_become_a_column(designer, runs, read, space):
    saved = designer.set_params(space=space).fit(runs[::2], [1, 2, 3]).history_
    assert list(designer.fit(read(io.StringIO(saved.to_csv()))).history_) == list(saved)


def test_a_note_named_like_a_further_result_stays_a_note(designer, runs):
    saved = designer.fit(runs.assign(result_2=7), range(6)).history_
    assert designer.fit(saved).history_["result_2"].tolist() == [7] * 6
    assert designer.best_["result"] == 5


def test_a_space_that_cannot_hold_the_runs_leaves_the_designer_usable(designer, runs):
    designer.fit(runs, range(6))
    with pytest.raises(ValueError, match="Column 'solvent' holds 'THF'"):
        designer.set_params(space=SPACE | {"solvent": ["None", "DMF"]})
    assert designer.best_["result"] == 5


def test_a_dropped_factor_is_kept_as_a_note_and_can_return(designer, runs):
    before = designer.fit(runs, range(6)).history_
    designer.set_params(space={"heat": (20, 120)})
    assert designer.history_["solvent"].tolist() == runs["solvent"].tolist()
    pd.testing.assert_frame_equal(designer.set_params(space=SPACE).history_, before)


def test_bounds_edited_in_place_are_kept_to(designer, runs):
    designer.set_params(space=dict(SPACE)).fit(runs, range(6))
    designer.space["heat"] = (20, 30)
    assert designer.suggest(2)["heat"].max() <= 30


def test_a_comparison_of_results_can_stop_a_run(designer):
    designer.run(lambda heat, solvent: heat, n=3, callback=lambda d: d.history_["result"].max() > 0)
    assert len(designer.history_) == 1
