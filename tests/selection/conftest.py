import numpy as np
import pytest


@pytest.fixture(scope="session")
def shifted():
    """Series of two classes that differ in level only."""
    y = np.tile(["low", "high"], 30)
    return np.random.default_rng(0).normal(size=(60, 24)) + 0.7 * (y == "high")[:, None], y


@pytest.fixture(scope="session")
def functions():
    """Only the first sees a series' level."""
    return ["mean", "skewness", "kurtosis", "variance", "mean_change", "mean_abs_change"]
