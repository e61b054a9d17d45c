"""Numba code on plain arrays: likelihoods, completions and parameter steps."""

from lavbridge.kernels import hosting  # noqa: F401
