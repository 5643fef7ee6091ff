"""Beliefs about fitted estimators, and the probabilistic models that ship with skactive."""
