"""Choosing experiments one batch after another."""

from skactive.design.sequential.designer import BayesianDesigner

__all__ = ["BayesianDesigner"]
