"""The shares of a cognitive diagnosis model's profiles, and the prevalences of its attributes."""

from collections.abc import Iterator

import numpy as np

from lavbridge.arrays import Floats, batches
from lavbridge.kernels.cdm.people import shares_each
from lavbridge.kernels.cdm.population import Population, Shares
from lavbridge.model.cdm.design import Design
from lavbridge.model.spec import Spec

_PART_CELLS = 2**20


def design_of(spec: Spec) -> Design:
    """The rule, Q-matrix and hierarchy of a cognitive diagnosis model."""
    return Design.from_details(spec.layout.details)


def population_of(spec: Spec, design: Design) -> tuple[Population, Shares]:
    """The model for the profiles as the kernels take it, and its work arrays."""
    n, profiles = len(design.attributes), design.profiles
    rows = [k for k, row in enumerate(spec.rows) if row.prior_class in ("attribute", "association")]
    work = Shares(np.zeros(len(profiles)), np.zeros(len(profiles)), np.zeros((2, 1 << n)))
    return Population(n, profiles, np.array(design.terms), np.array(rows)), work


def profile_shares(spec: Spec, design: Design, values: Floats) -> Iterator[Floats]:
    """Arrays (row of values, profile), for consecutive parts of some rows of table values."""
    population, work = population_of(spec, design)
    for part in batches(values, len(design.profiles), _PART_CELLS):
        shares = np.empty((len(part), len(design.profiles)))
        shares_each(population, work, np.require(part, float, ["C", "W"]), shares)
        yield shares


def set_prevalences(spec: Spec, values: Floats) -> None:
    """Fill in the prevalences' rows of values (..., table row)."""
    design, rows = design_of(spec), [k for k, row in enumerate(spec.rows) if row.computed]
    mastered = design.mastered.astype(float)
    parts = profile_shares(spec, design, values.reshape(-1, values.shape[-1]))
    prevalences = np.concatenate([shares @ mastered for shares in parts])
    values[..., rows] = prevalences.reshape(*values.shape[:-1], len(rows))
