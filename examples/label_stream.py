"""Label a twentieth of a stream whose class boundary slowly turns."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LogisticRegression

from skactive import ActiveLearner, StreamSampler

SIZE, CHUNK = 20_000, 200
X = np.random.default_rng(0).normal(scale=10, size=(SIZE, 5))
angle = np.linspace(0, np.pi, SIZE)
truth = X[:, 0] * np.cos(angle) + X[:, 1] * np.sin(angle) > 0

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
for strategy, memory in ("random", None), ("random", 80), ("auto", 80):
    learner = ActiveLearner(LogisticRegression(), strategy)
    stream = StreamSampler(learner, budget=0.05, memory=memory, random_state=0)
    errors = []
    for rows in np.arange(SIZE).reshape(-1, CHUNK):
        if rows[0] >= 10 * CHUNK:  # each chunk is scored before any of its labels is known
            errors.append(np.mean(stream.predict(X[rows]) != truth[rows]))
        asked = rows[stream.decide(X[rows])]
        stream.teach(X[asked], truth[asked])
    name = f"{strategy}, memory={memory}"
    print(f"{name}: error {np.mean(errors):.3f} with {stream.n_asked_} labels")
    smooth = np.reshape(errors, (-1, 5)).mean(axis=1)
    ax.plot(np.linspace(15 * CHUNK, SIZE, len(smooth)), smooth, label=name)

ax.set(xlabel="Rows seen", ylabel="Error on the next rows", ylim=(0, None))
ax.legend()
figure.savefig("label_stream.png", dpi=80)
