"""FeatureSetSearch: choose time-series feature functions for a classifier."""

import copy
import time
import warnings
from collections.abc import Callable, Hashable
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterSampler
from sklearn.pipeline import make_pipeline
from sklearn.utils import Tags, check_scalar
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skactive.inputs import check_choice, check_count, listing, paired, progress_bar
from skactive.inputs.seeding import as_generator, draw_seed, seeded_clone
from skactive.inputs.types import Array, Floats, Rows, Seed
from skactive.meta import MetaWarmStart
from skactive.selection.adaptive import AdaptiveSampler
from skactive.selection.choice import consensus, effects, share_of_best
from skactive.selection.classifier import KernelRidgeClassifier, check_size
from skactive.selection.dataset import Dataset, as_meta_data, check_labelled_series, check_not_empty
from skactive.selection.fingerprints import outdated_tasks, series_hashes
from skactive.selection.loop import Trial, run_trials, tabulate
from skactive.selection.pretrained import kind_for, shared_pretrained
from skactive.selection.samplers import Choices, RandomSampler, Sampler, TreeSampler
from skactive.selection.scaling import FeatureScaler
from skactive.selection.shortcuts import make_trials
from skactive.selection.trials import check_classifier, trial_folds
from skactive.timeseries import TimeSeriesFeatures
from skactive.timeseries.panel import check_series

#: How many settings of the estimator a joint search draws to choose from.
N_SETTINGS = 64
#: Trees pick their own columns, so a cheap set serves them as well as the whole catalogue.
FOREST_COST = 0.22


def _estimator_has(method: str) -> Callable[["FeatureSetSearch"], bool]:
    return lambda search: search.estimator is None or hasattr(search.estimator, method)


