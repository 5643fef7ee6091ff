"""The runs that estimate a model best, fixed in advance."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe

from skactive.design.classical.aliasing import check_points, folded
from skactive.design.classical.efficiency import efficiency_bound
from skactive.design.classical.problem import DesignProblem
from skactive.design.classical.region import Region
from skactive.design.classical.result import BLOCK, WHOLE_PLOT, Design, Plan
from skactive.design.classical.search import best_design, find_design
from skactive.design.classical.split_plot import find_split_plot, whole_plots
from skactive.design.classical.terms import Polynomial, factors_of, make_terms
from skactive.inputs import as_frame, as_generator, check_choice, check_count, progress_bar
from skactive.inputs.types import Floats, Ints, Rng, Seed
from skactive.models.bayesian import ParametricModel
from skactive.spaces.fixing import fixing, positions_of

_MOST_TERMS, _MOST_RUNS, _MOST_FOLDED = 500, 5000, 128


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
    n_center: int = 0,
    replicates: bool = True,
    hard_to_change: Sequence[str] = (),
    n_whole_plots: int | None = None,
    variance_ratio: float = 1.0,
    prior_cov: Any = None,
    noise: float = 1.0,
    n_starts: int | None = None,
    randomize: bool = True,
    progress: bool = True,
) -> Design:
    """Choose the runs that estimate a model most precisely.

    Of equally efficient designs, it returns the one least aliased with the next larger model.

    Parameters
    ----------
    space : Space, dict or DataFrame
        The factors, or a table of candidate runs.
    model : {"linear", "interactions", "quadratic"}, transformer or ParametricModel
        A scikit-learn transformer turns a table of runs into the model's columns. For a
        :class:`ParametricModel` the criterion is averaged over its prior, or its posterior.
    n_runs : int, default=15
        The number of new runs, those for checking and at the centre included.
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
        Runs to place where the next larger model differs most, so that a wrong model would show.
        For a model without a name they lie far from all others.
    n_center : int, default=0
        Runs at the centre of the numeric factors, which show curvature and the pure error.
    replicates : bool, default=True
        False uses each candidate at most once, and none that is among the ``existing`` runs.
    hard_to_change : list of str, default=()
        Factors that keep one setting throughout a whole plot, for a split-plot design.
    n_whole_plots : int, optional
        How often those are set; by default once in four runs, or as often as their tests need.
    variance_ratio : float, default=1.0
        The variance between whole plots over that between the runs of one.
    prior_cov : float, array or dict, optional
        Prior variances of the coefficients, or their covariance, for a Bayesian design. A dict
        names some of the terms, and leaves the rest without a prior.
    noise : float, default=1.0
        The standard deviation of a result, within its whole plot. A :class:`ParametricModel` states
        its own.
    n_starts : int, optional
        Random starts of the search; by default, as many as the size of the problem allows.
    randomize : bool, default=True
        Whether to shuffle the runs within each block or whole plot, so that drift cannot pose as an
        effect.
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
    n_center = check_count(n_center, "n_center", minimum=0)
    n_starts = None if n_starts is None else check_count(n_starts, "n_starts")
    if n_runs > _MOST_RUNS:
        raise ValueError(f"An optimal design can have at most {_MOST_RUNS:,} runs; got {n_runs:,}.")
    if (n_free := n_runs - n_check - n_center) <= 0:
        given = f"n_check={n_check}" + f" with n_center={n_center}" * bool(n_center)
        raise ValueError(f"{given} leaves none of the {n_runs} runs for the model.")
    if isinstance(model, ParametricModel) and noise != 1.0:
        raise ValueError("A ParametricModel states its own noise; leave noise= out.")
    region = Region(space, as_generator(random_state), factors_of(model))
    labels = _block_labels(blocks, n_runs, n_check + n_center, region)
    done = np.empty((0, len(region.space))) if existing is None else region.space.read(existing)
    earlier, first_block = _existing_blocks(existing, len(done))
    earlier = np.zeros_like(earlier) if blocks is None else earlier + labels.max() + 1
    # Centre runs count as made, so that the others complement them.
    centres = region.centres(n_center) if n_center else done[:0]
    known, known_labels = np.vstack([centres, done]), np.r_[labels[: n_runs - n_check], earlier]
    problem, pool, is_whole = pose(region, model, criterion, known_labels, known, prior_cov, noise)
    _check_size(problem, pool, n_runs - n_free, region.rng)
    if not replicates:
        pool, is_whole = _unused(region, done, centres, n_runs - n_center), True

    with progress_bar(progress, None, "Exchanges", delay=2) as bar:
        if hard := positions_of(region.space, hard_to_change or (), "hard_to_change"):
            if (
                blocks is not None
                or len(known)
                or n_check
                or not replicates
                or isinstance(model, ParametricModel)
            ):
                raise ValueError(
                    "hard_to_change does not go with blocks, existing, n_check, n_center, "
                    "replicates=False or a ParametricModel."
                )
            problem.plots, problem.ratio = whole_plots(
                problem, region, pool, hard, n_whole_plots, variance_ratio
            )
            points = best_design(
                problem, find_split_plot(problem, region, pool, hard, n_starts, bar.update)
            )
        elif n_whole_plots is not None:
            raise ValueError("n_whole_plots needs the factors that are hard_to_change.")
        else:
            points = find_design(problem, region, pool, is_whole, n_starts, bar.update, replicates)
            rivals = _less_aliased(problem, region, points) if replicates else ()
            points = best_design(problem, [points, *rivals])
    if problem.missing_rank(problem.rows(points, problem.blocks)):
        more = "runs or whole plots" if hard else "runs"
        raise ValueError(
            f"Found no {len(points)} runs that estimate every term; allow more {more}."
        )
    points = np.vstack([points, centres])
    if n_check:
        points = np.vstack(
            [points, check_points(problem, region, np.vstack([done, points]), n_check, replicates)]
        )
    design = assemble(problem, region, pool, points, labels, randomize, n_center, earlier)
    if blocks is not None:
        design.runs[BLOCK] = first_block + np.sort(labels)
    return design


