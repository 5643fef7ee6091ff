"""Combine comparisons on several data sets."""

from collections.abc import Mapping

import pandas as pd
from scipy.stats import binomtest

from skactive.evaluation import statistics
from skactive.evaluation.methods import BASELINE
from skactive.evaluation.result import Comparison
from skactive.inputs import check_choice, check_level


def rank_methods(
    results: Mapping[str, Comparison],
    level: float = 0.95,
    *,
    baseline: str = BASELINE,
    on: str = "area",
) -> pd.DataFrame:
    """Rank methods over several data sets, whose scores need not share a scale.

    Parameters
    ----------
    results : dict
        A :class:`Comparison` of the same methods for each data set.
    level : float, default=0.95
        Confidence level of the verdicts.
    baseline : str, default="random"
        The method that the others are set against.
    on : {"area", "final"}, default="area"
        Rank by whole curves, or by their last scores.

    Returns
    -------
    DataFrame
        A row per method, best first: ``mean_rank`` (1 is best); ``wins``, ``ties`` and ``losses``
        against the baseline; the two-sided sign test's ``p_value`` and its ``verdict``.

    References
    ----------
    Demšar, J. (2006). Statistical comparisons of classifiers over multiple data sets. JMLR 7.

    Examples
    --------
    >>> from sklearn.datasets import load_iris, load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skactive import compare_strategies, rank_methods
    >>> results = {
    ...     name: compare_strategies(
    ...         GaussianNB(), *load(return_X_y=True), ["margin"], budget=30, cv=3, random_state=0
    ...     )
    ...     for name, load in {"iris": load_iris, "wine": load_wine}.items()
    ... }
    >>> rank_methods(results).loc["margin", "verdict"]  # two data sets prove nothing
    'not established'
    """
    check_level(level)
    if not results:
        raise ValueError("results holds no comparison.")
    gains = pd.DataFrame({name: _gains(result, baseline, on) for name, result in results.items()})
    for name, column in gains.items():
        if absent := column.index[column.isna()].tolist():
            raise ValueError(f"Data set {name!r} has no runs of {absent} to pair with {baseline}.")
    wins, ties, losses = (won.sum(axis="columns") for won in (gains > 0, gains == 0, gains < 0))
    ranks = gains.rank(ascending=False).mean(axis="columns")
    table = pd.DataFrame({"mean_rank": ranks, "wins": wins, "ties": ties, "losses": losses})
    counts = zip(wins, wins + losses, strict=True)
    table["p_value"] = [binomtest(k, n).pvalue if n else 1.0 for k, n in counts]
    table["verdict"] = list(map(statistics.verdict, wins - losses, table["p_value"] < 1 - level))
    table.loc[baseline, "verdict"] = "baseline"
    return table.sort_values("mean_rank", kind="stable")


def _gains(result: Comparison, baseline: str, on: str) -> pd.Series:
    check_choice(baseline, "baseline", result.methods)
    differences = result.summary(baseline=baseline, on=on)["difference"]
    return differences if result.greater_is_better else -differences
