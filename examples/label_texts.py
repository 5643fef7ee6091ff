"""A whole labelling project on short texts: choose, stop, mend the labels, and learn the accuracy.

    python label_texts.py                            # made-up messages, with TF-IDF
    python label_texts.py texts.csv embeddings.npy   # your own, with embeddings if given

The file has the columns text and label; its labels stand in for the person who would give them.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from skactive import ActiveLearner, ActiveTester, DiminishingReturns

TOPICS = {
    "billing": "invoice charge refund fee payment receipt overdue price",
    "delivery": "parcel courier late address tracking lost arrived shipping",
    "account": "password login email locked profile reset username code",
}
OTHER_WORDS = [
    "please",
    "my",
    "the",
    "help",
    "today",
    "again",
    "why",
    "not",
    "still",
    "order",
    "thanks",
    "urgent",
    "is",
    "was",
]


def made_up_messages(n, rng):
    every_word = " ".join(TOPICS.values()).split() + 5 * OTHER_WORDS
    labels = rng.choice(list(TOPICS), n, p=[0.6, 0.3, 0.1])
    words = (
        [*rng.choice(TOPICS[label].split(), 2), *rng.choice(every_word, 6)] for label in labels
    )
    return pd.DataFrame({"text": list(map(" ".join, words)), "label": labels})


def project(table, embeddings=None):
    rng = np.random.default_rng(0)
    # Features need no labels, so they are made once, from all the texts.
    X = (
        TfidfVectorizer(sublinear_tf=True).fit_transform(table["text"])
        if embeddings is None
        else embeddings
    )
    pool, held_out, truth, held_out_truth = train_test_split(
        X, table["label"].to_numpy(), random_state=0
    )

    def annotate(rows):  # a person who slips now and then
        return np.where(rng.random(len(rows)) < 0.05, rng.choice(truth, len(rows)), truth[rows])

    learner = ActiveLearner(LogisticRegression(C=10), random_state=0).fit(pool, [None] * len(truth))
    rule = DiminishingReturns()
    learner.run(annotate, budget=1500, batch_size=30, stop=rule, progress=False)
    n_labels, gain = len(learner.labelled_), learner.forecast_gain(500)
    print(f"Stopped at {n_labels} labels; 500 more would add {gain:.3f}")

    doubted = learner.suspect_labels(n=20)
    given = pd.Series(learner.y_labelled_, learner.labelled_)[doubted]
    print(f"{np.sum(given != truth[doubted])} of the 20 most doubtful labels were wrong")
    learner.label(doubted, truth[doubted])

    tester = ActiveTester(learner, random_state=0).fit(held_out)
    rows = tester.query(n=100)
    value, low, high, _ = tester.label(rows, held_out_truth[rows]).estimate()
    actual = learner.score(held_out, held_out_truth)
    print(f"Accuracy {value:.3f} ({low:.3f} to {high:.3f}); on all labels, {actual:.3f}")

    figure, ax = plt.subplots(layout="constrained")
    ax.plot(n_labels - 30 * np.arange(len(rule.gains_))[::-1], rule.gains_, marker="o")
    ax.axhline(rule.min_gain, color="0.5", ls="--")
    ax.set(xlabel="labels", ylabel="accuracy that as many again would add")
    figure.savefig("label_texts.png")


if __name__ == "__main__":
    files = [name for name in sys.argv[1:] if name.endswith((".csv", ".npy"))]
    messages = pd.read_csv(files[0]) if files else made_up_messages(3000, np.random.default_rng(0))
    project(messages, np.load(files[1]) if len(files) > 1 else None)
