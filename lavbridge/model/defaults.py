"""Priors on single parameters: from the syntax, from their class, or by default."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from statistics import geometric_mean

from lavbridge.errors import ModelError, listing, suggestion
from lavbridge.model.constraints import Relations
from lavbridge.model.default_priors.plan import MEAN_WIDTH, has_joint_default, rounded_center
from lavbridge.model.default_priors.tracing import Setting
from lavbridge.model.diagram import Node
from lavbridge.model.graph import covariance_blocks
from lavbridge.model.priors import Prior, parse_prior
from lavbridge.model.table import Role, Row


def dpriors() -> dict[str, str]:
    """blavaan's default priors by class. Unlike ours, they do not follow the data's units."""
    return {
        "nu": "normal(0,32)",
        "alpha": "normal(0,10)",
        "lambda": "normal(0,10)",
        "beta": "normal(0,10)",
        "theta": "gamma(1,.5)[sd]",
        "psi": "gamma(1,.5)[sd]",
        "rho": "beta(1,1)",
        "tau": "normal(0,1.5)",
    }


PRIOR_CLASSES = (*dpriors(), "class_odds", "class_slopes")
_UNIFORM_CORRELATION = Prior("beta", (1.0, 1.0))


def class_priors(
    given: Mapping[str, str] | None, known: Collection[str] = PRIOR_CLASSES
) -> dict[str, Prior]:
    """Parse the `priors` keyword."""
    if not isinstance(given, Mapping | None):
        raise ModelError(
            'priors must map classes to prior strings, as in {"lambda": "normal(1,.5)"}.'
        )
    for name, text in (given or {}).items():
        if name not in known:
            raise ModelError(
                f"There is no prior class {name!r}.{suggestion(name, known)} The classes are {listing(known, most=20)}."
            )
        if not isinstance(text, str):
            raise ModelError(f'The prior for {name!r} must be a string such as "normal(0,1)".')
    return {name: parse_prior(text) for name, text in (given or {}).items()}


def stated_priors(
    rows: Sequence[Row], relations: Relations, by_class: Mapping[str, Prior]
) -> dict[int, Prior]:
    """The prior that the syntax or its class gives each leader, if any."""
    for row in rows:
        if row.prior is not None and not row.free and not _free_elsewhere(row, rows):
            raise ModelError(
                f"{row.name} has the prior {row.prior} but is fixed. Free it with NA*, or drop the prior."
            )
    tied = defaultdict(list)
    for k, leader in relations.leader.items():
        tied[leader].append(rows[k])
    priors = {}
    for leader, members in tied.items():
        explicit = _explicit(members)
        if explicit and leader in relations.nonlinear:
            raise ModelError(
                f"{members[0].name} is set by an equality, so its prior {explicit} has no effect. Drop it."
            )
        takes_class = leader not in relations.without_prior and not members[0].modelled_covariate
        if prior := explicit or (by_class.get(members[0].prior_class) if takes_class else None):
            _check_suits(members[0], prior)
            priors[leader] = prior
    return priors


def own_priors(setting: Setting, stated: Mapping[int, Prior]) -> dict[int, Prior]:
    """The stated priors, and the defaults that are a distribution of one parameter."""
    diagram, priors = setting.diagram, dict(stated)
    for leader, members in diagram.tied.items():
        if not (
            leader in stated
            or leader in diagram.relations.without_prior
            or has_joint_default(diagram, leader)
        ):
            priors[leader] = _default([diagram.rows[k] for k in members], setting)
    priors |= _factor_correlations(setting, priors.keys() - stated.keys())
    for _, nodes, cells in covariance_blocks(diagram.graph):
        _spread_joint_prior(diagram.rows, diagram.relations, priors, nodes, cells)
    return priors


def _is_measured(node: Node, setting: Setting) -> bool:
    """Whether it is a factor, but not one with time scores, whose correlations err away from zero."""
    if node[1] not in setting.diagram.latent:
        return False
    return len({setting.diagram.rows[k].value for k in setting.scale_of[node].markers}) < 2


def _factor_correlations(setting: Setting, by_default: Collection[int]) -> dict[int, Prior]:
    """For full blocks of factors. A uniform prior would pull these poorly known values towards zero."""
    graph, relations, found = setting.diagram.graph, setting.diagram.relations, []
    for block, nodes, cells in covariance_blocks(graph):
        own = [k for (i, j), k in cells.items() if i < j]
        if (
            all(_is_measured((block, graph.nodes[j]), setting) for j in nodes)
            and len(own) == math.comb(len(nodes), 2)
            and {relations.leader.get(k) for k in own} == set(own)
            and all(k in by_default for k in own)
        ):
            found += own
    return dict.fromkeys(found, Prior("lkj_corr", (0.5,)))


def _free_elsewhere(row: Row, rows: Sequence[Row]) -> bool:
    """A prior on a row that is fixed in one group reaches the groups in which it is free."""
    return any(
        other.free
        and (other.lhs, other.op, other.rhs, other.level) == (row.lhs, row.op, row.rhs, row.level)
        for other in rows
    )


def _explicit(members: list[Row]) -> Prior | None:
    given = {row.prior: row.name for row in members if row.prior is not None}
    if len(given) > 1:
        both = " and ".join(f"{prior} on {name}" for prior, name in given.items())
        raise ModelError(f"Tied parameters have one prior, but the syntax gives {both}.")
    return next(iter(given), None)


def _default(members: list[Row], setting: Setting) -> Prior:
    """In the data's units, pooled over tied rows."""
    first, graph = members[0], setting.diagram.graph
    if first.default is not None:
        return first.default
    if first.role is Role.COVARIANCE:
        return _UNIFORM_CORRELATION
    unit = geometric_mean(setting.units.of(row) for row in members)
    if first.role is Role.VARIANCE:
        if len({row.group for row in members}) < len(graph.logits):
            # The likelihood has no bound as a class shrinks onto equal values. This vanishes faster.
            return Prior("inv_gamma", (1.5, _rounded(0.05 * unit)), "var")
        if all(row.level > 1 for row in members):
            # Few clusters say little, and a wider prior pulls standardized loadings down.
            sd = geometric_mean(setting.unit((row.block, row.lhs)) for row in members)
            return Prior("gamma", (1.0, _rounded(1 / sd)), "sd")
        return Prior("gamma", (1.0, _rounded(0.5 / math.sqrt(unit))), "sd")
    # A modelled covariate's mean, or an intercept that is tied to a slope.
    sd = _rounded(MEAN_WIDTH * unit)
    center = setting.sample_mean.get(first.lhs, 0.0) if first.modelled_covariate else 0.0
    return Prior("normal", (rounded_center(center, sd), sd))


