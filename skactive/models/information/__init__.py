"""Estimators of the expected information gain."""