def _unused(region: Region, done: Floats, centres: Floats, needed: int) -> Floats:
    """The candidates that are left for a design without replicates."""
    left = region.unused(np.vstack([done, centres]))
    if len(left) + len(centres) > len(region.unused(done)):
        raise ValueError("Centre runs would repeat a candidate, which replicates=False forbids.")
    if len(left) < needed:
        raise ValueError(
            f"With replicates=False, only {len(left)} candidates are left for {needed} runs."
        )
    return left


def _less_aliased(problem: DesignProblem, region: Region, points: Floats) -> Iterator[Floats]:
    """Designs for main effects that random starts seldom meet, and that may be as efficient."""
    terms, n, space = problem.terms, len(points), region.space
    if not isinstance(terms, Polynomial) or terms.kind != "linear" or n > _MOST_FOLDED:
        return

    def plain(within: Region, model: str, size: int) -> Floats:
        part, pool, is_whole = pose(within, model, "D", np.zeros(size, dtype=np.intp), points[:0])
        return find_design(part, within, pool, is_whole, None, lambda count: None)

    if problem.size * (problem.size - 1) // 2 + 1 <= n:
        yield plain(region, "interactions", n)
    if len(problem.existing) == n and (mirrored := folded(region, problem.existing)) is not None:
        yield mirrored
    # A fold-over (Box and Wilson, 1951): half of the runs at one end of a factor, and their images.
    two_ended = np.flatnonzero(~space.categorical | (space.n_levels == 2))
    if n % 2 == 0 and n // 2 >= problem.size - 1 and len(two_ended) and not space.constrained:
        end = {int(two_ended[0]): space.linear.high[two_ended[0]]}
        half = plain(Region(fixing(space, end), region.rng), "linear", n // 2)
        if region.holds(half) and (mirrored := folded(region, half)) is not None:
            yield np.vstack([half, mirrored])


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
    n_center: int = 0,
    earlier: Ints | tuple[()] = (),
) -> Design:
    """Rate and order a design. The problem's points are followed by centre and check runs.

    ``earlier`` holds the blocks of the existing runs.
    """
    count, rng, plots = len(problem.blocks), region.rng, problem.plots
    rows = problem.rows(points[:count], problem.blocks)
    value, errors = problem.describe(problem.information(rows))
    if problem.missing_rank(rows):
        efficiency, value, errors = 0.0, -np.inf, errors * np.nan
    else:
        efficiency = efficiency_bound(problem, region, pool, points[:count])
    within = [rng.permutation(len(points))] if randomize else list(points.T[::-1])
    if plots is not None and randomize:
        plots = rng.permutation(plots.max() + 1)[plots]
    order = np.lexsort([*within, labels if plots is None else plots])
    runs = region.table(points[order])
    if plots is not None:
        runs[WHOLE_PLOT] = (plots := plots[order]) + 1
    everything = np.vstack([points[order], problem.existing[n_center:]])
    plan = Plan(
        region,
        problem.terms,
        problem.kept,
        everything,
        np.r_[labels[order], earlier],
        plots,
        problem.ratio,
    )
    return Design(
        runs, order >= count + n_center, efficiency, problem.criterion, value, errors, plan
    )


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
