"""FeatureSetSearch: choose time-series feature functions and channels for a model."""

import copy
import time
import warnings
from collections.abc import Hashable
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_regressor
from sklearn.model_selection import ParameterSampler
from sklearn.utils import RegressorTags, Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from skactive.inputs import check_choice, check_count, listing, progress_bar
from skactive.inputs.seeding import as_generator, draw_seed, seeded_clone
from skactive.inputs.types import Floats, Rows, Seed
from skactive.meta import MetaWarmStart
from skactive.selection.adaptive import AdaptiveSampler
from skactive.selection.channels import choose_channels
from skactive.selection.choice import consensus, effects, share_of_best
from skactive.selection.chosen import ChosenModelMixin
from skactive.selection.dataset import Dataset, as_meta_data, default_model
from skactive.selection.fingerprints import outdated_tasks, series_hashes
from skactive.selection.labelled import Labelled, task_of
from skactive.selection.loop import Trial, run_trials, tabulate
from skactive.selection.pretrained import kind_for, shared_pretrained
from skactive.selection.refit import fit_all, landmarks
from skactive.selection.samplers import Choices, RandomSampler, Sampler, TreeSampler, WholeSampler
from skactive.selection.scaling import FeatureScaler
from skactive.selection.shortcuts import make_trials
from skactive.selection.trials import Trials, trial_folds
from skactive.selection.weighed import WeighedFeatures, WeighedTrials
from skactive.timeseries import TimeSeriesFeatures
from skactive.timeseries.panel import Panel, check_series

#: How many settings of the estimator a joint search draws to choose from.
N_SETTINGS = 64
#: Trees pick their own columns, so a cheap set serves them as well as the whole catalogue.
FOREST_COST = 0.22


