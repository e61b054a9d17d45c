"""Cognitive diagnosis models, which are laid out from a Q-matrix instead of by lavaan."""
