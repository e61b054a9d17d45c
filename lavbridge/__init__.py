"""Bayesian structural equation and item response models from lavaan syntax."""

from lavbridge.api import Model, cfa, growth, sem
from lavbridge.bridge.datasets import dataset
from lavbridge.cognitive import cdm, cdm_model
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
from lavbridge.fit.criticism import compare
from lavbridge.fit.plots import plot_compare
from lavbridge.load import load
from lavbridge.many.fits import Fits, sample_many
from lavbridge.many.outcome import FitFailure
from lavbridge.many.verdict import Calibration
from lavbridge.model.defaults import dpriors
from lavbridge.model.qmatrix import q_syntax
from lavbridge.planning.result import Power
from lavbridge.planning.study import power

__all__ = [
    "Calibration",
    "ConvergenceWarning",
    "DataError",
    "Fit",
    "FitFailure",
    "Fits",
    "IdentificationWarning",
    "LavbridgeError",
    "LavbridgeWarning",
    "Model",
    "ModelError",
    "Power",
    "SetupError",
    "cdm",
    "cdm_model",
    "cfa",
    "compare",
    "dataset",
    "dpriors",
    "growth",
    "load",
    "plot_compare",
    "power",
    "q_syntax",
    "sample_many",
    "sem",
]
