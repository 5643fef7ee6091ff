"""Find the few feature functions that tell healthy bearings from worn ones."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.svm import SVC

from skactive import FeatureSetSearch

rng = np.random.default_rng(0)


def vibrations(n):
    """A hum in noise. A worn bearing adds faint knocks, at a random phase."""
    worn = np.arange(n) % 2 == 1
    time = np.arange(200) + rng.uniform(0, 100, (n, 1))
    knocks = np.exp(-(time % 25) / 4) * np.sin(1.5 * time)
    X = np.sin(0.3 * time) + 1.7 * worn[:, None] * knocks + rng.normal(size=time.shape)
    return X, np.where(worn, "worn", "healthy")


(X, y), (X_new, y_new) = vibrations(60), vibrations(300)
figure, (curves, effects) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for sampler in ("random", "adaptive"):
    search = FeatureSetSearch(SVC(), n_iter=60, sampler=sampler, random_state=0).fit(X, y)
    print(
        f"{sampler}: {len(search.best_features_)} functions, best trial {search.best_score_:.2f}, "
        f"accuracy on new series {search.score(X_new, y_new):.2f}"
    )
    best_so_far = np.maximum.accumulate(search.cv_results_["mean_test_score"])
    curves.step(np.arange(1, 61), best_so_far, where="post", label=sampler)

curves.set(xlabel="Trials", ylabel="Best cross-validated accuracy")
curves.legend()
search.feature_effects_["effect"].head(8)[::-1].plot.barh(ax=effects)
effects.set(xlabel="Estimated effect on accuracy", ylabel="")
figure.savefig("select_features.png", dpi=100)
