"""BayesianSearchCV: scikit-learn's search, with a designer choosing the candidates."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import is_regressor
from sklearn.model_selection import RandomizedSearchCV

from skactive.design.sequential.designer import BayesianDesigner
from skactive.design.warm.past import check_meta_model
from skactive.inputs import (
    Floats,
    Rows,
    Seed,
    as_generator,
    check_count,
    draw_seed,
    n_rows,
)
from skactive.inputs.objective import as_objective
from skactive.spaces.parameters import parameter_spaces, settings
from skactive.timeseries import describe_table
from skactive.timeseries.labelled_table import quintiles

Setting = dict[str, Any]


class BayesianSearchCV(RandomizedSearchCV):
    """Tune an estimator by Bayesian optimisation, in the place of ``RandomizedSearchCV``.

    Every candidate is scored on the same folds, and none is tried twice. The fitted attributes,
    ``cv_results_`` and the methods are those of scikit-learn's searches.

    Parameters
    ----------
    estimator : estimator
        What to tune; pipelines work.
    space : dict, Space or list of them
        For each parameter, a list of values, a SciPy distribution, a factor such as :class:`Real`,
        or scikit-optimize's ``(low, high)``, ``(low, high, "log-uniform")`` or dimension. Two
        integers give integers. A list of spaces shares the trials evenly, or by ``(space,
        n_iter)``.
    n_iter : int, default=30
        The number of candidates, unless the space has fewer.
    cv : int, splitter or iterable, default=5
        As in ``RandomizedSearchCV``.
    scoring : str, callable, list or dict, default=None
        Of several metrics, the one that ``refit`` names is optimised, or else the first.
    meta_model : MetaWarmStart, default=None
        Past searches to start from; :func:`add_past_task` stores one with its description.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the designer.
    n_jobs : int, default=None
        Fits at a time. The result does not depend on it.
    n_points : int, default=1
        Candidates that are chosen together, and whose folds run in parallel.
    refit, verbose, pre_dispatch, error_score, return_train_score : optional
        As in ``RandomizedSearchCV``. Later candidates keep away from those that failed.

    Attributes
    ----------
    meta_features_ : Series
        :func:`describe_table` of the data.
    designers_ : list of BayesianDesigner
        One for each space, for its ``importance`` and its plots.

    See Also
    --------
    BayesianDesigner : Optimise any function.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> space = {"C": (1e-3, 1e3, "log-uniform"), "kernel": ["linear", "rbf"]}
    >>> search = BayesianSearchCV(SVC(), space, n_iter=10, random_state=0)
    >>> print(search.fit(*load_iris(return_X_y=True)).best_score_ > 0.96)
    True
    """

    def __init__(
        self,
        estimator: Any,
        space: Any,
        n_iter: int = 30,
        cv: Any = 5,
        scoring: Any = None,
        meta_model: Any = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        *,
        n_points: int = 1,
        refit: Any = True,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator = estimator
        self.space = space
        self.n_iter = n_iter
        self.cv = cv
        self.scoring = scoring
        self.meta_model = meta_model
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.n_points = n_points
        self.refit = refit
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score

    def fit(self, X: Rows, y: Any = None, **params: Any) -> Self:
        """Describe the data, search, and refit the best candidate.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Whatever the estimator takes.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs), optional
            The targets.
        **params : dict
            For the estimator, the scorer and the splitter, such as ``groups``.

        Returns
        -------
        self
            The fitted search.
        """
        self.meta_features_ = _describe(X, y, is_regressor(self.estimator))
        return super().fit(X, y, **params)

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        n_points, rng = check_count(self.n_points, "n_points"), as_generator(self.random_state)
        folds = None
        if not isinstance(getattr(self.cv, "random_state", 0), Integral):
            folds = copy(self.cv)  # or it would shuffle anew for each candidate
            folds.random_state = draw_seed(rng)
        trials = _Trials(partial(evaluate_candidates, cv=folds), self.refit, self.error_score)
        self.designers_ = []
        for space, n_iter in parameter_spaces(self.space, self.n_iter):
            past = {"meta_model": self.meta_model, "meta_features": self._known_meta_features()}
            designer = BayesianDesigner(
                goal="maximize", space=space, random_state=draw_seed(rng), **past
            )
            for done in range(0, n_iter, n_points):
                runs = designer.suggest(min(n_points, n_iter - done))
                scores = trials.score(list(settings(runs, space)))
                designer.teach(runs, scores, failed=np.isnan(scores))
            self.designers_.append(designer)
        trials.record_failures()

    def _known_meta_features(self) -> pd.Series | None:
        if self.meta_model is None:
            return None
        check_meta_model(self.meta_model, as_objective("maximize"))
        known = self.meta_features_.index.isin(self.meta_model.meta_features_)
        return self.meta_features_[known] if known.any() else None


class _Trials:
    """Score candidates through scikit-learn, which refuses a batch in which every fit fails."""

    def __init__(
        self, evaluate: Callable[..., dict[str, Any]], refit: Any, error_score: Any
    ) -> None:
        self.evaluate, self.refit, self.error_score = evaluate, refit, error_score
        self.results: dict[str, Any] = {}
        self.unrecorded: list[Setting] = []

    def score(self, candidates: list[Setting]) -> Floats:
        """Give each candidate's mean score, or NaN."""
        try:
            self.results = self.evaluate(candidates)
        except ValueError as error:
            if self.error_score == "raise" or "fits failed" not in str(error):
                raise
            self.unrecorded += candidates
            return np.full(len(candidates), np.nan)
        scores = self._scores()[-len(candidates) :]
        return np.where(np.isfinite(scores), scores, np.nan)

    def record_failures(self) -> None:
        """Send the refused candidates again beside the worst that worked, whose copy is removed."""
        if not self.unrecorded:
            return
        companion = []
        if self.results:
            companion = [self.results["params"][np.nan_to_num(self._scores(), nan=np.inf).argmin()]]
        results = self.evaluate(self.unrecorded + companion)  # raises if nothing ever worked
        for key, column in results.items():
            results[key] = column[:-1]
            if key.startswith("rank_"):
                scores = np.nan_to_num(results[key.replace("rank", "mean", 1)], nan=-np.inf)
                results[key] = rankdata(-scores, "min").astype(np.int32)

    def _scores(self) -> Floats:
        means = [key for key in self.results if key.startswith("mean_test_")]
        named = f"mean_test_{self.refit}"
        return np.asarray(self.results[named if named in means else means[0]])


def _describe(X: Rows, y: Any, is_regression: bool) -> pd.Series:
    """Data that is no table, such as graphs, is described by its size alone."""
    with suppress(TypeError, ValueError):
        targets = np.zeros(n_rows(X)) if y is None else np.asarray(y).reshape(n_rows(X), -1)[:, 0]
        table = X.reshape(len(X), -1) if getattr(X, "ndim", 2) > 2 else X
        return describe_table(table, quintiles(targets) if is_regression else targets)
    return pd.Series({"n_rows": len(X) if hasattr(X, "__len__") else np.nan}, dtype=float)
