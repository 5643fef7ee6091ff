"""Designs that need no model: the full factorial, the Latin hypercube and the Sobol sequence."""

from typing import Any

import numpy as np

from skactive.design.classical.optimal import assemble, pose
from skactive.design.classical.region import Region
from skactive.design.classical.result import Design
from skactive.inputs import Floats, Seed, as_generator, check_count
from skactive.spaces import Discrete, Space
from skactive.spaces.space import SpaceLike, as_space

_LARGEST_FACTORIAL = 100_000


def factorial_design(
    space: SpaceLike,
    n_levels: int = 2,
    random_state: Seed = None,
    *,
    n_replicates: int = 1,
    model: Any = "linear",
    randomize: bool = True,
) -> Design:
    """Every feasible combination of the factors' levels.

    Parameters
    ----------
    space : Space or dict
        The factors.
    n_levels : int, default=2
        The number of evenly spread levels of each continuous factor. Others keep all of theirs.
    random_state : int or Generator, optional
        Equal seeds give equal results.
    n_replicates : int, default=1
        How often each combination is run.
    model : str, transformer or ParametricModel, default="linear"
        What the efficiency and the standard errors refer to, as in :func:`optimal_design`.
    randomize : bool, default=True
        Whether to shuffle the runs.

    Returns
    -------
    Design
        The runs, with their efficiency.

    Examples
    --------
    >>> from skactive import factorial_design
    >>> factorial_design({"heat": (20, 80), "solvent": ["THF", "DMF"]}, randomize=False)
    Design of 4 runs, D-efficiency at least 100.0%
       heat solvent
    0  20.0     THF
    1  20.0     DMF
    2  80.0     THF
    3  80.0     DMF
    """
    space, even = as_space(space), np.linspace(0, 1, check_count(n_levels, "n_levels", minimum=2))
    factors = {
        name: factor if is_discrete else Discrete(factor.from_unit(even))
        for (name, factor), is_discrete in zip(space.factors.items(), space.discrete, strict=True)
    }
    grid = Space(factors, space.constraints, space.mixture, space.feasible).grid(_LARGEST_FACTORIAL)
    if grid.empty:
        raise ValueError(f"With n_levels={n_levels}, no combination meets the constraints.")
    points = np.repeat(space.read(grid), check_count(n_replicates, "n_replicates"), axis=0)
    return _rated(Region(space, as_generator(random_state)), points, model, randomize)


def latin_hypercube_design(
    space: SpaceLike, n_runs: int, random_state: Seed = None, *, model: Any = "linear"
) -> Design:
    """Runs that cut every factor's range into ``n_runs`` slices and visit each slice once.

    Parameters
    ----------
    space : Space or dict
        The factors.
    n_runs : int
        The number of runs.
    random_state : int or Generator, optional
        Equal seeds give equal results.
    model : str, transformer or ParametricModel, default="linear"
        What the efficiency and the standard errors refer to, as in :func:`optimal_design`.

    Returns
    -------
    Design
        The runs, with their efficiency.

    Examples
    --------
    >>> from skactive import latin_hypercube_design
    >>> runs = latin_hypercube_design({"x": (0, 4), "y": (0, 1)}, 4).runs
    >>> sorted(runs["x"].astype(int))
    [0, 1, 2, 3]
    """
    return _sampled(space, n_runs, "latin_hypercube", random_state, model)


def sobol_design(
    space: SpaceLike, n_runs: int, random_state: Seed = None, *, model: Any = "linear"
) -> Design:
    """Runs from a scrambled Sobol sequence, which is most even for a power of two.

    Parameters
    ----------
    space : Space or dict
        The factors.
    n_runs : int
        The number of runs.
    random_state : int or Generator, optional
        Equal seeds give equal results.
    model : str, transformer or ParametricModel, default="linear"
        What the efficiency and the standard errors refer to, as in :func:`optimal_design`.

    Returns
    -------
    Design
        The runs, with their efficiency.

    Examples
    --------
    >>> from skactive import sobol_design
    >>> sobol_design({"x": (0, 4), "y": (0, 1)}, 8).runs.shape
    (8, 2)
    """
    return _sampled(space, n_runs, "sobol", random_state, model)


def _sampled(space: SpaceLike, n_runs: int, method: str, random_state: Seed, model: Any) -> Design:
    region = Region(as_space(space), as_generator(random_state))
    runs = region.space.sample(check_count(n_runs, "n_runs"), method, region.rng)
    return _rated(region, region.space.read(runs), model, randomize=True)


def _rated(region: Region, points: Floats, model: Any, randomize: bool) -> Design:
    labels = np.zeros(len(points), dtype=np.intp)
    problem, pool, _ = pose(region, model, "D", labels, points[:0])
    return assemble(problem, region, pool, points, labels, randomize)
