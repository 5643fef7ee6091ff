"""Which run is this? Results belong to runs, however the sheet comes back."""

import io
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import skactive as sk
from skactive.design.sequential.history import History

SPACE = {"heat": (20, 120), "hours": (0.5, 24), "solvent": ["THF", "DMF"]}


def designer(space=SPACE, **settings):
    return sk.BayesianDesigner(goal="maximize", space=space, random_state=0, **settings)


def running(n=8, space=SPACE):
    runs = sk.Space(SPACE).sample(n, "sobol", random_state=0)
    return designer(space).teach(runs), runs


def through_csv(table, **options):
    return pd.read_csv(io.StringIO(table.to_csv(index=False, **options)))


@pytest.mark.parametrize("space", [SPACE, None])
@pytest.mark.parametrize(
    "change",
    [
        lambda runs: runs.round(),
        lambda runs: runs.assign(heat=runs["heat"] + 1.3, hours=runs["hours"] - 0.2),
        lambda runs: runs.astype({"heat": "float32"}),
    ],
)
def test_a_shuffled_plate_off_plan_completes_its_own_runs(change, space):
    campaign, runs = running(32, space)
    plate = change(runs).assign(result=np.arange(32.0)).sample(frac=1, random_state=0)
    history = campaign.teach(through_csv(plate)).history_
    assert history["result"].tolist() == list(range(32))
    assert history["run_id"].tolist() == list(range(1, 33))


def test_a_crowded_plate_gets_the_best_one_to_one_match():
    campaign = designer({"x": (0, 1)}).teach({"x": [0.500, 0.515, 0.530]})
    campaign.teach({"x": [0.512, 0.527, 0.542]}, [1, 2, 3])  # nearest first would strand one
    assert campaign.history_["result"].tolist() == [1, 2, 3]


def test_a_second_plate_is_not_taken_for_the_first():
    campaign = designer({"x": (0, 1)})
    campaign.teach(campaign.suggest(96))
    assert len(campaign.teach(campaign.suggest(96)).history_) == 192


@pytest.mark.parametrize("space", [SPACE, None])
def test_a_sheet_with_ids_can_be_taught_twice_grown_corrected_and_stale(space):
    campaign, runs = running(space=space)
    stale = campaign.history_
    sheet = stale.assign(result=np.arange(8.0)).sample(frac=1, random_state=0)
    once = campaign.teach(through_csv(sheet)).history_
    pd.testing.assert_frame_equal(campaign.teach(through_csv(sheet)).teach(stale).history_, once)
    sheet.loc[0, "result"], sheet.loc[1, "heat"] = 50, 119.0
    grown = pd.concat([sheet, runs[:1].assign(result=9.0)])  # a repeat, typed in without an id
    history = campaign.teach(through_csv(grown)).history_
    assert history["result"].tolist() == [50, *range(1, 8), 9]
    assert history["run_id"].tolist() == list(range(1, 10))
    assert history["heat"][1] == 119


def test_an_id_alone_says_which_run_and_a_run_without_one_is_a_replicate():
    campaign, runs = running()
    campaign.teach({"Run ID": [3, 1], "Result": [30, 10]}).teach(runs[:1], [11])
    np.testing.assert_array_equal(
        campaign.history_["result"].iloc[[0, 1, 2, 8]], [10, np.nan, 30, 11]
    )


def test_the_users_own_ids_stand_and_tell_replicates_apart():
    campaign, runs = running(2)
    campaign.teach(runs.assign(run_id=["007", "008"]), [1, None])
    campaign.teach(runs[1:].assign(run_id="B"), [5]).teach(runs[:1].assign(run_id=7), [2])
    np.testing.assert_array_equal(campaign.history_["result"], [2, np.nan, 5])
    with pytest.raises(ValueError, match="'B' in row 1; an earlier run has that id"):
        campaign.teach(runs.assign(run_id="B"), [1, 2])


