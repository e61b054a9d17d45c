"""Numba code on plain arrays: likelihoods, completions and parameter steps."""
