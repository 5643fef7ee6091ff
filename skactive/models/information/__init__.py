"""Estimators of the expected information gain."""

from skactive.models.information.discrimination import model_information_gain, model_probabilities