def test_another_campaigns_ids_do_not_overwrite_finished_runs():
    campaign, runs = running()
    before = campaign.teach(runs, range(8)).history_
    other = designer().fit(runs[::-1].reset_index(drop=True), range(10, 18)).history_
    with pytest.raises(ValueError, match="finished run with other settings and another result"):
        campaign.teach(other)
    pd.testing.assert_frame_equal(campaign.history_, before)


@pytest.mark.parametrize("space", [{"x": (0, 1)}, None])
@pytest.mark.parametrize("route", ["fit", "teach", "reload"])
def test_a_sheet_of_all_candidates_offers_those_without_a_result(space, route):
    sheet = pd.DataFrame({"x": np.linspace(0, 1, 30)})
    y = -((sheet["x"] - 0.6) ** 2).where(sheet.index % 7 == 0)
    campaign = getattr(designer(space), route.replace("reload", "fit"))(sheet, y)
    if route == "reload":
        campaign = designer(space).fit(through_csv(campaign.history_))
    expected = designer({"x": (0, 1)}).fit(sheet[y.notna()], y.dropna()).query(sheet, n=3)
    np.testing.assert_array_equal(campaign.query(sheet, n=3), expected)
    np.testing.assert_array_equal(campaign.query(n=3), expected)
    assert y[campaign.query(sheet, n=25)].isna().all()


def test_rows_of_a_sheet_that_are_under_way_are_not_offered_again():
    sheet = pd.DataFrame({"x": np.linspace(0, 1, 30), "result": np.nan, "Notes": None})
    sheet.loc[::7, ["result", "Notes"]] = [[value, "ok"] for value in (0, 1, 3, 2, 0)]
    campaign = designer(None).fit(sheet)
    first = campaign.query(sheet, n=5)
    assert set(first).isdisjoint(campaign.teach(sheet.iloc[first]).query(sheet, n=20))
    assert len(campaign.history_) == 30


@pytest.mark.parametrize("heading", ["Result", " RESULT "])
@pytest.mark.parametrize("beside", [False, True])
def test_results_are_found_whatever_their_case(heading, beside):
    campaign, runs = running()
    sheet = (campaign.history_ if beside else runs).assign(**{heading: np.arange(8.0)})
    assert campaign.teach(sheet).history_["result"].tolist() == list(range(8))


@pytest.mark.parametrize("values", [np.linspace(0, 1, 8), np.arange(8) * 7])
def test_results_under_an_unknown_heading_are_refused_with_the_columns(values):
    campaign, runs = running()
    for call in campaign.teach, campaign.fit, designer().teach:
        with pytest.raises(ValueError, match="'yield'"):
            call(runs.assign(**{"yield": values}))
    for call in campaign.teach, campaign.fit:
        with pytest.raises(ValueError, match="'heat;hours;solvent;result'"):
            call(through_csv(runs.assign(result=values), sep=";"))
    assert campaign.teach(runs.assign(mass=values), [None] * 8).history_["mass"].tolist() == list(
        values
    )


@pytest.mark.parametrize("notes", [{"notes": "ok"}, {"operator": ["A", "B"] * 4}, {"mass": np.nan}])
def test_notes_are_kept_and_ignored_without_a_space(notes):
    candidates = sk.Space(SPACE).sample(40, random_state=0)
    plain = designer(None).fit(candidates[:8].assign(result=np.arange(8.0)))
    noted = designer(None).fit(candidates[:8].assign(result=np.arange(8.0), **notes))
    np.testing.assert_array_equal(noted.query(candidates, n=3), plain.query(candidates, n=3))
    np.testing.assert_allclose(noted.predict(candidates), plain.predict(candidates))
    assert set(notes) <= set(noted.teach(candidates[8:9], [3]).history_)
    with pytest.raises(ValueError, match=r"lacks the columns \['hours'\]"):
        noted.query(candidates.drop(columns="hours"))


def test_a_failed_run_keeps_what_was_typed_but_does_not_count():
    campaign, _ = running()
    sheet = campaign.history_.assign(result=[99, "boiled over", *range(6)], failed=np.arange(8) < 2)
    history = designer().fit(through_csv(campaign.teach(sheet).history_)).history_
    assert (history["result"][0], history["failure"][1]) == (99, "boiled over")
    assert campaign.best_["result"] == 5
    assert campaign.teach(history[:1].assign(failed=False)).best_["result"] == 99


