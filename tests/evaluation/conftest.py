import numpy as np
import pandas as pd
import pytest

from skactive import Comparison
from skactive.evaluation.plot import Measure


@pytest.fixture
def make_result():
    """Build a result from each method's scores, a row per repeat and a column per budget."""

    def make(scores, spent, greater_is_better=True, **options):
        steps = [
            {"method": method, "repeat": repeat, "n": n, "quality": float(score)}
            for method, table in scores.items()
            for repeat, row in enumerate(table)
            for n, score in zip(spent, row, strict=True)
        ]
        return Comparison(
            steps=pd.DataFrame(steps),
            picks={},
            failures=pd.DataFrame(columns=["method", "repeat", "error", "traceback"]),
            spent="n",
            score="quality",
            budgets={"n": Measure("Labels")},
            metrics={"quality": Measure("Quality", greater_is_better)},
            **options,
        )

    return make


@pytest.fixture(scope="session")
def blobs():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 3
    return rng.normal(size=(120, 4)) + 1.5 * np.eye(3, 4)[y], y


@pytest.fixture(scope="session")
def series():
    y = np.arange(36) % 2
    return np.random.default_rng(0).normal(scale=1 + 0.4 * y[:, None], size=(36, 40)), y


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    return Figure().subplots()
