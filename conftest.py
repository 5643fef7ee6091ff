"""Settings that tests and doctests share."""

import os
import sys

import pytest
from threadpoolctl import threadpool_limits

os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """The tests' arrays are small, and their workers already fill the cores."""
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
