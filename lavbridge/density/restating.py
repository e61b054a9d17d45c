"""Parameters between a model's standard form and the table as it was written."""

from collections.abc import Callable

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.orientation import oriented_mode
from lavbridge.density.values import cell_values, constrain
from lavbridge.model.spec import Spec
from lavbridge.model.standard_form.moves import Values


def as_written(spec: Spec, standard: Floats) -> Floats:
    """The parameters (..., parameter) that are equivalent to those of `spec.standard`."""
    return _restated(spec.standard, spec, spec.form.to_written, standard)


def as_standard(spec: Spec, parameters: Floats) -> Floats:
    """The inverse of `as_written`, up to the signs of factors."""
    return _restated(spec, spec.standard, spec.form.from_written, parameters)


def _restated(
    old: Spec, new: Spec, change: Callable[[Values], Values], parameters: Floats
) -> Floats:
    if old is new:
        return parameters
    values = np.ascontiguousarray(np.moveaxis(cell_values(old.program.prior, parameters), -1, 0))
    with np.errstate(all="ignore"):
        changed = change(list(values))
    return np.stack([changed[k] for k in new.program.parameters], axis=-1)


def written_mode(spec: Spec, u: Floats) -> Floats:
    """The parameters at a sampler's u, in the orientation in which they are reported."""
    return oriented_mode(
        spec.program, as_written(spec, constrain(spec.standard.program.prior, u)[0])
    )
