import pickle

import numpy as np
import pytest

from skactive import rank_methods

SPENT = [10, 20, 40]
RANDOM = np.array([[0.5, 0.6, 0.7], [0.4, 0.5, 0.6], [0.6, 0.7, 0.8]])
GOOD = RANDOM + np.array([[0, 0.2, 0.2], [0, 0.2, 0.21], [0, 0.2, 0.19]])


@pytest.mark.parametrize("sign", [1, -1])
def test_summary_matches_a_hand_calculation(make_result, sign):
    result = make_result({"good": sign * GOOD, "random": sign * RANDOM}, SPENT, sign > 0)
    good, random = (row for _, row in result.summary().iterrows())
    assert good["median"] == pytest.approx(sign * 0.9)
    assert sorted(sign * good[["q25", "q75"]]) == pytest.approx([0.855, 0.945])
    assert random["area"] == pytest.approx(sign * (10 * 0.55 + 20 * 0.65) / 30)
    assert good["difference"] == pytest.approx(sign * (10 * 0.1 + 20 * 0.2) / 30)
    assert good["saving"] == pytest.approx(40 / (10 + 10 * 0.2 / 0.3))
    assert (good["verdict"], random["verdict"], random["saving"]) == ("better", "baseline", 1)
    reverse = result.summary(baseline="good").loc["random"]
    assert reverse["verdict"] == "worse"
    assert np.isnan(reverse["saving"])


def test_summary_of_final_scores_and_of_a_smaller_budget(make_result):
    result = make_result({"good": GOOD, "random": RANDOM}, SPENT)
    assert result.summary(on="final").loc["good", "difference"] == pytest.approx(0.2)
    early = result.summary(at=20).loc["good"]
    assert (early["median"], early["difference"]) == pytest.approx((0.8, 0.1))


@pytest.mark.parametrize(
    "scores",
    [
        {"other": RANDOM + np.array([[0.1], [-0.05], [0.1]]), "random": RANDOM},
        {"other": GOOD[:1], "random": RANDOM[:1]},
        {"other": RANDOM * (1 + 1e-15), "random": RANDOM},
    ],
    ids=["noisy", "one repeat", "rounding"],
)
def test_a_lead_without_evidence_is_not_established(make_result, scores):
    assert make_result(scores, SPENT).summary().loc["other", "verdict"] == "not established"


def test_budget_spent_on_a_plateau_is_no_saving(make_result):
    flat = [[0.5, 1, 1]] * 2
    assert make_result({"same": flat, "random": flat}, SPENT).summary()["saving"].tolist() == [1, 1]


def test_runs_keep_their_last_score_and_never_borrow_a_later_one(make_result):
    scores = {"sparse": [[np.nan, 1, np.nan, 3, np.nan]], "random": [[0, 1, 2, 3, 4]]}
    result = make_result(scores, [1, 2, 3, 4, 5])
    assert result.scores("sparse").loc[0].to_dict() == {2: 1, 3: 1, 4: 3, 5: 3}
    assert result.spent_to_reach(2).loc[0].tolist() == [4, 3]
    assert result.spent_to_reach(4).loc[0].tolist() == [np.inf, 5]


def test_a_method_that_took_longer_does_not_win_by_that(make_result):
    stopped = np.where([True, True, False], RANDOM, np.nan)
    result = make_result({"slow": RANDOM, "random": stopped}, SPENT, budgeted="trials")
    assert result.summary().loc["slow", "difference"] == 0
    assert result.summary(at=40).loc["slow", "difference"] > 0


def test_repeats_are_paired_by_number_when_one_is_missing(make_result):
    gap = GOOD.copy()
    gap[0] = np.nan
    row = make_result({"good": gap, "random": RANDOM}, SPENT).summary(on="final").loc["good"]
    assert (row["difference"], row["repeats"]) == (pytest.approx(0.2), 2)


def test_display_escapes_names_and_survives_pickle(make_result):
    result = pickle.loads(pickle.dumps(make_result({"<b>": GOOD, "random": RANDOM}, SPENT)))
    assert "&lt;b&gt;" in result._repr_html_()
    assert "<b>" not in result._repr_html_()
    assert "Quality (higher is better)" in repr(result)


