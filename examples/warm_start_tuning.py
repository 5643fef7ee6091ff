"""Tune a time-series classifier on a new data set, starting from searches on past ones."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import loguniform
from sklearn.model_selection import RandomizedSearchCV, cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from skactive import (
    BayesianDesigner,
    MetaWarmStart,
    Real,
    TimeSeriesFeatures,
    add_past_task,
    compare_designers,
    describe_dataset,
)

rng = np.random.default_rng(0)
bounds = {"C": (1e-4, 1e3), "gamma": (1e-4, 1e4)}


def make_dataset(noise):
    """Three classes of noisy waves; return their features, labels and description."""
    y = np.repeat([0, 1, 2], [30, 20, 10])
    phase = np.outer(3 + y, np.linspace(0, 2 * np.pi, 48)) + rng.uniform(0, 7, (60, 1))
    X = np.sin(phase) + noise * rng.standard_normal(phase.shape)
    features = TimeSeriesFeatures(["autocorrelation", "standard_deviation"]).fit_transform(X)
    return scale(features), y, describe_dataset(X, y)


meta = MetaWarmStart(random_state=0)
for seed, noise in enumerate([0.6, 0.8, 1.0, 1.2, 1.4]):
    features, y, description = make_dataset(noise)
    ranges = {name: loguniform(*ends) for name, ends in bounds.items()}
    search = RandomizedSearchCV(SVC(), ranges, n_iter=25, cv=2, random_state=seed)
    add_past_task(meta, search.fit(features, y), f"noise {noise}", description)

features, y, description = make_dataset(0.9)


def accuracy(**parameters):
    return cross_val_score(SVC(**parameters), features, y, cv=2).mean()


space = {name: Real(*ends, log=True) for name, ends in bounds.items()}
designers = {
    "warm": BayesianDesigner(
        goal="maximize", space=space, meta_model=meta, meta_features=description
    ),
    "cold": BayesianDesigner(goal="maximize", space=space),
}
result = compare_designers(
    designers, accuracy, budget=8, n_seeds=5, n_initial=0, space_filling=False, progress=False
)
print("Mean accuracy short of the best, over 8 trials:")
print(result.curves.groupby("method")["score"].mean().round(3).to_string())
print("Weights before the first trial:", designers["warm"].task_weights_.round(2).to_dict())

result.plot()
plt.savefig("warm_start_tuning.png", dpi=80)
