"""What the learner and the designer share."""

from skactive.base.pipeline import Pipeline, make_pipeline

__all__ = ["Pipeline", "make_pipeline"]
