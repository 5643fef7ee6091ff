"""One seed for an estimator and all its parts."""

from typing import Any

from sklearn.base import clone


def seeded_clone(estimator: Any, seed: int) -> Any:
    """Clone an estimator and seed its unseeded parts, so that one seed fixes the whole result."""
    fresh = clone(estimator)
    unseeded = [
        name
        for name, value in fresh.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    # Equal members of a committee must not come out the same.
    seeds = {name: (seed + offset) % 2**31 for offset, name in enumerate(unseeded)}
    return fresh.set_params(**seeds)
