"""Fit an estimator to a history, and present it to strategies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils import get_tags

from skactive.design.sequential.history import History
from skactive.inputs import Floats, Rows, seeded_clone, take_rows
from skactive.models.bayesian import BayesianModel, ParametricModel
from skactive.models.beliefs import Belief, make_belief
from skactive.models.beliefs.gaussian import NativeBelief
from skactive.models.gp import GaussianProcess
from skactive.models.gp.latent import LatentProcess
from skactive.spaces.space import Space

EMPHASIS = {1: "high", -1: "low", 0: None}
_FIRST_CHECKPOINT = 64
_TABLE_READERS = (ColumnTransformer, FunctionTransformer, GaussianProcess, ParametricModel)


@dataclass(frozen=True)
class View:
    """A belief, and how runs become the rows that it takes.

    Parameters
    ----------
    belief : Belief
    rows : callable
        From runs in the form of a history's rows.
    rows_from_unit : callable
        From runs of the space in unit form.
    to_results : callable
        From the scale of the belief's means to that of the results.
    """

    belief: Belief
    rows: Callable[[Rows], Rows]
    rows_from_unit: Callable[[Floats], Rows]
    to_results: Callable[[Floats], Floats] = np.asarray

    @property
    def is_smooth(self) -> bool:
        """Whether the predictions have slopes for a search to follow."""
        return self.belief.family in ("gp", "linear", "svm")


class Surrogate:
    """The model of one state of a campaign. It is fitted when first needed.

    Parameters
    ----------
    template : estimator or None
    history : History
    direction : {1, -1, 0}
    seed : int
    last : LatentProcess, optional
        A fit of the library's Gaussian process to the first results, kept to resume from.
    """

    def __init__(
        self,
        template: Any,
        history: History,
        direction: int,
        seed: int,
        last: LatentProcess | None = None,
    ) -> None:
        self.template = GaussianProcess() if template is None else template
        self.history, self.direction, self.seed, self.last = history, direction, seed, last
        self.is_own = type(self.template) is GaussianProcess

    @property
    def has_prior(self) -> bool:
        """Whether the model can predict before any result."""
        return isinstance(_last_step(self.template), BayesianModel)

    @property
    def needs_ranges(self) -> bool:
        """Whether a fit depends on the ranges of the factors, and not only on the results."""
        if len(self.history.done):
            return self.is_own and self.template.space is None
        return self.has_prior and isinstance(self.template, Pipeline)  # its steps need rows to fit

    @property
    def latest(self) -> LatentProcess | None:
        """What the next fit can resume from."""
        return self.last

    @cached_property
    def estimator(self) -> Any:
        """The fitted estimator, which takes tables in the user's units."""
        history = self.history
        if not len(history.done) and not self.has_prior:
            raise NotFittedError("No run has a result yet, so there is no model.")
        if self.is_own:
            return self._fit_own()
        estimator = seeded_clone(self.template, self.seed)
        if (encoder := _level_encoder(history)) and not _reads_tables(estimator):
            estimator = Pipeline([("levels", encoder), ("model", estimator)])
        if len(history.done):
            return estimator.fit(self._measured_table, history.y)
        if isinstance(estimator, Pipeline) and len(estimator) > 1 and history.space is not None:
            estimator[:-1].fit(history.space.sample(256, random_state=0))
        return estimator

    def table_view(self) -> View:
        """The fitted estimator, on tables."""
        belief = make_belief(self.estimator, self._measured_table, self.history.y, self.seed)
        return View(belief, self.history.table, lambda unit: self._space.decode(unit))

    def closest_view(self) -> View:
        """The model on the scales where it is Gaussian, which are those to seek an optimum on."""
        if not self.is_own or self.history.space is None:
            return self.table_view()
        latent = self.estimator.latent_
        belief = NativeBelief(latent, latent.unit, latent.targets, self.seed, "gp")
        return View(belief, self._space.to_unit, np.asarray, lambda z: latent.warp.inverse(z)[0])

    def blind_view(self) -> View:
        """No model: only where the finished runs lie."""
        history = self.history
        rows = history.table if history.space is None else history.space.to_unit
        finished = np.union1d(history.done, np.flatnonzero(history.failed))
        X = rows(take_rows(history.rows, finished))
        return View(make_belief(None, X, history.results[finished], self.seed), rows, np.asarray)

    @property
    def is_informed(self) -> bool:
        """Whether the results differ at all; until they do, a model knows nothing."""
        y = self.history.y
        return len(y) > 1 and bool((y != y[0]).any())

    @property
    def task(self) -> str:
        """What strategies call the kind of result."""
        return "classification" if is_classifier(self.template) else "regression"

    @property
    def _space(self) -> Space:
        assert self.history.space is not None
        return self.history.space

    @cached_property
    def _measured_table(self) -> Rows:
        return self.history.table(take_rows(self.history.rows, self.history.done))

    def _fit_own(self) -> GaussianProcess:
        history, settings = self.history, vars(self.template)
        emphasis = settings["emphasis"] or EMPHASIS[self.direction]
        model = GaussianProcess(**self.template.get_params(deep=False) | {"emphasis": emphasis})
        if history.y.ndim > 1:
            raise ValueError(
                f"GaussianProcess models one result per run, not {history.y.shape[1]}. Combine "
                "them into one, or pass an estimator that takes several."
            )
        if history.space is None:
            return model.fit(self._measured_table, history.y)
        model.space, unit = history.space, history.space.to_unit(history.rows[history.done])
        # Resuming from a fit to a set number of first results, rather than from whichever came
        # last, makes the model depend on the history alone: a reloaded campaign gets the same one.
        size = _checkpoint(len(unit))
        if not size:
            return model.fit_encoded(history.space, unit, history.y)
        if self.last is None or not np.array_equal(self.last.unit, unit[:size]):
            self.last = model.fit_encoded(history.space, unit[:size], history.y[:size]).latent_
        return model.fit_encoded(history.space, unit, history.y, self.last)


