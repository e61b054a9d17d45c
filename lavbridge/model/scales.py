"""Which unobserved variables share a scale, and whether the way in which it is set is a mere convention.

Multiplying a factor by c multiplies each row by a power of c, and changes no likelihood. Ties make
factors share one c. If a marker, a fixed variance or effect coding is all that rules out c != 1,
then any other of these would give the same model.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from lavbridge.model.constraints import Constraint, linear_form, rows_in
from lavbridge.model.diagram import Diagram, Node, is_path, is_zero, source, target
from lavbridge.model.graph import connected
from lavbridge.model.log_prior import is_symmetric
from lavbridge.model.priors import Prior
from lavbridge.model.table import Role, Row


@dataclass(eq=False)
class Scale:
    """Latent variables, or the y* behind items, that can only be rescaled together."""

    nodes: list[Node]
    variances: list[int] = field(default_factory=list)
    loadings: list[int] = field(default_factory=list)  # the free ones, out of its nodes
    markers: list[int] = field(default_factory=list)  # fixed paths out to other scales
    coding: list[Constraint] = field(default_factory=list)  # sums of loadings that are fixed
    powers: dict[int, int] = field(default_factory=dict)  # of c, for each row that has one
    is_convention: bool = True
    is_curve: bool = False  # its loadings shape its indicators' means, as in latent-basis growth

    @property
    def is_fixed(self) -> bool:
        """Whether it has markers and no free loading, as a growth factor does."""
        return bool(self.markers) and not self.loadings


def find_scales(diagram: Diagram, stated: Mapping[int, Prior]) -> dict[Node, Scale]:
    """The scale of each node without a unit. `stated` holds the user's priors by leader."""
    rows, ties = diagram.rows, list(_tied_nodes(diagram))
    unitless = dict.fromkeys(filter(diagram.is_unitless, diagram.nodes))
    links = ([node for node in nodes if node in unitless] for nodes in ties)
    scales = [Scale(nodes) for nodes in connected(unitless, links)]
    scale_of = {node: scale for scale in scales for node in scale.nodes}
    for k, row in enumerate(rows):
        if row.is_cell and not is_zero(row):
            _file(k, row, scale_of)
    meaningful = _meaningful_rows(diagram, stated, scale_of)
    beside_units = {node for nodes in ties if set(nodes) - unitless.keys() for node in nodes}
    for scale in scales:
        fixed = {k for k in scale.powers if not rows[k].free}
        ways = [scale.markers, scale.coding, fixed & set(scale.variances)]
        # A fixed path into a scale is for the scale at its other end to answer for.
        others = [k for k in fixed - {*scale.markers, *scale.variances} if not _from(k, diagram)]
        scale.is_curve = bool(scale.loadings) and all(
            _shapes_means(n, diagram) for n in scale.nodes
        )
        scale.is_convention = (
            bool(scale.variances)
            and sum(map(bool, ways)) == 1
            and all(name in diagram.latent for _, name in scale.nodes)
            and not (others or meaningful & scale.powers.keys() or beside_units & set(scale.nodes))
        )
    _pass_on(diagram, scales, scale_of)
    try:
        lower_order_first(diagram, scale_of)
    except CycleError:
        for scale in scales:
            scale.is_convention = False
    return scale_of


def lower_order_first(diagram: Diagram, scale_of: Mapping[Node, Scale]) -> list[Scale]:
    """The scales that are conventions, each after those of its indicators."""
    sorter: TopologicalSorter[Scale] = TopologicalSorter()
    for scale in (scale for scale in dict.fromkeys(scale_of.values()) if scale.is_convention):
        below = (scale_of.get(target(diagram.rows[k])) for k in scale.markers + scale.loadings)
        sorter.add(scale, *(x for x in below if x and x is not scale and x.is_convention))
    return list(sorter.static_order())


