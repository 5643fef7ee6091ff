"""Score sets of functions on shared folds, by refitting the estimator on their columns."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from itertools import compress
from numbers import Integral
from typing import Any, Protocol

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from skactive.base.folds import Split, make_folds
from skactive.inputs import Array, Bools, Floats, Ints, Rows, check_count, check_memory, paired
from skactive.selection.labelled import Labelled
from skactive.selection.scaling import FeatureScaler


@dataclass(frozen=True, eq=False)
class Candidate:
    """What one trial tries: a mask over the functions, and one of the estimator's settings."""

    chosen: Bools
    setting: int = 0

    @property
    def with_static(self) -> Bools:
        """The mask with one more place, for the static columns, which every set has."""
        return np.append(self.chosen, True)

    @property
    def key(self) -> tuple[bytes, int]:
        return self.chosen.tobytes(), self.setting


@dataclass(frozen=True, eq=False)
class SearchProblem:
    """The data and the rules that all trials of one search share."""

    table: Floats  # (series, columns), as extracted
    owners: Ints  # the function of each column; static ones come after the last
    y: Array
    folds: list[Split]
    estimator: BaseEstimator
    scoring: Any = None
    settings: list[dict[str, Any]] = field(default_factory=lambda: [{}])
    weights: Floats | None = None

    def model(self, setting: int) -> BaseEstimator:
        """Make an unfitted estimator with one of the settings."""
        return clone(self.estimator).set_params(**clone(self.settings[setting], safe=False))

    def scaled_tables(self) -> Iterator[Floats]:
        """Give each fold's training rows and then its test rows, scaled by the former alone."""
        n_rows = sum(len(train) + len(test) for train, test in self.folds)
        check_memory(n_rows * self.table[0].nbytes, f"Features scaled for {len(self.folds)} folds")
        for train, test in self.folds:
            scaler = FeatureScaler()
            yield np.vstack(
                [scaler.fit_transform(self.table[train]), scaler.transform(self.table[test])]
            )

    def scorer(self) -> Callable[..., float]:
        scorer: Callable[..., float] = check_scoring(self.estimator, self.scoring)
        return scorer


class Trials(Protocol):
    """A way to score candidates. Slow ones are run in batches and may be dropped early."""

    is_slow: bool

    def score(self, candidates: Sequence[Candidate], folds: Sequence[int]) -> Floats:
        """Give the scores with shape (candidates, folds)."""


class RefittedTrials:
    """The plain computation, for any estimator: one joblib job a candidate and fold."""

    is_slow = True

    def __init__(self, problem: SearchProblem, n_jobs: int | None = None) -> None:
        self.problem = problem
        self.n_jobs = n_jobs
        self.tables = list(problem.scaled_tables())

    def score(self, candidates: Sequence[Candidate], folds: Sequence[int]) -> Floats:
        problem, scorer = self.problem, self.problem.scorer()

        def job(candidate: Candidate, fold: int) -> Any:
            columns = self.tables[fold].compress(candidate.with_static[problem.owners], axis=1)
            rows, n_train = np.concatenate(problem.folds[fold]), len(problem.folds[fold][0])
            weights = None if problem.weights is None else problem.weights[rows]
            arguments = problem.model(candidate.setting), scorer, columns, problem.y[rows], weights
            # Bound, not passed: Dask keeps an argument on one worker, and loses it if that dies.
            return delayed(partial(_fit_and_score, *arguments, n_train))()

        # Jobs are made as workers come free, so that few copies of the columns exist at once.
        scores = Parallel(self.n_jobs)(job(one, fold) for one in candidates for fold in folds)
        return np.reshape(scores, (len(candidates), len(folds)))


def _fit_and_score(
    model: BaseEstimator,
    scorer: Callable[..., float],
    columns: Floats,
    y: Array,
    weights: Floats | None,
    n_train: int,
) -> float:
    parts = (None if v is None else v[:n_train] for v in (columns, y, weights))
    rest = (None if v is None else v[n_train:] for v in (columns, y, weights))
    return score_weighted(scorer, fit_weighted(model, *parts), *rest)


def fit_weighted(model: BaseEstimator, X: Any, y: Any, weights: Floats | None) -> BaseEstimator:
    """Fit a model, or a pipeline whose last step takes the weights."""
    if weights is None:
        return model.fit(X, y)
    last, prefix = model, ""
    while isinstance(last, Pipeline):
        last, prefix = last.steps[-1][1], f"{prefix}{last.steps[-1][0]}__"
    if not any(
        p.name == "sample_weight" or p.kind is p.VAR_KEYWORD
        for p in signature(last.fit).parameters.values()
    ):
        raise ValueError(f"{type(last).__name__} takes no sample_weight, so it cannot use weights.")
    return model.fit(X, y, **{f"{prefix}sample_weight": weights})


def score_weighted(scorer: Any, model: Any, X: Any, y: Any, weights: Floats | None) -> float:
    """Call a scorer, which need not know of weights if there are none."""
    return float(scorer(model, X, y, **({} if weights is None else {"sample_weight": weights})))


def trial_folds(
    cv: Any, X: Rows, data: Labelled, groups: Any, rows: Ints, seed: int
) -> list[Split]:
    """The folds that all trials share, as positions among the sampled ``rows``.

    As in scikit-learn's searches, a number does not shuffle. Numeric targets are dealt out in
    order of size, so that sorted rows do no harm.
    """
    cv = 5 if cv is None else cv
    if data.is_regression and isinstance(cv, Integral) and data.groups is None:
        n_folds = min(check_count(cv, "cv", minimum=2), max(len(data) // 2, 2))  # R² needs two rows
        cv = PredefinedSplit(np.argsort(np.argsort(data.y, kind="stable")) % n_folds)
    groups = paired(X, groups, "groups")
    whole = make_folds(cv, X, data.y, groups, seed, stratify=not data.is_regression, shuffle=False)
    sampled = [tuple(np.searchsorted(rows, s[np.isin(s, rows)]) for s in fold) for fold in whole]
    folds = [(train, test) for train, test in sampled if len(train) and len(test)]
    usable = [len(np.unique(data.y[rows][train])) > 1 for train, _ in folds]
    kind, kinds = ("value", "values") if data.is_regression else ("class", "classes")
    if not any(usable):
        raise ValueError(f"Every fold needs two {kinds} to train on, but none has them.")
    if skipped := [number for number, is_usable in enumerate(usable) if not is_usable]:
        warnings.warn(f"Folds {skipped} train on one {kind} only, and are skipped.", stacklevel=3)
    return list(compress(folds, usable))
