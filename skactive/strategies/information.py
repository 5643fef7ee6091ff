"""Information gain: measure where the result says most about the model's parameters."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from skactive.inputs import Floats, Ints, Rows, map_chunks, n_rows, row_keys, take_rows
from skactive.models.beliefs import FactorValues, Lookahead, RegressionBelief, target_names
from skactive.models.beliefs.parametric import ParametricBelief, given_targets
from skactive.models.posterior import Posterior
from skactive.strategies.base import Request, Scores, Strategy, with_pending
from skactive.strategies.batch import Batch, ConditionedBatch, fill_batch, per_cost

_LEADERS, _PROBES, _NEIGHBOURS = 24, 48, 24
_LARGEST_EXCHANGED_BATCH = 12
_EXACT_SWEEPS = 5


class InformationGain(Strategy[RegressionBelief], name="information_gain"):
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

    def scores(self, belief: RegressionBelief, X: Rows, request: Request) -> Scores:
        if isinstance(belief, ParametricBelief):
            return belief.information(X, self.targets, request.rng)
        start, alone = self.start_batch, Request(1, request.rng)
        gains = partial(start, belief, scores=np.empty(0), request=alone)
        return map_chunks(lambda rows: gains(rows).gains(), X, belief.chunk_size)

    def start_batch(
        self, belief: RegressionBelief, X: Rows, scores: Scores, request: Request
    ) -> Batch:
        def batch(respond: Callable[[Rows], Posterior]) -> Batch:
            posterior = respond(X)
            if request.pending is not None:
                posterior = posterior.given(respond(request.pending))
            return ConditionedBatch(posterior, lambda p: p.information)

        if (targets := target_names(self.targets)) is None:
            return batch(belief.posterior)
        return _Difference(batch(belief.posterior), batch(given_targets(belief, targets)))

    def select(self, belief: RegressionBelief, X: Rows, request: Request) -> Ints:
        keys = None if request.replicates else row_keys(X)

        def imagine(start: Callable[[list[int]], Lookahead], runs: FactorValues) -> Ints:
            def given(picked: list[int]) -> Batch:
                return _ImaginedBatch(start(picked), runs, request.cost, keys, picked)

            picks = fill_batch(given([]), request.n, keys, request.cost)
            return _exchange(picks, given, keys, request, sweeps=1)

        def exactly(picked: list[int]) -> Batch:
            planned = with_pending(request, take_rows(X, picked))
            return self.start_batch(belief, X, np.empty(0), planned)

        if request.diverse and isinstance(belief, ParametricBelief):
            return belief.looking_ahead(X, request.pending, self.targets, request.rng, imagine)
        picks, size = super().select(belief, X, request), n_rows(X)
        if not request.diverse or size > self.shortlist_size(size, request.n):
            return picks
        return _exchange(picks, exactly, keys, request, _EXACT_SWEEPS)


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


def _exchange(
    picks: Ints,
    given: Callable[[list[int]], Batch],
    keys: Ints | None,
    request: Request,
    sweeps: int,
) -> Ints:
    """Choose each row again given all the others, since the first were chosen blind to them.

    With costs, a swap would change what the batch costs, so the greedy choice stands.
    """
    if request.cost is not None or not 1 < len(picks) <= _LARGEST_EXCHANGED_BATCH:
        return picks
    chosen = picks.tolist()
    for _ in range(sweeps):
        before = list(chosen)
        for slot, current in enumerate(before):
            others = chosen[:slot] + chosen[slot + 1 :]
            gains = given(others).gains()
            if keys is not None:
                gains = np.where(np.isin(keys, keys[others]), -np.inf, gains)
            if gains.max() > gains[current] * (1 + 1e-9):
                chosen[slot] = int(gains.argmax())
        if chosen == before:
            break
    return np.array(chosen, dtype=np.intp)
