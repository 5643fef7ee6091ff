"""Priors, likelihoods and sequential Monte Carlo for a model given as a function."""