def _checkpoint(n: int) -> int:
    """How many first results a fit to ``n`` resumes from; none while a fresh fit is as quick."""
    size, following = 0, _FIRST_CHECKPOINT
    while following <= n:
        size, following = following, following + following // 4
    return size


def needs_few_results(template: Any) -> bool:
    """Whether an estimator is sound on two results, as neighbours or a search are not."""
    bayesian = GaussianProcess | GaussianProcessRegressor | BayesianModel
    return template is None or isinstance(_last_step(template), bayesian)


def _last_step(estimator: Any) -> Any:
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator


def _level_encoder(history: History) -> ColumnTransformer | None:
    """A step that turns the factors with unordered levels into indicators, if there are any."""
    if (space := history.space) is not None:
        names = [name for name, kind in zip(space.names, space.categorical, strict=True) if kind]
    elif isinstance(history.rows, pd.DataFrame):
        names = list(history.rows.select_dtypes(exclude=["number", "bool"]))
    else:
        names = []
    if not names:
        return None
    # As text, any levels can be sorted and compared, None and mixed types included.
    as_text = FunctionTransformer(_as_text)
    indicators = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encode = Pipeline([("text", as_text), ("indicators", indicators)])
    return ColumnTransformer([("levels", encode, names)], remainder="passthrough")


def _as_text(table: pd.DataFrame) -> Any:
    return table.to_numpy(dtype=object).astype(str)


def _reads_tables(estimator: Any) -> bool:
    """Whether an estimator, or a part of it, deals with columns of levels itself."""
    parts = [estimator, *estimator.get_params(deep=True).values()]
    return any(
        isinstance(part, _TABLE_READERS) or (hasattr(part, "transform") and _takes_levels(part))
        for part in parts
    )


def _takes_levels(transformer: Any) -> bool:
    # A transformer from elsewhere is taken to have been written for the user's table.
    if not type(transformer).__module__.startswith("sklearn."):
        return True
    return bool(get_tags(transformer).input_tags.categorical)
