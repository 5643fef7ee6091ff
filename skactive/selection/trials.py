"""Score sets of functions on shared folds, by refitting the estimator on their columns."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any, Protocol

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils.parallel import Parallel, delayed

from skactive.base.folds import Split, make_folds
from skactive.inputs import Array, Bools, Floats, Ints, check_memory
from skactive.selection.scaling import FeatureScaler


@dataclass(frozen=True, eq=False)
class Candidate:
    """What one trial tries: a mask over the functions, and one of the estimator's settings."""

    chosen: Bools
    setting: int = 0

    @property
    def key(self) -> tuple[bytes, int]:
        return self.chosen.tobytes(), self.setting


@dataclass(frozen=True, eq=False)
class SearchProblem:
    """The data and the rules that all trials of one search share."""

    table: Floats  # (series, columns), as extracted
    owners: Ints  # the function of each column
    y: Array
    folds: list[Split]
    estimator: BaseEstimator
    scoring: Any = None
    settings: list[dict[str, Any]] = field(default_factory=lambda: [{}])

    def model(self, setting: int) -> BaseEstimator:
        """Make an unfitted estimator with one of the settings."""
        return clone(self.estimator).set_params(**clone(self.settings[setting], safe=False))

    def scaled_tables(self) -> Iterator[Floats]:
        """Give each fold's training rows and then its test rows, scaled by the former alone."""
        n_rows = sum(len(train) + len(test) for train, test in self.folds)
        check_memory(n_rows * self.table[0].nbytes, f"Features scaled for {len(self.folds)} folds")
        for train, test in self.folds:
            rows = self.table[np.concatenate([train, test])]
            yield np.asarray(FeatureScaler().fit(rows[: len(train)]).transform(rows))

    def scorer(self) -> Callable[..., float]:
        scorer: Callable[..., float] = check_scoring(self.estimator, self.scoring)
        return scorer


class Trials(Protocol):
    """A way to score candidates. Slow ones are run in batches and may be dropped early."""

    is_slow: bool

    def score(self, candidates: Sequence[Candidate], folds: Sequence[int]) -> Floats:
        """Give the scores with shape (candidates, folds)."""


class RefittedTrials:
    """The plain computation, for any classifier: one joblib job a candidate and fold."""

    is_slow = True

    def __init__(self, problem: SearchProblem, n_jobs: int | None = None) -> None:
        self.problem = problem
        self.n_jobs = n_jobs
        self.tables = list(problem.scaled_tables())

    def score(self, candidates: Sequence[Candidate], folds: Sequence[int]) -> Floats:
        problem, scorer = self.problem, self.problem.scorer()

        def job(candidate: Candidate, fold: int) -> Any:
            columns = self.tables[fold].compress(candidate.chosen[problem.owners], axis=1)
            labels = (problem.y[rows] for rows in problem.folds[fold])
            model = problem.model(candidate.setting)
            # Bound, not passed: Dask keeps an argument on one worker, and loses it if that dies.
            return delayed(partial(_fit_and_score, model, scorer, columns, *labels))()

        # Jobs are made as workers come free, so that few copies of the columns exist at once.
        scores = Parallel(self.n_jobs)(job(one, fold) for one in candidates for fold in folds)
        return np.reshape(scores, (len(candidates), len(folds)))


def _fit_and_score(
    model: BaseEstimator,
    scorer: Callable[..., float],
    columns: Floats,
    y_train: Array,
    y_test: Array,
) -> float:
    train, test = np.split(columns, [len(y_train)])
    return scorer(model.fit(train, y_train), test, y_test)


def trial_folds(cv: Any, y: Array, groups: Any, seed: int) -> list[Split]:
    """The folds that all trials share; as in scikit-learn's searches, a number does not shuffle."""
    cv = 5 if cv is None else cv
    folds = make_folds(cv, y[:, None], y, groups, seed, stratify=True, shuffle=False)
    usable = [len(np.unique(y[train])) > 1 for train, _ in folds]
    if not any(usable):
        raise ValueError("Every fold needs two classes to train on, but none has them.")
    if skipped := [number for number, is_usable in enumerate(usable) if not is_usable]:
        warnings.warn(f"Folds {skipped} train on one class only, and are skipped.", stacklevel=3)
    return list(compress(folds, usable))


def check_classifier(estimator: Any) -> None:
    """Refuse what is neither a classifier nor None."""
    if estimator is not None and not is_classifier(estimator):
        raise ValueError(f"estimator must be a classifier; got {estimator!r}.")
