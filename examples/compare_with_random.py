"""Find out which labelling strategy beats random on handwritten digits, and by how much."""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from skactive import compare_strategies

X, y = load_digits(return_X_y=True)
result = compare_strategies(
    LogisticRegression(max_iter=500),
    X / 16,
    y,
    strategies=["margin", "entropy"],
    budget=100,
    cv=10,
    random_state=0,
)

print(result)
print("\nMedian labels to reach 85% accuracy:")
print(result.spent_to_reach(0.85).median().to_string())
result.plot().figure.savefig("comparison.png", dpi=120)
