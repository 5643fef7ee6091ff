"""Find worn bearings from vibration recordings of unequal length, kept in a long table."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import cross_val_score

from skactive import TimeSeriesFeatures, describe_functions, series_from_frame

rng = np.random.default_rng(0)


def record(number, state):
    """A shaft's hum in noise. A worn bearing adds faint knocks that ring."""
    time = np.arange(rng.integers(300, 600))
    vibration = np.sin(rng.uniform(0.05, 0.1) * time) + rng.normal(
        0, rng.uniform(0.2, 0.4), len(time)
    )
    if state == "worn":
        ring = np.exp(-np.arange(30) / 8) * np.sin(1.3 * np.arange(30))
        vibration += 0.7 * np.convolve(rng.random(len(time)) < 0.02, ring, "same")
    return pd.DataFrame({"bearing": f"B{number}", "time": time, "g": vibration, "state": state})


frame = pd.concat(record(number, state) for number, state in enumerate(["sound", "worn"] * 50))
X, y = series_from_frame(frame, id="bearing", time="time", values="g", labels="state")

# A row depends on its own series alone, so extracting before cross-validation leaks nothing.
features = TimeSeriesFeatures()
table = features.fit_transform(X)
accuracy = cross_val_score(ExtraTreesClassifier(random_state=0), table, y).mean()
print(f"{table.shape[1]} features of {len(X)} recordings; cross-validated accuracy {accuracy:.2f}")

statistics = describe_functions(table, y, features.column_functions_)
best = statistics["separation_max"].nlargest(8)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
for row in (0, 1):
    left.plot(X[row] + 4 * row, linewidth=0.7)
left.set(xlabel="time", yticks=[0, 4], yticklabels=y.iloc[:2], title="Two recordings")
right.barh(best.index[::-1], best[::-1])
right.set(xlabel="share of variance between classes", title="Each function's best column")
figure.savefig("series_features.png", dpi=90)
