"""Bayesian structural equation and item response models from lavaan syntax."""

from lavbridge.api import Model, cfa, growth, sem
from lavbridge.errors import (
    ConvergenceWarning,
    DataError,
    IdentificationWarning,
    LavbridgeError,
    LavbridgeWarning,
    ModelError,
    SetupError,
)
from lavbridge.fit import Fit
from lavbridge.model.defaults import dpriors
from lavbridge.model.qmatrix import q_syntax

__all__ = [
    "ConvergenceWarning",
    "DataError",
    "Fit",
    "IdentificationWarning",
    "LavbridgeError",
    "LavbridgeWarning",
    "Model",
    "ModelError",
    "SetupError",
    "cfa",
    "dpriors",
    "growth",
    "q_syntax",
    "sem",
]
