"""Choosing experiments one batch after another."""

from skactive.design.sequential.designer import BayesianDesigner
