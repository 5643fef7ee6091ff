"""The runs that estimate a model best, fixed in advance."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe

from skactive.design.classical.efficiency import efficiency_bound
from skactive.design.classical.problem import DesignProblem
from skactive.design.classical.region import Region, farthest_first
from skactive.design.classical.result import Design
from skactive.design.classical.search import find_design
from skactive.design.classical.terms import factors_of, make_terms
from skactive.inputs import as_frame, as_generator, check_choice, check_count, progress_bar
from skactive.inputs.types import Floats, Ints, Rng, Seed
from skactive.models.bayesian import ParametricModel
from skactive.spaces.domain import one_hot

_MOST_TERMS, _MOST_RUNS = 500, 5000


def optimal_design(
    space: Any,
    model: Any = "quadratic",
    n_runs: int = 15,
    criterion: str = "D",
    random_state: Seed = None,
    *,
    existing: Any = None,
    blocks: int | Sequence[int] | None = None,
    n_check: int = 0,
    prior_cov: Any = None,
    noise: float = 1.0,
    n_starts: int | None = None,
    randomize: bool = True,
    progress: bool = True,
) -> Design:
    """Choose the runs that estimate a model most precisely.

    Parameters
    ----------
    space : Space, dict or DataFrame
        The factors, or a table of candidate runs.
    model : {"linear", "interactions", "quadratic"}, transformer or ParametricModel
        A scikit-learn transformer turns a table of runs into the model's columns. For a
        :class:`ParametricModel` the criterion is averaged over its prior, or its posterior.
    n_runs : int, default=15
        The number of new runs, those for checking included.
    criterion : {"D", "A", "I"}, default="D"
        Minimise the joint uncertainty of the coefficients, their mean variance, or the mean
        variance of predictions over the space.
    random_state : int or Generator, optional
        Equal seeds give equal results.
    existing : table, optional
        Runs that have been made; the new ones complement them.
    blocks : int or list of int, optional
        The number of blocks, such as days or batches, or their sizes. Each gets an effect of its
        own. So do the existing runs, or each of their blocks if they have a column ``block``.
    n_check : int, default=0
        Runs to place far from all others, where a wrong model would show.
    prior_cov : float, array or dict, optional
        Prior variances of the coefficients, or their covariance, for a Bayesian design. A dict
        names some of the terms, and leaves the rest without a prior.
    noise : float, default=1.0
        The standard deviation of a result. A :class:`ParametricModel` states its own.
    n_starts : int, optional
        Random starts of the search; by default, as many as the size of the problem allows.
    randomize : bool, default=True
        Whether to shuffle the runs within each block, so that drift cannot pose as an effect.
    progress : bool, default=True
        Whether to count the exchanges tried, once a search has taken two seconds.

    Returns
    -------
    Design
        The runs, with their efficiency.

    See Also
    --------
    factorial_design : Every combination of the levels.
    BayesianDesigner : Choose runs as results come in.

    References
    ----------
    Atkinson, A., Donev, A. and Tobias, R. (2007). Optimum Experimental Designs, with SAS. Oxford
    University Press.

    Examples
    --------
    >>> from skactive import optimal_design
    >>> optimal_design({"x": (-1, 1)}, "quadratic", n_runs=6, randomize=False)
    Design of 6 runs, D-efficiency at least 100.0%
         x
    0 -1.0
    1 -1.0
    2  0.0
    3  0.0
    4  1.0
    5  1.0
    """
    n_runs, n_check = check_count(n_runs, "n_runs"), check_count(n_check, "n_check", minimum=0)
    n_starts = None if n_starts is None else check_count(n_starts, "n_starts")
    if n_runs > _MOST_RUNS:
        raise ValueError(f"An optimal design can have at most {_MOST_RUNS:,} runs; got {n_runs:,}.")
    if n_check >= n_runs:
        raise ValueError(f"n_check={n_check} leaves none of the {n_runs} runs for the model.")
    if isinstance(model, ParametricModel) and noise != 1.0:
        raise ValueError("A ParametricModel states its own noise; leave noise= out.")
    region = Region(space, as_generator(random_state), factors_of(model))
    labels = _block_labels(blocks, n_runs, n_check, region)
    done = np.empty((0, len(region.space))) if existing is None else region.space.read(existing)
    earlier, first_block = _existing_blocks(existing, len(done))
    earlier = np.zeros_like(earlier) if blocks is None else earlier + labels.max() + 1
    all_labels = np.concatenate([labels[: n_runs - n_check], earlier])
    problem, pool, is_whole = pose(region, model, criterion, all_labels, done, prior_cov, noise)
    _check_size(problem, pool, n_check, region.rng)
    with progress_bar(progress, None, "Exchanges", delay=2) as bar:
        points = find_design(problem, region, pool, is_whole, n_starts, bar.update)
    if problem.missing_rank(problem.rows(points, problem.blocks)):
        raise ValueError(f"Found no {len(points)} runs that estimate every term; allow more runs.")
    checks = _check_points(region, np.vstack([done, points]), n_check)
    design = assemble(problem, region, pool, np.vstack([points, checks]), labels, randomize)
    if blocks is not None:
        design.runs["block"] = first_block + np.sort(labels)
    return design


def pose(
    region: Region,
    model: Any,
    criterion: str,
    labels: Ints,
    existing: Floats,
    prior_cov: Any = None,
    noise: float = 1.0,
) -> tuple[DesignProblem, Floats, bool]:
    """State the problem; also return a pool of points, and whether it is a whole grid.

    ``labels`` are the blocks of the new runs, then those of the existing ones.
    """
    check_choice(criterion, "criterion", ("D", "A", "I"))
    if not 0 < noise < np.inf:
        raise ValueError(f"noise must be a positive standard deviation; got {noise!r}.")
    terms = make_terms(model, region.space, lambda: region.pool(None, 0)[0], region.rng)
    if len(terms.names) > _MOST_TERMS:
        raise ValueError(
            f"The model has {len(terms.names):,} terms, but a design takes at most {_MOST_TERMS}. "
            "Screen the factors with a linear model first."
        )
    pool, is_whole = region.pool(terms.n_levels, len(terms.names))
    problem = DesignProblem(terms, region, pool, criterion, existing, labels, prior_cov, noise)
    return problem, pool, is_whole


def assemble(
    problem: DesignProblem,
    region: Region,
    pool: Floats,
    points: Floats,
    labels: Ints,
    randomize: bool,
) -> Design:
    """Rate and order a design; points beyond those of the problem are for checking."""
    count = len(problem.blocks)
    rows = problem.rows(points[:count], problem.blocks)
    value, errors = problem.describe(problem.information(rows))
    if problem.missing_rank(rows):
        efficiency, value, errors = 0.0, -np.inf, errors * np.nan
    else:
        efficiency = efficiency_bound(problem, region, pool, points[:count])
    within = [region.rng.permutation(len(points))] if randomize else list(points.T[::-1])
    order = np.lexsort([*within, labels])
    runs = region.table(points[order])
    return Design(runs, order >= count, efficiency, problem.criterion, value, errors)


def _block_labels(blocks: Any, n_runs: int, n_check: int, region: Region) -> Ints:
    """The block of each run, interleaved so that the last runs come from all blocks."""
    if blocks is None:
        return np.zeros(n_runs, dtype=np.intp)
    if "block" in region.space.names:
        raise ValueError("With blocks, the column 'block' is taken; rename that factor.")
    if np.ndim(blocks):
        sizes = [check_count(size, "Each block size") for size in blocks]
    else:
        count = min(check_count(blocks, "blocks"), n_runs + 1)
        sizes = [len(part) for part in np.array_split(np.arange(n_runs), count)]
    progress = np.concatenate([np.arange(size) / max(size, 1) for size in sizes])
    if sum(sizes) != n_runs or min(sizes) == 0 or len(sizes) > n_runs - n_check:
        raise ValueError(f"{n_runs} runs, {n_check} for checking, cannot form blocks={blocks!r}.")
    return np.repeat(np.arange(len(sizes)), sizes)[np.argsort(progress, kind="stable")]


def _existing_blocks(existing: Any, count: int) -> tuple[Ints, int]:
    """The block of each existing run, and the first number that is free for a new block."""
    is_named = is_into_dataframe(existing) or isinstance(existing, Mapping)
    if not is_named or "block" not in (table := as_frame(existing)):
        return np.zeros(count, dtype=np.intp), 1
    labels, names = pd.factorize(table["block"], use_na_sentinel=False)
    numbers = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce").dropna()
    return labels, int(max(numbers, default=len(names))) + 1


def _check_size(problem: DesignProblem, pool: Floats, n_check: int, rng: Rng) -> None:
    """Refuse fewer runs than the terms need, and say how many that is."""
    some = rng.permutation(pool)[: problem.known.shape[-1]]
    rows = problem.rows(some, np.resize(problem.blocks, len(some)))
    least = problem.missing_rank(rows[:, :0])
    if rows.shape[2] > 1:
        enough = (n for n in range(least) if not problem.missing_rank(rows[:, :n]))
        least = next(enough, least)
    if len(problem.blocks) < least:
        parts = [f"{problem.size} terms", f"{len(problem.contrasts)} blocks", f"{n_check} checks"]
        needs = np.array(parts)[[True, len(problem.contrasts) > 1, n_check > 0]]
        raise ValueError(
            f"A design for {' and '.join(needs)} needs at least {least + n_check} runs; "
            f"got n_runs={len(problem.blocks) + n_check}."
        )


def _check_points(region: Region, taken: Floats, count: int) -> Floats:
    if not count:
        return taken[:0]
    space, options = region.space, region.reference
    places, used = (one_hot(space, space.to_unit(points)) for points in (options, taken))
    return options[farthest_first(places, used, count)]