def _rounded(number: float) -> float:
    return float(f"{number:.4g}")


def _check_suits(row: Row, prior: Prior) -> None:
    needs = {"lkj_corr": Role.COVARIANCE, "inv_wishart": Role.VARIANCE}.get(prior.family)
    lower, upper = prior.support
    is_logit = row.prior_class in ("class_odds", "class_slopes")
    if is_logit and (prior.family != "normal" or prior.arguments[0] != 0):
        problem = "it must be normal(0,s), which holds between any two classes and favours none"
    elif prior.scale and (row.role is not Role.VARIANCE or prior.is_joint):
        problem = f"[{prior.scale}] applies only to the prior of a single variance"
    elif needs is not None and row.role is not needs:
        problem = f"{prior.family} is a prior for a {needs}"
    elif row.role is Role.VARIANCE and upper <= 0:
        problem = "a variance is positive"
    elif row.role is Role.COVARIANCE and (upper <= -1 or lower >= 1):
        problem = "a covariance's prior is on the correlation, between -1 and 1"
    else:
        return
    raise ModelError(f"The prior {prior} does not suit {row.name}: {problem}.")


def _spread_joint_prior(
    rows: Sequence[Row],
    relations: Relations,
    priors: dict[int, Prior],
    nodes: list[int],
    cells: Mapping[tuple[int, int], int],
) -> None:
    """Check that a prior on a whole block has the block to itself, and give it to every cell."""
    leaders = {pair: relations.leader.get(k, -1) for pair, k in cells.items() if pair[0] <= pair[1]}
    joint = {priors[k] for k in leaders.values() if k in priors and priors[k].is_joint}
    if not joint:
        return
    prior = min(joint, key=lambda p: p.family)
    names = listing(rows[cells[i, i]].lhs for i in nodes if (i, i) in cells)
    if prior.family == "lkj_corr":
        if len(joint) > 1:
            raise ModelError(f"The correlations among {names} have more than one lkj_corr prior.")
        return
    own = set(leaders.values()) & set(relations.parameters)
    variances = {priors.get(leaders.get((i, i), -1)) for i in nodes}
    explicit = {rows[k].prior for k in cells.values()} - {None, prior}
    # A block that repeats another one whole shares its prior; one that repeats a part cannot.
    whole = len({relations.leader.get(k) == k for k in cells.values()}) == 1
    if (
        len(own) < len(nodes) * (len(nodes) + 1) // 2
        or variances != {prior}
        or explicit
        or not whole
    ):
        raise ModelError(
            f"{prior} needs the variances and covariances of {names} to be free, untied and under no other prior."
        )
    if prior.arguments[0] <= len(nodes) - 1:
        raise ModelError(
            f"{prior} is improper on the {len(nodes)} variables {names}: df must exceed {len(nodes) - 1}."
        )
    priors.update(dict.fromkeys(own, prior))
