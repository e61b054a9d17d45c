"""Measures of how well a model fits, and comparisons between models."""
