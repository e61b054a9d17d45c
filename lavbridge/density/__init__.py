"""Joins a model to the kernels: values, moments, likelihoods and the mode. Back ends and results share it."""