@pytest.mark.parametrize("bad", [[1.0, 2.0], "n/a", np.inf, {"a": 1}])
@pytest.mark.parametrize("at", [0, 200])
def test_one_unreadable_result_costs_no_other_run_of_a_plate(bad, at):
    results = iter([*range(at), bad, *range(at, 383)])
    campaign = designer({"x": (0, 1)})
    with pytest.raises(ValueError, match=r"holds|shape"):
        campaign.run(lambda x: next(results), 384, 384, progress=False)
    assert campaign.history_["result"].tolist() == list(range(383))


def test_ctrl_c_while_a_plate_is_recorded_loses_nothing(monkeypatch):
    campaign, update = designer({"x": (0, 1)}), History.updated

    def interrupted(*arguments):
        monkeypatch.setattr(History, "updated", update)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(History, "updated", interrupted)
    with pytest.raises(KeyboardInterrupt):
        campaign.run(lambda x: x, 384, 384, progress=False)
    assert campaign.history_["result"].equals(campaign.history_["x"])
    assert len(campaign.history_) == 384


def test_threads_lose_no_run():
    campaign = designer({"x": (0, 1)})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: campaign.teach({"x": x}, x), np.linspace(0, 1, 24)))
    assert sorted(campaign.history_["result"]) == np.linspace(0, 1, 24).tolist()
    assert campaign.history_["run_id"].is_unique


def test_several_outputs_are_matched_by_name():
    campaign = sk.BayesianDesigner(Ridge(), goal="explore", space={"x": (0, 1)})
    campaign.teach({"x": [0.1]}).teach({"x": [0.5]}, pd.DataFrame({"mass": [1], "purity": [90]}))
    campaign.teach({"x": [0.1]}, pd.DataFrame({"purity": [80], "mass": [2]}))
    assert campaign.history_[["result_0", "result_1"]].to_numpy().tolist() == [[2, 80], [1, 90]]


SAVED_BY_VERSION_0_1 = [
    "x,s,result,failed,vial\n0.1,a,1.5,False,7\n0.4,b,,True,8\n0.7,a,,False,9\n0.9,b,3.0,False,\n",
    ",x,s,result,failed,run_id\n0,0.1,a,1.5,False,1\n1,0.4,b,,True,1\n2,0.7,a,,False,2\n",
    "x,s,result,failed,run_id\n0.1,a,1.5,False,A1\n0.4,b,2.5,False,A2\n0.5,b,,False,\n",
    "x,s,result,failed,Result,Failed,noise\n0.1,a,1.5,False,good,no,low\n0.4,b,2.0,False,bad,twice,\n",
    "x,s,result_0,result_1,failed\n0.1,a,1.5,2.0,False\n0.4,b,,,True\n",
]


@pytest.mark.parametrize("text", SAVED_BY_VERSION_0_1)
@pytest.mark.parametrize("space", [{"x": (0, 1), "s": ["a", "b"]}, None])
def test_histories_saved_without_ids_open_whole(text, space):
    saved = pd.read_csv(io.StringIO(text))
    history = sk.BayesianDesigner(goal="explore", space=space, n_initial=9).fit(saved).history_
    for name, column in saved.drop(columns="Unnamed: 0", errors="ignore").items():
        assert history[name][column.notna()].tolist() == column.dropna().tolist()
        assert name == "run_id" or history[name].isna().equals(column.isna())
    again = sk.BayesianDesigner(goal="explore", space=space, n_initial=9).fit(through_csv(history))
    assert again.history_.to_csv() == history.to_csv()


def test_a_history_is_a_table_to_compare_on():
    campaign, runs = running(16)
    campaign.teach(runs[:14], np.arange(14.0), failed=np.arange(14) == 13)
    result = sk.compare_designers({"gp": designer(None)}, campaign.history_, 14, 1, progress=False)
    picks = result.picks["random", 0]
    assert list(picks) == [*SPACE, "result"]
    assert sorted(picks["result"].dropna()) == list(range(13))
