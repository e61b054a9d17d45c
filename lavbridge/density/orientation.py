"""Turns draws to one orientation of each factor, and one labelling of the latent classes."""

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.labelling import Labelling
from lavbridge.density.values import cell_values, evaluate
from lavbridge.model.program import Program
from lavbridge.model.signs import orientations
from lavbridge.model.spec import Spec


def oriented_mode(program: Program, mode: Floats) -> Floats:
    """The mirror image of a mode's parameters that the prior favours.

    Between equals it is the one whose first loadings are positive.
    """
    flips = program.flips
    for signs, markers in zip(flips.signs, flips.markers, strict=True):
        if evaluate(program.prior, mode)[0][markers[0]] < 0:
            mode = mode * signs[program.parameters]
    for members in program.linked:
        images = mode * orientations(flips, list(members))[:, program.parameters]
        density = evaluate(program.prior, images)[1]
        mode = images[np.argmax(density >= density.max() - 1e-9)]
    return mode


def aligned(spec: Spec, parameters: Floats, reference: Floats) -> Floats:
    """Each draw (..., parameter) as its equivalent with the reference's class labels and signs."""
    if spec.n_classes > 1:
        parameters = Labelling(spec).matched(parameters, reference)
    return align(spec.program, parameters, reference)


def align(program: Program, parameters: Floats, reference: Floats) -> Floats:
    """Flip each draw so that each factor's whole loading vector points the way of the reference's."""
    if not len(program.flips.signs):
        return parameters
    values = cell_values(program.prior, parameters)
    pointer = evaluate(program.prior, reference)[0] / program.unit**2
    for signs, markers in zip(program.flips.signs, map(list, program.flips.markers), strict=True):
        values[values[..., markers] @ pointer[markers] < 0] *= signs
    return values[..., program.parameters]
