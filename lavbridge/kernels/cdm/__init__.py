"""Cognitive diagnosis: binary items that depend on a profile of mastered attributes."""