class FeatureSetSearch(ChosenModelMixin, ClassifierMixin, BaseEstimator):
    """Find the channels and feature functions with which a model does best on raw series.

    By default, the catalogue's families are weighed by their leave-one-out error, and those
    without weight are dropped. Given an estimator, ``n_iter``, ``functions`` or a limit on the
    set, it runs trials: each cross-validates one set of functions, with :class:`FeatureScaler`
    fitted inside each fold. Predicting computes only what was chosen.

    Parameters
    ----------
    estimator : classifier, regressor or None, default=None
        None is :class:`KernelRidgeClassifier` or :class:`KernelForestRegressor`, whose trials take
        at most 600 series from each side of a fold. The refit uses all.
    n_iter : int or None, default=None
        The number of trials; None is 100 where trials are run. The adaptive sampler stops sooner
        if it has tried every set.
    sampler : {"adaptive", "tree", "random"}, default="adaptive"
        ``"adaptive"`` starts from the meta model, learns from each trial, and chooses a consensus
        of its best sets. ``"tree"`` reconstructs Ryoo et al. (2023), and ``"random"`` takes each
        function with probability one half; both choose their best trial.
    meta_model : "pretrained", MetaWarmStart or None, default="pretrained"
        The past to start from. None starts cold.
    functions : list, dict or None, default=None
        The functions to choose from, as in :class:`TimeSeriesFeatures`.
    scoring : str, callable or None, default=None
        One scikit-learn scorer; None is accuracy, or R² for regression.
    cv : int, splitter or iterable, default=5
        A number gives stratified folds, which keep together any ``groups`` passed to ``fit``.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the sampler, and the estimator if it has no seed of its own.
    n_jobs : int or None, default=None
        Workers for extraction and for slow trials. Results do not depend on it.
    task : {"classification", "regression"} or None, default=None
        A given estimator decides it. Otherwise None is classification, and refuses targets that
        look like quantities.
    class_weight : "balanced", dict or None, default=None
        Multiplies ``sample_weight`` by class, in fitting and in the trials' scores.
    search_size : int or None, default=2000
        The most series that the search looks at. The refit uses all.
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
    best_channels_ : list of str
        The channels that predictions read.
    channel_effects_ : Series
        Each channel's share of the evidence that it, or a pair that holds it, tells the target.
    family_weights_ : DataFrame or None
        Where families were weighed, each family's ``weight``, and its leave-one-out ``error`` alone
        as a share of that of a constant.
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
        that held it, its ``cost`` and whether it was ``chosen``. Without trials, the effect is
        its share of the weight.
    features_ : TimeSeriesFeatures
        Computes the chosen functions; ``features_.to_tsfresh()`` exports them.
    best_estimator_ : Pipeline
        The scaler and the model, fitted on the chosen columns.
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
        n_iter: int | None = None,
        sampler: str = "adaptive",
        meta_model: MetaWarmStart | str | None = "pretrained",
        functions: Any = None,
        scoring: Any = None,
        cv: Any = 5,
        random_state: Seed = None,
        n_jobs: int | None = None,
        *,
        task: str | None = None,
        class_weight: Any = None,
        search_size: int | None = 2000,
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
        self.task = task
        self.class_weight = class_weight
        self.search_size = search_size
        self.param_distributions = param_distributions
        self.max_features = max_features
        self.max_cost = max_cost
        self.max_time = max_time
        self.early_dropping = early_dropping
        self.progress = progress

    def fit(self, X: Rows, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search on the series ``X`` with targets ``y``, choose, and refit.

        If the search is interrupted or a trial fails, it is fitted from the finished trials
        before the exception goes on.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).
        y : array-like of shape (n,)
            The class or the number of each series.
        groups : array-like of shape (n,), optional
            Series of one group stay in one fold.
        sample_weight : array-like of shape (n,), optional
            How much each series counts.

        Returns
        -------
        self
            The fitted estimator.
        """
        started = time.monotonic()
        self._check_parameters()
        task = task_of(self.estimator, self.task)
        data = Labelled.read(X, y, task, groups, sample_weight, self.class_weight)
        seed = draw_seed(rng := as_generator(self.random_state))
        rows = data.sample(self.search_size)
        folds = trial_folds(self.cv, X, data, groups, rows, seed)
        features = TimeSeriesFeatures(self.functions, self.n_jobs, progress=self.progress)
        features, channel_effects = choose_channels(features.fit(data.panel), data, rng)
        dataset = Dataset(data[rows], features)
        model = default_model(data.is_regression) if self.estimator is None else self.estimator
        model = seeded_clone(model, seed)
        description = dataset.describe(model, self.scoring)
        names, settings = dataset.names, self._draw_settings(seed)
        choices, prior = Choices(names, self.max_features or len(names), settings), None
        meta = self._fair_past(data.panel)
        sampler: Sampler
        trials: Trials
        if self._weighs():
            # The description has seen every label, so the folds get the past without it.
            usual = pd.Series(dtype=float) if meta is None else meta.column_effects()
            sampler, trials = (
                WholeSampler(choices),
                WeighedTrials(dataset, folds, model, self.scoring, usual),
            )
            prior = None if meta is None else description.prior(meta, with_statistics=False)
        else:
            problem = dataset.problem(self.estimator, folds, self.scoring, seed, settings)
            sampler, trials = RandomSampler(choices, rng), make_trials(problem, self.n_jobs)
            if self.sampler == "adaptive":
                prior = None if meta is None else description.prior(meta)
                sampler = AdaptiveSampler(choices, problem, prior, rng)
            elif meta is not None:
                sampler = TreeSampler(choices, meta.sampling_leaves(description.meta_features), rng)
        limits = self.n_trials, started + (self.max_time or np.inf), self.early_dropping
        running = run_trials(sampler, trials, len(folds), *limits)
        finished: list[Trial] = []
        try:
            with progress_bar(self.progress, self.n_trials, "Trials") as bar:
                for trial in running:
                    finished.append(trial)
                    bar.update()
        finally:
            if finished:
                self._model, self._choices, self._extras = model, choices, (groups, sample_weight)
                self._tempering = getattr(trials, "tempering", 1.0)
                self._prior = np.zeros(len(names)) if prior is None else prior
                self._catalogue, self._description, self._started = features, description, started
                self.n_features_in_, self.channel_effects_ = (
                    features.n_features_in_,
                    channel_effects,
                )
                chosen = np.append(self._choose(finished), True)[dataset.owners]
                is_reusable = np.array_equal(rows, landmarks(model, data))
                self._refit(data, dataset.table.compress(chosen, axis=1) if is_reusable else None)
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
            The class or the number of each series.

        Returns
        -------
        FeatureSetSearch
            A fitted copy.
        """
        check_is_fitted(self)
        task = "regression" if is_regressor(self) else "classification"
        extras = (one if one is not None and len(one) == len(y) else None for one in self._extras)
        data = Labelled.read(X, y, task, next(extras), next(extras), self.class_weight)
        earlier = copy.copy(self)
        earlier._choose(self._trials[: check_count(n_trials, "n_trials")])
        earlier._refit(data, None)
        return earlier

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
        if self.family_weights_ is not None:  # each family alone stands for a trial
            families = [function.family for function in self._catalogue.functions_.values()]
            errors = self.family_weights_["error"].drop("static", errors="ignore")
            masks, scores = errors.index.to_numpy()[:, None] == families, 1 - errors.to_numpy()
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
    def n_trials(self) -> int:
        """The most trials that ``fit`` runs."""
        return 1 if self._weighs() else self.n_iter or 100

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        if self.task == "regression" if self.estimator is None else is_regressor(self.estimator):
            tags.estimator_type, tags.classifier_tags = "regressor", None
            tags.regressor_tags = RegressorTags()
        return tags

    def _check_parameters(self) -> None:
        for name in ("n_iter", "max_features", "search_size"):
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name, minimum=2 if name == "search_size" else 1)
        check_choice(self.sampler, "sampler", ["adaptive", "tree", "random"])
        if self.sampler == "tree" and self.meta_model is None:
            raise ValueError("sampler='tree' draws from a meta model's trees; meta_model is None.")
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(
                f"scoring must be one scorer's name or a callable; got {self.scoring!r}."
            )
        if not (
            isinstance(self.meta_model, MetaWarmStart) or self.meta_model in (None, "pretrained")
        ):
            raise ValueError(
                "meta_model must be 'pretrained', None or a fitted MetaWarmStart; "
                f"got {self.meta_model!r}. MetaWarmStart.load reads one from a file."
            )
        if self.max_cost not in (None, "auto"):
            share = {"min_val": 0, "max_val": 1, "include_boundaries": "right"}
            check_scalar(self.max_cost, "max_cost", Real, **share)
        if self.max_time is not None:
            check_scalar(self.max_time, "max_time", Real, min_val=0, include_boundaries="neither")

    def _weighs(self) -> bool:
        """Whether nothing asks for trials of sets of functions."""
        given = (
            self.estimator,
            self.n_iter,
            self.functions,
            self.max_features,
            self.param_distributions,
        )
        is_plain = self.sampler == "adaptive" and self.max_cost in (None, "auto")
        return is_plain and all(one is None for one in given)

    def _fair_past(self, panel: Panel) -> MetaWarmStart | None:
        meta = self._past()
        if self.meta_model == "pretrained" and (seen := self.tasks_seen(panel)):
            meta = shared_pretrained(kind_for(self.estimator), tuple(seen))  # or folds would leak
        if meta is not None and (older := outdated_tasks(meta)):
            warnings.warn(
                f"The meta model's tasks {listing(older)} were collected with another version of "
                "the catalogue, in which a function of the same name may differ.",
                stacklevel=3,
            )
        return meta

    def _past(self) -> MetaWarmStart | None:
        if self.meta_model is None or self.sampler == "random":
            return None
        if isinstance(self.meta_model, MetaWarmStart):
            check_is_fitted(self.meta_model)
            return self.meta_model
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
        if self.sampler == "adaptive" and not self._weighs():
            limits = choices.max_size, self._cost_limit()
            # The past knows no pairs or static columns, which its wide functions would drown.
            is_known = not self._catalogue.blocks_["family"].isin(["pairs", "static"]).any()
            chosen = consensus(masks, scores, self._prior * is_known, functions, *limits)

        self.best_params_ = choices.settings[best.setting]
        self.features_ = self._catalogue.select(choices.named(chosen)).set_params(progress=False)
        table = pd.DataFrame(index=pd.Index(choices.names, name="function"))
        table["effect"] = effects(masks, scores, self._prior)
        table["share_of_best"] = share_of_best(masks, scores)
        table["cost"], table["chosen"] = [function.cost for function in functions], chosen
        self.feature_effects_ = table.sort_values("effect", ascending=False)
        return chosen

    def _refit(self, data: Labelled, table: Floats | None) -> None:
        """Fit on ``features_``; ``table`` holds those of the landmarks, if they are at hand."""
        model = clone(self._model).set_params(**clone(self.best_params_, safe=False))
        sample = data[landmarks(model, data)]
        table = self.features_.table(sample.panel) if table is None else table
        self.family_weights_ = None
        if self._weighs():
            prior = pd.Series(self._prior, self._choices.names)
            weighed = WeighedFeatures(self.features_.blocks_, table, sample, prior)
            self.features_, self.family_weights_ = (
                weighed.selected(self.features_),
                weighed.families,
            )
            scaler, scaled = weighed.scaler, weighed.scaled
            shares = weighed.blocks.groupby("function")["weight"].sum()
            effects = self.feature_effects_.assign(effect=shares)
            effects["chosen"] = effects.index.isin(self.features_.functions_)
            self.feature_effects_ = effects.sort_values("effect", ascending=False)
        else:
            scaled = np.asarray((scaler := FeatureScaler()).fit_transform(table))
        self.best_estimator_ = fit_all(model, self.features_, scaler, scaled, data, self.progress)
        self.best_features_ = list(self.features_.functions_)
        self.best_channels_ = self.features_.used_channels_
        points = sample.panel.lengths.sum(axis=1).mean() + 1
        self._examples = copy.deepcopy(
            sample.panel[sample.sample(int(np.clip(2**21 / points, 8, 64)))]
        )
        if self._weighs():
            self.best_estimator_[-1].sharpness_ *= self._tempering
        if not data.is_regression:
            self.classes_ = np.unique(sample.y)
