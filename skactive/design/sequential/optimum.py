"""The settings that the model expects most of."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from skactive.design.classical.region import distinct, farthest_first
from skactive.design.sequential.campaign import Campaign
from skactive.design.sequential.forecasts import latent_belief
from skactive.inputs import Floats, Ints, Rows, map_chunks, take_rows
from skactive.inputs.objective import is_undominated
from skactive.spaces import Space
from skactive.spaces.domain import snap, without_traces
from skactive.spaces.fixing import fixing
from skactive.spaces.maximize import maximize, neighbours
from skactive.spaces.nearness import allowed
from skactive.spaces.sampling import sample_unit
from skactive.strategies import Request
from skactive.strategies.incumbents import Incumbents

_MOST_SETTINGS = 20
_FIRST_RUNS, _N_GENERATIONS, _N_CHILDREN, _MOST_PARENTS = 2048, 15, 768, 256
_UNSAFE = 1e6


def predicted_best(
    campaign: Campaign, candidates: Rows | None, level: float, fixed: Mapping[int, float]
) -> Rows:
    """The best row or, for several objectives, rows along the front; of candidates or the space.

    Rows must meet the limits with probability ``level`` or, if none does, be the likeliest to.
    """
    judge, history = _Judge(campaign, level), campaign.history
    if candidates is not None or history.space is None:
        rows = history.done.X if candidates is None else candidates
        if history.space is not None:
            rows = rows[allowed(fixing(history.space, fixed), rows)]
        unit = None if campaign.failures is None else campaign.failures.encode(rows)
        marks = judge(campaign.encode(judge.belief, rows), unit)
        return take_rows(rows, judge.best(marks, _MOST_SETTINGS))
    space, rng = fixing(history.space, fixed), np.random.default_rng(campaign.seed)
    leaders = space.to_unit(history.rows[history.leaders(campaign.objective)])

    def rate(unit: Floats) -> Floats:
        return judge(campaign.encode_unit(judge.belief, unit, space), unit)

    if campaign.objective.is_plain:
        scale = 100 / (history.done.y.std() or 1.0)  # for a finer tolerance
        weights, smooth = np.array([-1.0, scale]), judge.belief.is_smooth
        best = maximize(lambda unit: rate(unit) @ weights, space, rng, leaders, smooth)[:1]
        return space.from_unit(best)
    # An evolution strategy, since slopes do not lead along a front or the edge of a limit.
    leaders = snap(space, leaders)
    unit = np.vstack(
        [leaders[space.is_feasible(leaders)], sample_unit(space, _FIRST_RUNS, "sobol", rng)]
    )
    marks = rate(unit := _tidy(space, unit))
    for _ in range(_N_GENERATIONS):
        kept = judge.best(marks, _MOST_PARENTS)
        children = _tidy(space, neighbours(space, unit[kept], _N_CHILDREN, rng))
        unit, marks = np.vstack([unit[kept], children]), np.vstack([marks[kept], rate(children)])
    return space.from_unit(unit[judge.best(marks, _MOST_SETTINGS)])


def _tidy(space: Space, unit: Floats) -> Floats:
    return distinct(without_traces(space, unit))


class _Judge:
    """Gives each row its shortfall from being safe and within the limits, then its merits."""

    def __init__(self, campaign: Campaign, level: float) -> None:
        self.belief, self.objective = latent_belief(campaign), campaign.objective
        self.failures, self.level = campaign.failures, level if self.objective.optimised else 1.0
        request = Request(1, np.random.default_rng(0), objective=self.objective)
        self.incumbents = Incumbents.of(self.belief, request)

    def __call__(self, seen: Rows, unit: Floats | None) -> Floats:
        marks = map_chunks(self._marks, seen, self.belief.chunk_size)
        if self.failures is not None and unit is not None:
            marks[:, 0] += _UNSAFE * ~self.failures.is_safe(unit)
        return marks

    def best(self, marks: Floats, most: int) -> Ints:
        """The position of the best row, or of up to ``most`` spread along the front."""
        rows = np.flatnonzero(marks[:, 0] == marks[:, 0].min())
        rows = rows[is_undominated(marks[rows, 1:])]
        rows = rows[np.unique(marks[rows], axis=0, return_index=True)[1][::-1]]
        if len(rows) <= most:
            return rows
        points = marks[rows, 1:] / np.maximum(np.ptp(marks[rows, 1:], axis=0), 1e-300)
        return rows[np.sort(farthest_first(points, points[:0], most))]

    def _marks(self, seen: Rows) -> Floats:
        posteriors = [replace(each, noise=0.0) for each in self.belief.posteriors(seen)]
        pairs = zip(self.belief.outputs, posteriors, strict=True)
        predicted = np.column_stack([output.unwarp(p.mean, p.std) for output, p in pairs])
        if not self.objective.is_plain:  # what is impossible must not put a row on the front
            predicted = self.objective.possible(predicted)
        shortfall = np.maximum(np.log(self.level) - self.incumbents.log_chance(posteriors), 0.0)
        return np.column_stack([np.log1p(shortfall), self.objective.merits(predicted)])
