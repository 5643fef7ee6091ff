"""Information gain: measure where the result says most about the model's parameters."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from skactive.inputs import Floats, Ints, Rows, map_chunks, n_rows, row_keys, take_rows
from skactive.models.bayesian import ParametricModel
from skactive.models.bayesian.parametric import current_posterior, read_factors
from skactive.models.beliefs import RegressionBelief
from skactive.models.inference.particles import ParticlePosterior
from skactive.models.inference.simulator import FactorValues
from skactive.models.information.estimate import (
    expected_information_gain,
    target_mask,
    target_names,
)
from skactive.models.information.gaussian import nuisance_responder, row_gains
from skactive.models.information.lookahead import Lookahead
from skactive.models.posterior import Posterior
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.batch import Batch, ConditionedBatch, fill_batch, per_cost

_LEADERS, _PROBES, _NEIGHBOURS = 24, 48, 24
_LARGEST_EXCHANGED_BATCH = 12
_EXACT_SWEEPS = 5


class InformationGain(Strategy):
    """Prefer rows whose result is expected to say most about the parameters (Lindley, 1956).

    A batch is chosen jointly: each row by what it adds to the pending rows and to the others.

    Parameters
    ----------
    targets : str or list of str, optional
        The parameters that matter; the rest are nuisance.

    Examples
    --------
    >>> import numpy as np
    >>> from skactive import BayesianDesigner, BayesianLinearModel, InformationGain
    >>> line = BayesianLinearModel(prior_cov=np.eye(2), noise=0.5)
    >>> designer = BayesianDesigner(line, goal="estimate", strategy=InformationGain(targets="x1"))
    >>> X = np.column_stack([np.ones(5), np.linspace(-1, 1, 5)])
    >>> np.sort(X[designer.query(X, n=4), 1])
    array([-1., -1.,  1.,  1.])
    """

    tasks = ("regression",)

    def __init__(self, targets: str | Sequence[str] | None = None) -> None:
        self.targets = targets

    def scores(self, belief: RegressionBelief, candidates: Rows, request: Request) -> Scores:
        if isinstance(belief.model, ParametricModel):
            features = belief.features(candidates)
            gain = expected_information_gain(
                belief.model, features, False, self.targets, request.rng
            )
            return np.asarray(gain.value)
        return map_chunks(
            lambda rows: self._exact_batch(belief, rows, None).gains(),
            candidates,
            belief.chunk_size,
        )

    def start_batch(
        self, belief: RegressionBelief, candidates: Rows, scores: Scores, request: Request
    ) -> Batch:
        if isinstance(belief.model, ParametricModel):
            return self._imagined_batch(
                current_posterior(belief.model), belief, candidates, request, []
            )
        return self._exact_batch(belief, candidates, request.pending)

    def select(self, belief: Any, candidates: Rows, request: Request) -> Ints:
        if not request.diverse:
            return super().select(belief, candidates, request)
        if not isinstance(belief.model, ParametricModel):
            picks, size = super().select(belief, candidates, request), n_rows(candidates)
            if size > self.shortlist_size(size, request.n):
                return picks

            def given(others: list[int]) -> Batch:
                return self._exact_batch(belief, candidates, _planned(candidates, others, request))

            return _exchange(picks, given, candidates, request, _EXACT_SWEEPS)

        def choose(knowledge: ParticlePosterior) -> Ints:
            given = partial(self._imagined_batch, knowledge, belief, candidates, request)
            keys = None if request.replicates else row_keys(candidates)
            picks = fill_batch(given([]), request.n, keys, request.cost)
            return _exchange(picks, given, candidates, request, sweeps=1)

        current = current_posterior(belief.model)
        runs = read_factors(belief.model, belief.features(candidates), current)
        if request.pending is not None:
            runs = runs.joined(
                read_factors(belief.model, belief.features(request.pending), current)
            )
        return current.where_defined(runs, choose, request.rng)

    def _exact_batch(self, belief: RegressionBelief, rows: Rows, pending: Rows | None) -> Batch:
        def batch(respond: Callable[[Rows], Posterior]) -> Batch:
            posterior = respond(rows) if pending is None else respond(rows).given(respond(pending))
            return ConditionedBatch(posterior, row_gains)

        if (targets := target_names(self.targets)) is None:
            return batch(belief.posterior)
        left = nuisance_responder(belief.model, targets)
        return _Difference(batch(belief.posterior), batch(lambda X: left(belief.features(X))))

    def _imagined_batch(
        self,
        knowledge: ParticlePosterior,
        belief: RegressionBelief,
        candidates: Rows,
        request: Request,
        picked: list[int],
    ) -> Batch:
        def read(rows: Rows) -> FactorValues:
            runs: FactorValues = read_factors(belief.model, belief.features(rows), knowledge)
            return runs

        lookahead = Lookahead(knowledge, target_mask(knowledge, self.targets), request.rng)
        if (planned := _planned(candidates, picked, request)) is not None:
            lookahead.plan(read(planned))
        keys = None if request.replicates else row_keys(candidates)
        return _ImaginedBatch(lookahead, read(candidates), request.cost, keys, picked)


class _Difference(Batch):
    """The gain about all parameters, less what would be left of it were the targets known."""

    def __init__(self, whole: Batch, nuisance: Batch) -> None:
        self.whole, self.nuisance = whole, nuisance

    def gains(self) -> Floats:
        return np.maximum(self.whole.gains() - self.nuisance.gains(), 0.0)

    def add(self, position: int) -> None:
        self.whole.add(position)
        self.nuisance.add(position)


class _ImaginedBatch(Batch):
    """Scores the candidates that might win with care, and leaves the others at zero.

    Those are the leaders by a rough score, probes from all down its ranking in case it misleads,
    and then the candidates most like the best so far.
    """

    def __init__(
        self,
        lookahead: Lookahead,
        runs: FactorValues,
        cost: Floats | None,
        keys: Ints | None,
        picked: list[int],
    ) -> None:
        self.lookahead, self.runs, self.cost = lookahead, runs, cost
        self.keys, self.picked = keys, list(picked)

    def gains(self) -> Floats:
        lookahead, runs, gains = self.lookahead, self.runs, np.zeros(len(self.runs))
        if len(runs) <= _LEADERS + _PROBES + _NEIGHBOURS:
            return lookahead.gains(runs)
        ranking = np.argsort(-per_cost(lookahead.rough_gains(runs), self.cost), kind="stable")
        if self.keys is not None:
            is_taken = np.isin(self.keys[ranking], self.keys[self.picked])
            ranking = ranking if is_taken.all() else ranking[~is_taken]
        probes = (np.linspace(0, 1, _PROBES) ** 2 * (len(ranking) - 1)).astype(int)
        scored = np.union1d(ranking[:_LEADERS], ranking[probes])
        gains[scored] = lookahead.gains(runs.take(scored))
        profiles = lookahead.profiles(runs)
        offsets = profiles[ranking] - profiles[per_cost(gains, self.cost).argmax()]
        closest = ranking[np.argsort(np.einsum("ij,ij->i", offsets, offsets))[:_NEIGHBOURS]]
        gains[closest] = lookahead.gains(runs.take(closest))
        return gains

    def add(self, position: int) -> None:
        self.picked.append(position)
        self.lookahead.plan(self.runs.take([position]))


def _planned(candidates: Rows, picked: list[int], request: Request) -> Rows | None:
    return (request.with_pending(take_rows(candidates, picked)) if picked else request).pending


def _exchange(
    picks: Ints,
    given: Callable[[list[int]], Batch],
    candidates: Rows,
    request: Request,
    sweeps: int,
) -> Ints:
    """Choose each row again given all the others, since the first were chosen blind to them.

    With costs, a swap would change what the batch costs, so the greedy choice stands.
    """
    if request.cost is not None or not 1 < len(picks) <= _LARGEST_EXCHANGED_BATCH:
        return picks
    keys, chosen = row_keys(candidates), picks.tolist()
    for _ in range(sweeps):
        before = list(chosen)
        for slot, current in enumerate(before):
            others = chosen[:slot] + chosen[slot + 1 :]
            gains = given(others).gains()
            if not request.replicates:
                gains = np.where(np.isin(keys, keys[others]), -np.inf, gains)
            if gains.max() > gains[current] * (1 + 1e-9):
                chosen[slot] = int(gains.argmax())
        if chosen == before:
            break
    return np.array(chosen, dtype=np.intp)
