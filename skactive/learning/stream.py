"""Stream-based active learning: ask or skip, as rows arrive."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from skactive.base.locking import exclusive
from skactive.inputs import Records, as_generator, check_count, draw_seed
from skactive.inputs.rows import as_rows, match_columns, n_rows, take_rows
from skactive.inputs.types import Bools, Floats, Rng, Rows, Seed
from skactive.learning.learner import ActiveLearner
from skactive.models.beliefs import Belief
from skactive.strategies import STRATEGIES, Request
from skactive.strategies.names import make_strategy
from skactive.strategies.uncertainty import plain_uncertainty

# Unspent labels are saved up to the larger figure; at the smaller, spending matches the budget.
_USUAL_SAVINGS, _MOST_SAVINGS = 3.0, 20.0


class StreamSampler(BaseEstimator):
    """Decide for each arriving row whether its label is worth asking for.

    With a ``budget``, a row is asked about if its utility ranks high among the latest rows, so
    the threshold follows the stream as it drifts. At no point has more than that share of the
    rows been asked about. A chunk gives the same decisions as its rows one by one.

    Parameters
    ----------
    learner : ActiveLearner
        It is copied, with its labels if it has any. Its strategy must score each row on its own;
        ``"auto"`` means ``"margin"`` or ``"max_std"`` here.
    budget : float, optional
        The share of rows to label; 0.1 unless a ``threshold`` is given.
    threshold : float, optional
        Ask about every row with at least this utility, as far as a ``budget`` allows.
    window : int, default=200
        Among how many of the latest rows a utility is ranked.
    explore : float, default=0.2
        The share of the budget spent at random, to notice drift where the model feels sure.
    memory : int, optional
        Fit on only this many of the latest labels, to forget an old concept.
    random_state : int, Generator or RandomState, optional
        Equal seeds give equal results.

    Attributes
    ----------
    learner_ : ActiveLearner
    n_seen_, n_asked_ : int

    See Also
    --------
    ActiveLearner : Choose from a pool that is known in advance.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skactive import ActiveLearner, StreamSampler
    >>> X, y = make_blobs(500, centers=[[0, 0], [4, 4]], random_state=0)
    >>> stream = StreamSampler(ActiveLearner(LogisticRegression()), budget=0.1, random_state=0)
    >>> for start in range(0, 500, 50):
    ...     chunk, labels = X[start : start + 50], y[start : start + 50]
    ...     ask = stream.decide(chunk)
    ...     _ = stream.teach(chunk[ask], labels[ask])
    >>> stream.n_asked_ <= 50, stream.learner_.score(X, y) > 0.95
    (True, True)
    """

    learner_: ActiveLearner
    n_seen_: int
    n_asked_: int
    _belief: Belief | None
    _savings: float
    _rng: Rng

    def __init__(
        self,
        learner: ActiveLearner,
        budget: float | None = None,
        threshold: float | None = None,
        *,
        window: int = 200,
        explore: float = 0.2,
        memory: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.learner = learner
        self.budget = budget
        self.threshold = threshold
        self.window = window
        self.explore = explore
        self.memory = memory
        self.random_state = random_state

    def decide(self, X: Rows) -> Bools:
        """Mark the rows of the next chunk whose labels should be asked for.

        Parameters
        ----------
        X : array-like, data frame or list of length n_rows
            Rows in the form that the estimator takes.

        Returns
        -------
        ndarray of bool of shape (n_rows,)
            True where a label is wanted.
        """
        self._start()
        X = as_rows(X)
        utilities = self._utilities(X) if n_rows(X) else None
        ask = np.zeros(n_rows(X), dtype=bool)
        for row, (chance, tie) in enumerate(self._rng.random((len(ask), 2))):
            self._savings = min(self._savings + self._share, _MOST_SAVINGS)
            wanted = utilities is None or self._wants(utilities[row], chance, tie)
            ask[row] = wanted and self._savings >= 1
            self._savings -= ask[row]
        self.n_seen_ += len(ask)
        self.n_asked_ += int(ask.sum())
        return ask

    @exclusive
    def teach(self, X: Rows, y: Any) -> Self:
        """Add labels, whenever they arrive, and refit.

        Parameters
        ----------
        X : array-like, data frame or list of length n_rows
            Rows in the form that the estimator takes.
        y : array-like of length n_rows
            Their labels.

        Returns
        -------
        self
            The sampler.
        """
        self._start()
        learner, new = self.learner_, Records.read(X, y)
        if len(new) and self.memory is not None and hasattr(learner, "pool_"):
            known = Records.of(learner.X_labelled_, learner.y_labelled_).joined(new.done)
            learner.fit(take_rows(known.X, slice(-self.memory, None)), known.y[-self.memory :])
        elif len(new):
            learner.teach(X, y, replicate=True)  # each arrival is a row of its own
        self._belief = None
        return self

    def predict(self, X: Rows) -> Any:
        """Predict with the current model.

        Parameters
        ----------
        X : array-like, data frame or list of length n_rows
            Rows in the form that the estimator takes.

        Returns
        -------
        ndarray of shape (n_rows,)
            Classes or numbers.
        """
        self._start()
        return self.learner_.predict(X)

    def _start(self) -> None:
        if hasattr(self, "learner_"):
            return
        if not isinstance(self.learner, ActiveLearner):
            raise TypeError(f"learner must be an ActiveLearner; got {self.learner!r}.")
        share = self.budget if self.budget is not None else 0.1 if self.threshold is None else 1.0
        if not 0 < share <= 1 or not 0 <= self.explore <= 1:
            raise ValueError(
                f"budget and explore are shares, from 0 to 1; got {share!r} and {self.explore!r}."
            )
        if self.memory is not None:
            check_count(self.memory, "memory", 2)
        task = "classification" if is_classifier(self.learner) else "regression"
        named = self.learner.strategy
        self._strategy = make_strategy(plain_uncertainty(task) if named == "auto" else named, task)
        if not self._strategy.pointwise:
            suited = [n for n, s in STRATEGIES.items() if s.pointwise and not s.needs_direction]
            raise ValueError(
                f"Strategy {named!r} needs a pool. A stream takes a function or one of auto, "
                f"{', '.join(suited)}."
            )
        self._recent = np.full(check_count(self.window, "window"), np.nan)
        self._share, self._savings, self._n_ranked = share, 0.0, 0
        self._rng, self._score_rng = as_generator(self.random_state).spawn(2)
        self._belief = None
        self.n_seen_ = self.n_asked_ = 0
        self.learner_ = copy(self.learner)
        if self.learner.random_state is None:
            self.learner_.random_state = draw_seed(self._score_rng)

    def _utilities(self, X: Rows) -> Floats | None:
        """None until a model can be fitted."""
        if not hasattr(self.learner_, "pool_"):
            if self.learner_.labels_needed([]):
                return None
            self.learner_.fit(X, [None] * n_rows(X))  # the model is frozen
        # Kept, since a bootstrap committee is dear to fit for each row.
        self._belief = self._belief or self.learner_.belief_
        if self._belief.estimator is None:
            return None
        rows = match_columns(X, self.learner_.pool_)
        return self._strategy.scores(self._belief, rows, Request(1, self._score_rng))

    def _wants(self, utility: float, chance: float, tie: float) -> bool:
        if self.threshold is not None:
            return utility >= self.threshold
        self._recent[self._n_ranked % len(self._recent)] = utility
        self._n_ranked += 1
        ahead = np.count_nonzero(self._recent > utility)
        level = np.count_nonzero(self._recent == utility)
        rank = (ahead + tie * level) / min(self._n_ranked, len(self._recent))
        rate = self._share * self._savings / _USUAL_SAVINGS
        return bool(rank < rate * (1 - self.explore) or chance < rate * self.explore)
