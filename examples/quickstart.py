"""Run the three estimators against random: choose labels, experiments and series features."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from skactive import (
    ActiveLearner,
    BayesianDesigner,
    FeatureSetSearch,
    compare_designers,
    compare_searches,
    compare_strategies,
)

shared = {"random_state": 0, "progress": False}

# Which handwritten digits are worth a label?
X, y = load_digits(return_X_y=True)
model = LogisticRegression(max_iter=500)
learner = ActiveLearner(model)
labels = compare_strategies(model, X / 5, y, {"ActiveLearner": learner}, budget=100, **shared)


# Which reaction should be run next?
def reaction_yield(temperature, minutes, solvent):
    best_temperature, most = {"THF": (55, 70), "DMF": (90, 95), "water": (75, 45)}[solvent]
    return most * np.exp(
        -(((temperature - best_temperature) / 25) ** 2) - np.log(minutes / 20) ** 2
    )


space = {"temperature": (20, 120), "minutes": (2, 60), "solvent": ["THF", "DMF", "water"]}
designer = BayesianDesigner(goal="maximize", space=space)
runs = compare_designers(
    {"BayesianDesigner": designer}, reaction_yield, 30, n_seeds=12, noise=1, optimum=95, **shared
)

# Which features tell where in a noisy signal a short burst lies?
rng = np.random.default_rng(0)
place, time = np.arange(150) % 3, np.arange(128)
delay = time - rng.normal(30 + 30 * place[:, None], 5)
series = 1.5 * np.exp(-((delay / 8) ** 2)) * np.sin(delay) + rng.normal(size=delay.shape)
search = FeatureSetSearch(SVC(), n_iter=30)  # starts from a pretrained MetaWarmStart
features = compare_searches({"FeatureSetSearch": search}, series, place, **shared)

results = {
    "ActiveLearner": (labels, "accuracy with 100 labels"),
    "BayesianDesigner": (runs, "yield short of the best after 30 runs"),
    "FeatureSetSearch": (features, "held-out accuracy after 30 trials"),
}
figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
for ax, (name, (result, measure)) in zip(axes, results.items(), strict=True):
    ours, random = (result.summary(on="final").loc[method] for method in (name, "random"))
    print(f"{name}: {measure} is {ours['median']:.2f}, against {random['median']:.2f} at random.")
    print(f"  Verdict: {ours['verdict']}. It matches random on {ours['saving']:.1f}x less budget.")
    result.plot(ax=ax).set_title(name)
axes[-1].set_ylim(bottom=0.3)  # room for the legend
figure.savefig("quickstart.png", dpi=110)
print("Saved quickstart.png")
