"""Choose which handwritten digits to label, and compare with labelling at random."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from skactive import ActiveLearner

images, digits = load_digits(return_X_y=True)
X, X_test, truth, y_test = train_test_split(images / 5, digits, random_state=0)
BATCH, ROUNDS = 10, 10

figure, (curve, gallery) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
for strategy in "random", "auto":
    learner = ActiveLearner(LogisticRegression(max_iter=500), strategy, random_state=0)
    learner.fit(X, [None] * len(X))
    accuracy = []
    for _ in range(ROUNDS):
        rows = learner.query(n=BATCH)
        learner.teach(X[rows], truth[rows])  # a person would give these labels
        accuracy.append(learner.score(X_test, y_test))
    print(f"{strategy}: accuracy {accuracy[-1]:.3f} after {BATCH * ROUNDS} labels")
    curve.plot(BATCH * np.arange(1, ROUNDS + 1), accuracy, "o-", label=strategy)

curve.set(xlabel="Labels", ylabel="Test accuracy")
curve.legend()
chosen = np.pad(learner.X_labelled_.reshape(ROUNDS, BATCH, 8, 8), [(0, 0), (0, 0), (1, 1), (1, 1)])
gallery.imshow(np.block([list(batch) for batch in chosen]), cmap="gray_r")
gallery.set(title="What auto asked for, one batch to a row", xticks=[], yticks=[])
figure.savefig("label_pool.png", dpi=80)
