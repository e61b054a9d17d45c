"""A quick slice of benchmarks/coverage.py, on designs that a wide prior on each parameter fails."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.audit.design import Quantity
from benchmarks.audit.designs import designs
from benchmarks.audit.peer import lavaan_cells
from benchmarks.audit.scoring import MAX_BIAS, MIN_COVERAGE, audit, score, signs

DESIGNS = {design.name: design for design in designs()}
SLICE = {
    "size/p40-n100-std-lv": 12,
    "size/p20-n50": 20,
    "marker/weak-p12-n100": 30,
    "growth/t4-n200-years": 30,
}


@pytest.mark.parametrize(("name", "replications"), SLICE.items())
def test_default_priors_cover_the_truth_without_bias(name, replications):
    cells, failures = audit(DESIGNS[name], replications, cores=1)
    assert not failures
    # A cell that covers one parameter has the largest error. Its own estimate may be zero.
    error = np.sqrt(MIN_COVERAGE * (1 - MIN_COVERAGE) / replications)
    assert (cells["coverage"] > MIN_COVERAGE - 3 * error).all(), cells.to_string()
    assert (cells["bias"].abs() < MAX_BIAS + 3 * cells["bias_mcse"]).all(), cells.to_string()
    assert (cells["converged"] >= 0.8).all(), cells.to_string()


def test_designs_have_their_own_names():
    assert len(DESIGNS) == len(designs())


@pytest.mark.parametrize(
    "name",
    [
        "marker/reversed-p6-n100",
        "second-order/m3-n100",
        "groups/g3-n100",
        "mediation/serial-n100",
        "growth/t4-n150-predicted",
        "predictors/skewed-n200-binary",
    ],
)
def test_lavaan_finds_the_truths_in_large_samples(name):
    cells = lavaan_cells(replace(DESIGNS[name], n=20_000), 1)
    assert (cells["bias"].abs() < 3.5).all(), cells.to_string()


def test_factors_are_oriented_draw_by_draw():
    quantities = [
        Quantity("loading", 0, "f", "=~", "y1", ("f", "y1"), 0.1),
        Quantity("loading", 0, "f", "=~", "y2", ("f", "y2"), 0.7),
        Quantity("loading", 0, "g", "=~", "f", ("g", "f"), 0.6),
        Quantity("slope", 0, "z", "~", "g", ("g", "z"), -0.3),
    ]
    oriented = np.array([-0.05, 0.7, 0.6, -0.3])
    mirrors = np.array([[1, 1, 1, 1], [-1, -1, -1, 1], [1, 1, -1, -1], [-1, -1, 1, -1]])
    assert (signs(quantities, mirrors * oriented) == mirrors).all()


def test_bias_is_negative_towards_zero_and_in_sds():
    quantities = [Quantity("slope", 0, "y", "~", "x", ("x", "y"), -0.5)]
    estimates = np.array([[-0.4, 0.1, -0.6, -0.2], [-0.2, 0.1, -0.4, 0.0]])[..., None]
    cell = score(quantities, estimates).iloc[0]
    found = cell[["coverage", "coverage_mcse", "bias", "bias_mcse"]].tolist()
    assert found == pytest.approx([0.5, 0.5, -2.0, 1.0])
