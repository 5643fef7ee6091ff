"""Seeds: one for an estimator and all its parts, and independent ones derived from it."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import TargetEncoder

from skactive.inputs.types import Rng, Seed


def as_generator(random_state: Seed) -> Rng:
    """Turn any of scikit-learn's forms of ``random_state``, or a generator, into a generator."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    return np.random.default_rng(random_state)


def draw_seed(random_state: Seed) -> int:
    """Draw a seed that scikit-learn takes."""
    return int(as_generator(random_state).integers(2**31))


def derive_seed(seed: int, *labels: int) -> int:
    """Derive an independent seed that depends on nothing but its labels."""
    return int(np.random.SeedSequence(seed, spawn_key=labels).generate_state(1)[0] >> 1)


def seeded_clone(estimator: Any, seed: int) -> Any:
    """Clone an estimator and seed its unseeded parts, so that one seed fixes the whole result."""
    fresh, seeds = clone(estimator), dict[str, int]()
    for name, part in {"": fresh, **fresh.get_params()}.items():
        if name.rpartition("__")[2] == "random_state" and part is None:
            seeds[name] = (seed + len(seeds)) % 2**31  # equal members of a committee must differ
        elif hasattr(part, "split") and getattr(part, "random_state", 0) is None:
            part.random_state = seed  # a splitter has no get_params
        elif type(part) is TargetEncoder and part.shuffle == "deprecated" and type(part.cv) is int:
            # From scikit-learn 1.9 a number of folds shuffles with NumPy's global generator.
            kind = StratifiedKFold if is_classifier(fresh) else KFold
            part.cv = kind(part.cv, shuffle=True, random_state=seed)
    return fresh.set_params(**seeds) if seeds else fresh