def test_plot_shows_medians_quartiles_and_labels(make_result, ax):
    assert make_result({"$good^": GOOD, "_a": GOOD, "random": RANDOM}, SPENT).plot(ax) is ax
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[10, 0.5], [20, 0.8], [40, 0.9]])
    band = ax.collections[0].get_paths()[0].vertices
    np.testing.assert_allclose(np.unique(band[band[:, 0] == 40, 1]), [0.855, 0.945])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Labels", "Quality")
    assert [text.get_text() for text in ax.get_legend().texts] == [r"\$good^", "_a", "random"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda result: result.summary(95), "level must lie between 0 and 1"),
        (lambda result: result.summary(baseline="randon"), "Did you mean 'random'"),
        (lambda result: result.summary(at=5), "between 10 and 40"),
        (lambda result: result.using(spent="cost"), "spent must be one of 'n'"),
    ],
)
def test_bad_arguments_are_named(make_result, call, message):
    with pytest.raises(ValueError, match=message):
        call(make_result({"good": GOOD, "random": RANDOM}, SPENT))


def test_ranks_ignore_the_scale_and_direction_of_each_data_set(make_result):
    results = {}
    for k, scale in enumerate([1, -1, 1000, -1e-6, 3, 5]):
        mixed = RANDOM + (0.01 if k < 2 else -0.01)
        scores = {"mixed": scale * mixed, "good": scale * GOOD, "random": scale * RANDOM}
        results[f"set {k}"] = make_result(scores, SPENT, scale > 0)
    ranks = rank_methods(results)
    assert ranks["mean_rank"].to_dict() == pytest.approx(
        {"good": 1, "random": 14 / 6, "mixed": 16 / 6}
    )
    assert ranks.loc["mixed", ["wins", "ties", "losses"]].tolist() == [2, 0, 4]
    assert ranks["p_value"].tolist() == pytest.approx([2 / 64, 1, 44 / 64])
    assert ranks["verdict"].tolist() == ["better", "baseline", "not established"]


def test_ranks_refuse_a_method_that_skipped_a_data_set(make_result):
    results = {
        "a": make_result({"good": GOOD, "random": RANDOM}, SPENT),
        "b": make_result({"random": RANDOM}, SPENT),
    }
    with pytest.raises(ValueError, match=r"'b' has no runs of \['good'\]"):
        rank_methods(results)


def test_the_legend_of_a_new_figure_lies_beside_the_curves(make_result):
    import matplotlib.pyplot as plt

    ax = make_result({"a long name " * 9: GOOD, "random": RANDOM}, SPENT).plot()
    ax.figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    plt.close(ax.figure)
    assert ax.bbox.x1 <= legend.x0 < legend.x1 <= ax.figure.bbox.x1


def test_the_saving_of_an_equal_method_has_an_interval_that_includes_one(make_result):
    rng, spent, held, beyond = np.random.default_rng(0), np.arange(10, 110, 10), [], []
    for _ in range(30):
        noisy = 1 - 1 / np.sqrt(spent) + rng.normal(0, 0.03, (2, 10, 10))
        row = make_result({"same": noisy[0], "random": noisy[1]}, spent).summary().loc["same"]
        held.append(row["saving_low"] <= 1 <= row["saving_high"])
        beyond.append(row["saving"] > 1.2)
    assert np.mean(held) >= 0.9
    assert any(beyond)


def test_the_saving_against_a_flat_baseline_is_a_lower_bound(make_result):
    scores = {"good": [[0, 0.8, 0.9], [0, 0.7, 0.9], [0, 0.8, 0.8]], "random": [[0, 0, 0]] * 3}
    row = make_result(scores, SPENT).summary().loc["good"]
    assert row[["saving", "saving_low", "saving_high"]].tolist() == [40 / 20, 40 / 20, np.inf]


def test_luck_against_a_flat_baseline_is_no_saving(make_result):
    scores = {"lucky": [[0.6] * 3, [0.6] * 3, [0.2] * 3], "random": [[0.5] * 3] * 3}
    assert make_result(scores, SPENT).summary().loc["lucky", "saving"] == 1
