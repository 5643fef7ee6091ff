"""What a design cannot tell from the terms of the next larger model, and runs that would."""

from collections.abc import Iterator
from itertools import combinations_with_replacement, islice

import numpy as np
import pandas as pd

from skactive.design.classical.problem import DesignProblem
from skactive.design.classical.region import Region, distinct, farthest_first
from skactive.design.classical.terms import Polynomial, Terms
from skactive.inputs import Floats
from skactive.models.posterior import from_loadings
from skactive.spaces.domain import one_hot
from skactive.strategies.batch import ConditionedBatch, fill_batch

_MOST_TERMS = 5000
_DIFFUSE = 100.0  # the prior spread of the model's own coefficients, where the others' is one


def larger_terms(terms: Terms, points: Floats, squares: bool = False) -> pd.DataFrame:
    """The columns that the next larger model adds; none unless the model has a name.

    After main effects come products of two; after those, squares and products of three; after a
    quadratic, all terms of the third degree. ``squares`` adds them to a linear model's too.
    """
    if not isinstance(terms, Polynomial):
        return pd.DataFrame(index=range(len(points)))
    effects, products = terms.effects(points), list(islice(_products(terms, squares), _MOST_TERMS))
    columns = np.reshape([effects[list(each)].prod(axis=0) for each in products], (-1, len(points)))
    return pd.DataFrame(columns.T, columns=list(map(terms.name_of, products)))


def _products(terms: Polynomial, squares: bool) -> Iterator[tuple[int, ...]]:
    own, columns = set(terms.products), range(1, len(terms.owners))
    for degree in (2,) if terms.kind == "linear" else (2, 3):
        has_powers = terms.kind == "quadratic" or (
            degree == 2 and (squares or terms.kind != "linear")
        )
        for product in combinations_with_replacement(columns, degree):
            if product not in own and terms.allows(product, has_powers):
                yield product


def aliasing(problem: DesignProblem, points: Floats) -> tuple[float, float]:
    """The bias that larger terms can give the estimates, then how alike those terms are."""
    points = np.vstack([points, problem.existing])
    X, Z = (
        problem.terms.rows(points)[0, :, 0][:, problem.kept],
        larger_terms(problem.terms, points).to_numpy(),
    )
    bias, likeness = np.sum(np.linalg.lstsq(X, Z)[0] ** 2), np.sum((Z @ Z.T / len(Z)) ** 2)
    return round(float(bias), 6), round(float(likeness), 6)


def folded(region: Region, points: Floats) -> Floats | None:
    """The mirror images of runs, which free main effects of all products of two, if they exist."""
    space = region.space
    unit = space.to_unit(points)
    unit = np.where(space.categorical & (space.n_levels > 2), unit, 1 - unit)
    return space.from_unit(unit) if region.holds(space.from_unit(unit)) else None


def check_points(
    problem: DesignProblem, region: Region, taken: Floats, count: int, replicates: bool
) -> Floats:
    """The runs that say most about the larger terms, or else those farthest from all others."""
    space, terms = region.space, problem.terms
    options = region.reference
    if isinstance(terms, Polynomial) and region.everything is None:
        options = distinct(
            np.vstack([region.centres(1), region.pool(2 * terms.n_levels - 1, 0)[0]])
        )
    options = options if replicates else region.unused(taken)
    both = np.vstack([options, taken])
    if (larger := larger_terms(terms, both, squares=True)).empty:
        places = one_hot(space, space.to_unit(both))
        return options[farthest_first(places[: len(options)], places[len(options) :], count)]
    # Bayesian D-optimality with potential terms (DuMouchel and Jones, 1994)
    ranges = np.maximum(np.ptp(larger.to_numpy(), axis=0), 1e-12)
    loadings = np.hstack([_DIFFUSE * terms.rows(both)[0, :, 0], 2 * larger / ranges])
    prior = from_loadings(np.zeros(len(both)), loadings, 0.1)
    posterior = prior.take(slice(len(options))).given(prior.take(slice(len(options), None)))
    batch = ConditionedBatch(posterior, lambda each: each.variance)
    return options[
        fill_batch(
            batch, count, None if replicates else np.arange(len(options), dtype=np.uint64), None
        )
    ]