def _shapes_means(factor: Node, diagram: Diagram) -> bool:
    """Whether its mean is free, and its indicators have too few free origins to take that up."""
    paths = (diagram.rows[k] for k in diagram.outgoing[factor])
    indicators, leader = [target(row) for row in paths if row.op == "=~"], diagram.relations.leader
    origins = {
        leader[k]
        for node in indicators
        for part in diagram.parts(node)
        for k in (diagram.intercept.get(part, -1), *diagram.thresholds[part][:1])
        if k in leader
    }
    return diagram.has_free_intercept(factor) and len(origins) < len(indicators) - 1


def _from(k: int, diagram: Diagram) -> bool:
    return is_path(diagram.rows[k]) and diagram.is_unitless(source(diagram.rows[k]))


def _tied_nodes(diagram: Diagram) -> Iterator[list[Node]]:
    """The nodes that stand in the same place of tied rows."""
    for members in diagram.tied.values():
        tied = [diagram.rows[k] for k in members if diagram.rows[k].is_cell]
        if len(tied) > 1:
            yield [target(row) for row in tied]
            # An intercept's source is the constant, which has a unit.
            yield [source(row) if row.op != "|" else (row.block, "") for row in tied]


def _file(k: int, row: Row, scale_of: Mapping[Node, Scale]) -> None:
    own = scale_of.get(target(row))
    other = scale_of.get(source(row)) if len(row.variables) == 2 else None
    powers = Counter({own: 1})
    powers[other] += 1 if row.op == "~~" else -1
    for scale, power in powers.items():
        if scale and power:
            scale.powers[k] = power
    if own and row.role is Role.VARIANCE:
        own.variances.append(k)
    elif other and row.op == "=~" and row.free:
        other.loadings.append(k)
    elif other and other is not own and is_path(row) and not row.free:
        other.markers.append(k)


def _meaningful_rows(
    diagram: Diagram, stated: Mapping[int, Prior], scale_of: Mapping[Node, Scale]
) -> set[int]:
    """The rows of whose values the user has said something. Effect coding is filed with its scale."""
    rows, relations, found = diagram.rows, diagram.relations, set[int]()
    for leader, members in diagram.tied.items():
        prior, row = stated.get(leader), rows[leader]
        on_correlation = prior and row.role is Role.COVARIANCE and is_symmetric(row, prior)
        if (prior and not on_correlation) or any(rows[k].is_bounded for k in members):
            found.update(members)
    for constraint in relations.constraints:
        involved = rows_in(constraint, relations)
        weights, constant = linear_form(constraint, rows, relations) or ({}, 0.0)
        owners = {scale_of.get(source(rows[k])) if rows[k].op == "=~" else None for k in involved}
        if weights and constant and len(owners) == 1 and (owner := owners.pop()):
            owner.coding.append(constraint)
        elif constant or not weights or any(rows[k].op != "~1" for k in involved):
            found.update(involved)
        else:
            # Intercepts that sum to zero do so under any common scale.
            found.update(
                involved if len({scale_of.get(target(rows[k])) for k in involved}) > 1 else ()
            )
    for scale in dict.fromkeys(scale_of.values()):
        forms = [linear_form(constraint, rows, relations) for constraint in scale.coding]
        if any(form != forms[0] for form in forms):
            found.update(scale.loadings)
    return found


def _pass_on(diagram: Diagram, scales: list[Scale], scale_of: Mapping[Node, Scale]) -> None:
    """A scale can change only if the scale at the other end of each fixed path into it can follow."""
    below = defaultdict(set)
    for scale in scales:
        setting = scale.markers + (scale.loadings if scale.coding else [])
        below[scale] = {scale_of.get(target(diagram.rows[k])) for k in setting}
        for other in below[scale] if scale.markers and len(below[scale]) > 1 else ():
            if other:
                other.is_convention = False
    waiting = [scale for scale in scales if not scale.is_convention]
    while waiting:
        for other in below[waiting.pop()]:
            if other and other.is_convention:
                other.is_convention = False
                waiting.append(other)
