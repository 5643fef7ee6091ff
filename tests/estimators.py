"""Estimators whose arguments differ between the supported versions of scikit-learn."""

from sklearn.linear_model import LogisticRegression


def logistic(alpha, **options):
    has_alpha = "alpha" in LogisticRegression().get_params()
    return LogisticRegression(**({"alpha": alpha} if has_alpha else {"C": 1 / alpha}), **options)
