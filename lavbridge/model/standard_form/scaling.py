"""Sets each factor's scale in the way under which its posterior is nearest to normal.

A factor with one variance, of which causes explain little, gets a variance of 1, so that no loading
is special. Any other gets its strongest indicator as a marker: a small residual variance, or one
group's, would be a poorly known unit for all the other rows.
"""

from collections.abc import Mapping

import numpy as np

from lavbridge.model.data import Data
from lavbridge.model.diagram import Diagram, Node, source
from lavbridge.model.scales import Scale, lower_order_first
from lavbridge.model.standard_form.editing import Edit
from lavbridge.model.standard_form.moves import Pin, Rescaling, scale_pin
from lavbridge.model.standard_form.strengths import Strengths

_STRONG_ENOUGH = 0.8  # a marker with this share of the strongest loading stays


def rescaled(diagram: Diagram, scale_of: Mapping[Node, Scale], data: Data) -> Edit:
    """The edit has no moves if each scale is set as it should be."""
    edit, strengths = Edit(list(diagram.rows)), Strengths(diagram, data)
    moves = []
    for scale in lower_order_first(diagram, scale_of):
        written = scale_pin(diagram, scale)
        moves.append(
            Rescaling(scale.powers, written, _reset(diagram, scale, written, strengths, edit))
        )
    if any(move.written != move.standard for move in moves):
        edit.moves += moves
        edit.back += moves
        edit.forget_starts(k for move in moves for k in move.powers)
    return edit


def _reset(diagram: Diagram, scale: Scale, written: Pin, strengths: Strengths, edit: Edit) -> Pin:
    """Edit the table for one scale, and return what sets it then."""
    rows, leader = diagram.rows, diagram.relations.leader
    fixed = scale.markers or [k for k in scale.variances if not rows[k].free]
    loadings = [k for k in dict.fromkeys(leader[j] for j in scale.loadings) if k in scale.powers]
    if not loadings or len({rows[k].value for k in fixed}) > 1:
        return written
    if scale.is_curve and scale.markers:
        return written
    # Loadings that are all equal must become fixed ones, as the prior of slopes depends on that.
    are_equal = len(loadings) == 1 and not scale.markers
    is_explained = any(
        diagram.incoming[node] and (are_equal or strengths.may_be_explained(node))
        for node in scale.nodes
    )
    if not (is_explained or scale.is_curve) and len({leader.get(k) for k in scale.variances}) == 1:
        chosen = scale.variances
    else:
        candidates = [*filter(None, [scale.markers]), *(diagram.tied[k] for k in loadings)]
        chosen = _strongest(diagram, candidates, strengths)
    if not rows[chosen[0]].free:
        return written
    edit.fix(chosen, 1.0)
    edit.free(fixed)
    edit.dropped += scale.coding
    return Pin({chosen[0]: 1.0}, 1.0)


def _strongest(diagram: Diagram, candidates: list[list[int]], strengths: Strengths) -> list[int]:
    """Of some sets of tied loadings. One that all the scale's nodes share counts for more."""
    shares = [len({source(diagram.rows[k]) for k in tied}) for tied in candidates]
    strength = strengths.of([tied[0] for tied in candidates]) * np.sqrt(shares)
    return candidates[0 if strength[0] >= _STRONG_ENOUGH * strength.max() else strength.argmax()]
