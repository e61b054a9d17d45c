"""Rows and clusters: simulated data, predictive checks, scores, predictions and imputations."""