class FeatureSetSearch(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Search for the feature functions with which a classifier does best on raw series.

    Features are extracted once. Each trial cross-validates one set of functions, with
    :class:`FeatureScaler` fitted inside each fold. The classifier is then refitted on the chosen
    set, and predicting computes those functions only.

    Parameters
    ----------
    estimator : classifier or None, default=None
        None is :class:`KernelRidgeClassifier`, whose trials take at most 600 series from each side
        of a fold. The refit uses all.
    n_iter : int, default=100
        The number of trials. The adaptive sampler stops sooner if it has tried every set.
    sampler : {"adaptive", "tree", "random"}, default="adaptive"
        ``"adaptive"`` starts from the meta model, learns from each trial, and chooses a consensus
        of its best sets. ``"tree"`` reconstructs Ryoo et al. (2023), and ``"random"`` takes each
        function with probability one half; both choose their best trial.
    meta_model : "pretrained", MetaWarmStart or None, default="pretrained"
        The past to start from. None starts cold.
    functions : list, dict or None, default=None
        The functions to choose from, as in :class:`TimeSeriesFeatures`.
    scoring : str, callable or None, default=None
        One scikit-learn scorer; None is accuracy.
    cv : int, splitter or iterable, default=5
        A number gives stratified folds, which keep together any ``groups`` passed to ``fit``.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the sampler, and the estimator if it has no seed of its own.
    n_jobs : int or None, default=None
        Workers for extraction and for slow trials. Results do not depend on it.
    param_distributions : dict, list of dict or None, default=None
        Parameters of the estimator to search jointly, as in ``RandomizedSearchCV``.
    max_features : int or None, default=None
        The most functions in a set.
    max_cost : float, "auto" or None, default="auto"
        The most that the adaptive sampler's choice may cost to extract, as a share of what all
        the functions cost. ``"auto"`` is 0.22 for tree models on the default catalogue, or None.
    max_time : float or None, default=None
        Seconds from the start of ``fit`` after which no further round of trials begins.
    early_dropping : bool, default=True
        Let a slow trial stop after its first folds if it could no longer be the best.
    progress : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    best_features_ : list of str
        The chosen functions.
    best_params_ : dict
        The chosen parameters of the estimator; empty without ``param_distributions``.
    best_score_ : float
        The highest cross-validated score of any trial. Being a maximum, it is optimistic.
    best_index_ : int
        That trial's position.
    cv_results_ : dict
        One entry a trial, in the order tried: ``mean_test_score``, ``std_test_score``,
        ``split<i>_test_score``, ``features``, ``n_features``, ``params``, ``dropped`` and
        ``elapsed_time``. The mean of a dropped trial is an estimate.
    feature_effects_ : DataFrame
        For each function, its estimated ``effect`` on the score, the ``share_of_best`` trials
        that held it, its ``cost`` and whether it was ``chosen``.
    features_ : TimeSeriesFeatures
        Computes the chosen functions; ``features_.to_tsfresh()`` exports them.
    best_estimator_ : Pipeline
        The scaler and the classifier, fitted on the chosen columns.
    classes_ : ndarray

    See Also
    --------
    TimeSeriesFeatures : Extract features without a search.
    compare_searches : Check a search against a random one.

    Examples
    --------
    >>> noise, y = np.random.default_rng(0).normal(size=(40, 30)), np.tile([0, 1], 20)
    >>> X = noise + 2 * y[:, None]
    >>> search = FeatureSetSearch(functions=["mean", "skewness", "kurtosis"], random_state=0)
    >>> "mean" in search.fit(X[:30], y[:30]).best_features_
    True
    >>> search.score(X[30:], y[30:])
    1.0
    """

    #: A number of folds is met however small a class is, so a learner need not wait for more.
    deals_own_folds = True

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        n_iter: int = 100,
        sampler: str = "adaptive",
        meta_model: MetaWarmStart | str | None = "pretrained",
        functions: Any = None,
        scoring: Any = None,
        cv: Any = 5,
        random_state: Seed = None,
        n_jobs: int | None = None,
        *,
        param_distributions: Any = None,
        max_features: int | None = None,
        max_cost: float | str | None = "auto",
        max_time: float | None = None,
        early_dropping: bool = True,
        progress: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_iter = n_iter
        self.sampler = sampler
        self.meta_model = meta_model
        self.functions = functions
        self.scoring = scoring
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.param_distributions = param_distributions
        self.max_features = max_features
        self.max_cost = max_cost
        self.max_time = max_time
        self.early_dropping = early_dropping
        self.progress = progress

    def fit(self, X: Rows, y: Any, groups: Any = None) -> Self:
        """Search on the series ``X`` with classes ``y``, choose, and refit.

        If the search is interrupted or a trial fails, it is fitted from the finished trials
        before the exception goes on.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).
        y : array-like of shape (n,)
            The class of each series.
        groups : array-like of shape (n,), optional
            Series of one group stay in one fold.

        Returns
        -------
        self
            The fitted estimator.
        """
        started = time.monotonic()
        self._check_parameters()
        panel, y = check_labelled_series(X, y)
        seed = draw_seed(rng := as_generator(self.random_state))
        groups = paired(X, groups, "groups")
        folds, meta = trial_folds(self.cv, y, groups, seed), self._past()
        if self.meta_model == "pretrained" and (seen := self.tasks_seen(panel)):
            meta = shared_pretrained(kind_for(self.estimator), tuple(seen))  # or folds would leak
        if meta is not None and (older := outdated_tasks(meta)):
            warnings.warn(
                f"The meta model's tasks {listing(older)} were collected with another version of "
                "the catalogue, in which a function of the same name may differ.",
                stacklevel=2,
            )
        model = KernelRidgeClassifier() if self.estimator is None else self.estimator
        model = seeded_clone(model, seed)
        settings = self._draw_settings(seed)
        if isinstance(model, KernelRidgeClassifier):
            check_size(len(y))
        features = TimeSeriesFeatures(self.functions, self.n_jobs, progress=self.progress)
        data = Dataset(panel, y, features)
        problem = data.problem(self.estimator, folds, self.scoring, seed, settings)
        description = data.describe(model, self.scoring)
        choices = Choices(data.names, self.max_features or len(data.names), settings)
        prior = None
        sampler: Sampler = RandomSampler(choices, rng)
        if self.sampler == "adaptive":
            prior = None if meta is None else description.prior(meta)
            sampler = AdaptiveSampler(choices, problem, prior, rng)
        elif meta is not None:
            sampler = TreeSampler(choices, meta.sampling_leaves(description.meta_features), rng)
        deadline = started + (self.max_time or np.inf)
        trials, drops = make_trials(problem, self.n_jobs), self.early_dropping
        running = run_trials(sampler, trials, len(folds), self.n_iter, deadline, drops)
        finished: list[Trial] = []
        try:
            with progress_bar(self.progress, self.n_iter, "Trials") as bar:
                for trial in running:
                    finished.append(trial)
                    bar.update()
        finally:
            if finished:
                self._model, self._choices, self._groups = model, choices, groups
                self._prior = np.zeros(len(data.names)) if prior is None else prior
                self._catalogue, self._description, self._started = features, description, started
                self.n_features_in_ = features.n_features_in_
                chosen = self._choose(finished)
                self._refit(data.table[:, chosen[data.owners]], y)
        return self

    def after(self, n_trials: int, X: Rows, y: Any) -> Self:
        """Give the search as it would stand had it stopped after ``n_trials``.

        ``X`` and ``y`` are the data to refit on, normally those given to ``fit``.

        Parameters
        ----------
        n_trials : int
            How many of the first trials count.
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).
        y : array-like of shape (n,)
            The class of each series.

        Returns
        -------
        FeatureSetSearch
            A fitted copy.
        """
        check_is_fitted(self)
        panel, y = check_labelled_series(X, y)
        earlier = copy.copy(self)
        earlier._choose(self._trials[: check_count(n_trials, "n_trials")])
        earlier._refit(np.asarray(earlier.features_.transform(panel)), y)
        return earlier

    def predict(self, X: Rows) -> Array:
        """Give the class of each series.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).

        Returns
        -------
        ndarray of shape (n,)
            The classes.
        """
        table = self._extract(X)
        return np.asarray(self.best_estimator_.predict(table))

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Rows) -> Floats:
        """Give the probability of each class.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).

        Returns
        -------
        ndarray of shape (n, n_classes)
            In the order of ``classes_``.
        """
        table = self._extract(X)
        return np.asarray(self.best_estimator_.predict_proba(table))

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Rows) -> Floats:
        """Give the classifier's decision values.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, positive values favour the second.
        """
        table = self._extract(X)
        return np.asarray(self.best_estimator_.decision_function(table))

    def score(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """Score on labelled series by ``scoring``.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).
        y : array-like of shape (n,)
            The class of each series.
        sample_weight : array-like of shape (n,), optional
            The weight of each series.

        Returns
        -------
        float
            By default the accuracy.
        """
        table = self._extract(X)
        weight = paired(X, sample_weight, "sample_weight")
        weights = {} if weight is None else {"sample_weight": weight}
        scorer = check_scoring(self.best_estimator_, self.scoring)
        return float(scorer(self.best_estimator_, table, paired(X, y), **weights))

    def transform(self, X: Rows) -> Floats:
        """Compute the chosen functions, unscaled and with NaN where one is undefined.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).

        Returns
        -------
        ndarray of shape (n, n_features_out)
            The features.
        """
        check_is_fitted(self)
        return np.asarray(self.features_.transform(X))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns of ``transform``; ``input_features`` is ignored.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of str of shape (n_features_out,)
            The names.
        """
        check_is_fitted(self)
        return np.asarray(self.features_.get_feature_names_out())

    def to_meta_data(self, name: Hashable) -> dict[str, Any]:
        """Give this search as a past task, for ``MetaWarmStart.partial_fit(**...)`` or ``fit``.

        Parameters
        ----------
        name : hashable
            What to call the task.

        Returns
        -------
        dict
            The arguments of :meth:`MetaWarmStart.fit`.
        """
        check_is_fitted(self)
        masks = np.array([trial.candidate.chosen for trial in self._trials])
        scores = self.cv_results_["mean_test_score"]
        return as_meta_data({name: self._description.with_trials(masks, scores)})

    def tasks_seen(self, X: Rows) -> list[Hashable]:
        """Name the meta model's tasks that share series with ``X``, where no test is fair.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).

        Returns
        -------
        list
            The tasks' names.
        """
        if (meta := self._past()) is None:
            return []
        hashes = series_hashes(check_series(X))
        sketches = {n: task.provenance.get("fingerprint", "") for n, task in meta.tasks_.items()}
        return [name for name, sketch in sketches.items() if hashes.intersection(sketch.split())]

    @property
    def __wrapped_fit__(self) -> Any:
        """The fitted search as a plain pipeline, for a belief to read."""
        return make_pipeline(self.features_, *self.best_estimator_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags

    def _check_parameters(self) -> None:
        check_classifier(self.estimator)
        check_count(self.n_iter, "n_iter")
        check_choice(self.sampler, "sampler", ["adaptive", "tree", "random"])
        if self.sampler == "tree" and self.meta_model is None:
            raise ValueError("sampler='tree' draws from a meta model's trees; meta_model is None.")
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(
                f"scoring must be one scorer's name or a callable; got {self.scoring!r}."
            )
        if self.max_features is not None:
            check_count(self.max_features, "max_features")
        if self.max_cost not in (None, "auto"):
            share = {"min_val": 0, "max_val": 1, "include_boundaries": "right"}
            check_scalar(self.max_cost, "max_cost", Real, **share)
        if self.max_time is not None:
            check_scalar(self.max_time, "max_time", Real, min_val=0, include_boundaries="neither")

    def _past(self) -> MetaWarmStart | None:
        if self.meta_model is None or self.sampler == "random":
            return None
        if isinstance(self.meta_model, MetaWarmStart):
            check_is_fitted(self.meta_model)
            return self.meta_model
        if self.meta_model != "pretrained":
            raise ValueError(
                "meta_model must be 'pretrained', None or a fitted MetaWarmStart; "
                f"got {self.meta_model!r}. MetaWarmStart.load reads one from a file."
            )
        return shared_pretrained(kind_for(self.estimator))

    def _draw_settings(self, seed: int) -> list[dict[str, Any]]:
        if not self.param_distributions:
            return [{}]
        sampler = ParameterSampler(self.param_distributions, N_SETTINGS, random_state=seed)
        sampler.n_iter = len(sampler)  # a small grid is taken whole, without a warning
        return list(sampler)

    def _cost_limit(self) -> float:
        if self.max_cost == "auto":
            is_forest = self.functions is None and kind_for(self.estimator) == "forest"
            return FOREST_COST if is_forest else 1.0
        return float(self.max_cost or 1.0)

    def _choose(self, trials: list[Trial]) -> NDArray[np.bool_]:
        choices, functions = self._choices, list(self._catalogue.functions_.values())
        self._trials = trials
        self.cv_results_ = tabulate(trials, choices, self._started)
        scores = self.cv_results_["mean_test_score"]
        self.best_index_, self.best_score_ = int(scores.argmax()), float(scores.max())
        masks = np.array([trial.candidate.chosen for trial in trials])
        best = trials[self.best_index_].candidate
        chosen = best.chosen
        if self.sampler == "adaptive":
            limits = choices.max_size, self._cost_limit()
            chosen = consensus(masks, scores, self._prior, functions, *limits)
        self.best_features_ = choices.named(chosen)
        self.best_params_ = choices.settings[best.setting]
        self.features_ = self._catalogue.select(self.best_features_).set_params(progress=False)
        table = pd.DataFrame(index=pd.Index(choices.names, name="function"))
        table["effect"] = effects(masks, scores, self._prior)
        table["share_of_best"] = share_of_best(masks, scores)
        table["cost"], table["chosen"] = [function.cost for function in functions], chosen
        self.feature_effects_ = table.sort_values("effect", ascending=False)
        return chosen

    def _refit(self, table: Floats, y: Array) -> None:
        model = clone(self._model).set_params(**clone(self.best_params_, safe=False))
        scaler, has_groups = (
            FeatureScaler(),
            self._groups is not None and len(self._groups) == len(y),
        )
        groups = [self._groups] if has_groups and isinstance(model, KernelRidgeClassifier) else []
        model.fit(scaler.fit_transform(table), y, *groups)
        self.best_estimator_ = make_pipeline(scaler, model)
        self.classes_ = np.unique(y)

    def _extract(self, X: Rows) -> Floats:
        check_is_fitted(self)
        return np.asarray(self.features_.transform(check_not_empty(X)))
