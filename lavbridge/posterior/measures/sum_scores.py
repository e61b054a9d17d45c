"""Which items make up each factor's sum score, and which of them run against the factor."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Bools, Floats
from lavbridge.density.values import implied_moments, in_chunks
from lavbridge.errors import ModelError, listing, suggestion
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.moments import diagonals, with_covariates

_N_DRAWS = 200
_NARROW_SD = 0.35  # of a prior around zero, for the standardized loading
_MINOR_SHARE = 0.5  # of the indicator's strongest standardized loading

type Items = Mapping[str, str | Iterable[str]]
type _Loading = tuple[int, int, int]  # block, factor's node, indicator's node


class SumScore(NamedTuple):
    """Of one factor in one block. Factor and items are nodes of the graph."""

    block: int
    factor: int
    items: list[int]
    against: Bools  # the items to reverse, so that the sum rises with the factor's scores
    left_out: list[int]  # cross-loading items


def sum_scores(posterior: Posterior, chosen: Items | None = None) -> list[SumScore]:
    """Over the `chosen` items, or else the main indicators of a factor and of those below it."""
    spec, values = posterior.spec, posterior.reported_draws(posterior.spaced(_N_DRAWS))
    rows, sds = _loading_rows(spec), _node_sds(spec, values)
    main = rows.keys() - _cross_loadings(spec, values, sds)
    named, found = _named_items(spec, {} if chosen is None else chosen), []
    for block, factor in dict.fromkeys(key[:2] for key in rows):
        every = _items_below(spec, rows, block, factor)
        if items := named.get(factor) or _items_below(spec, main, block, factor) or every:
            _check_present(spec, named.get(factor, []), sds[:, block], factor)
            item_sds = np.maximum(sds[:, block, items], 1e-300)
            loadings = loadings_on(spec, values, block, factor)[:, items] / item_sds
            left_out = [j for j in every if j not in items and factor not in named]
            against = _keyed_against(loadings * sds[:, block, [factor]])
            found.append(SumScore(block, factor, items, against, left_out))
    return found


def loadings_on(spec: Spec, values: Floats, block: int, factor: int) -> Floats:
    """Each node's loading (draw, node), summed over the paths through lower-order factors."""
    own = [(f, j, k) for (b, f, j), k in _loading_rows(spec).items() if b == block]
    total, step = np.zeros((2, len(values), len(spec.graph.nodes)))
    step[:, factor] = 1.0
    for _ in {f for f, _, _ in own}:
        above, step = step, np.zeros(step.shape)
        for f, j, k in own:
            step[:, j] += above[:, f] * values[:, k]
        total += step
        if not step.any():
            break
    return np.asarray(total)


def direction_note(posterior: Posterior) -> str:
    """Names the factors on which most items load negatively, or nothing."""
    spec = posterior.spec
    if posterior.sample.prior_only or Trait.PATHS not in posterior.family.traits:
        return ""
    free = [k for k in _loading_rows(spec).values() if spec.rows[k].free]
    if not free or not (posterior.oriented[..., free] < 0).any():
        return ""
    estimated = {spec.rows[k].lhs for k in free}
    turned = [own.factor for own in sum_scores(posterior) if own.against.mean() > 0.5]
    names = [spec.graph.nodes[f] for f in dict.fromkeys(turned) if spec.graph.nodes[f] in estimated]
    if not names:
        return ""
    return (
        f"Most items of {listing(names)} load negatively, so a high score on the factor means low "
        "values on them, and its paths and correlations have their signs accordingly. To turn a "
        "factor round, list one of those items first."
    )


def _loading_rows(spec: Spec) -> dict[_Loading, int]:
    node = {name: j for j, name in enumerate(spec.graph.nodes)}
    return {
        (row.block, node[row.lhs], node[row.rhs]): k
        for k, row in enumerate(spec.rows)
        if row.is_cell and row.op == "=~" and (row.free or row.value != 0)
    }


def _node_sds(spec: Spec, values: Floats) -> Floats:
    """Shaped (draw, block, node). Heavy tails, which may have no SD, count by their scale."""
    found = [
        diagonals(with_covariates(spec, *implied_moments(spec.graph, chunk)))
        for chunk in in_chunks(spec.graph, values)
    ]
    return np.sqrt(np.maximum(np.concatenate(found)[..., len(spec.graph.covariates) :], 0.0))


def _cross_loadings(spec: Spec, values: Floats, sds: Floats) -> set[_Loading]:
    """Free loadings that are minor beside another of their indicator's, in all groups alike."""
    rows, n_levels = _loading_rows(spec), spec.graph.n_levels
    size, narrow = {}, set()
    for (b, f, j), k in rows.items():
        unit = sds[:, b, f] / np.maximum(sds[:, b, j], 1e-300)
        size[b, f, j] = np.median(abs(values[:, k]) * unit)
        prior = spec.priors.get(spec.relations.leader.get(k, -1))
        mu, sigma = (prior.location_scale if prior else None) or (np.nan, np.nan)
        if mu == 0 and sigma * np.median(unit) < _NARROW_SD:
            narrow.add((b, f, j))
    wide, factors = rows.keys() - narrow, defaultdict(list)
    for b, f, j in wide:
        factors[b, j].append(f)
    minor = {(b, f, j) for b, f, j in narrow if factors[b, j]} | {
        (b, f, j)
        for b, f, j in wide
        for other in factors[b, j]
        if spec.rows[rows[b, f, j]].free
        and size[b, f, j] < _MINOR_SHARE * size[b, other, j]
        and not _is_bifactor(spec, wide, b, f, other)
    }
    kept = {(b % n_levels, f, j) for b, f, j in rows.keys() - minor}
    return {(b, f, j) for b, f, j in minor if (b % n_levels, f, j) not in kept}


def _is_bifactor(spec: Spec, loadings: set[_Loading], block: int, *pair: int) -> bool:
    """Whether two factors are uncorrelated, and one has all of the other's items and more."""
    first, second = (set(_items_below(spec, loadings, block, f)) for f in pair)
    names = {spec.graph.nodes[f] for f in pair}
    return (first < second or second < first) and not any(
        row.op == "~~" and row.free and row.block == block and {row.lhs, row.rhs} == names
        for row in spec.rows
    )


def _items_below(spec: Spec, loadings: Iterable[_Loading], block: int, factor: int) -> list[int]:
    reached = {factor}
    while more := {j for b, f, j in loadings if b == block and f in reached} - reached:
        reached |= more
    return sorted(j for j in reached if j < len(spec.graph.observed))


def _named_items(spec: Spec, chosen: Items) -> dict[int, list[int]]:
    if not isinstance(chosen, Mapping):
        raise ModelError('items must give each factor its items, as in {"f": ["x1", "x2", "x3"]}.')
    nodes, observed, found = spec.graph.nodes, spec.graph.observed, {}
    factors = [nodes[f] for _, f, _ in _loading_rows(spec)]
    for factor, given in chosen.items():
        if factor not in factors:
            hint = suggestion(str(factor), factors)
            raise ModelError(f"items names {factor!r}, which is not a factor of the model.{hint}")
        names = (
            list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        )
        if not names or len(set(map(str, names))) < len(names):
            raise ModelError(f"items must name one or more items for {factor!r}, each once.")
        for name in names:
            if name not in observed:
                hint = suggestion(str(name), observed)
                raise ModelError(f"items names {name!r}, which is not an item of the model.{hint}")
        found[nodes.index(factor)] = sorted(map(observed.index, names))
    return found


def _check_present(spec: Spec, items: list[int], sds: Floats, factor: int) -> None:
    if absent := [spec.graph.nodes[j] for j in items if not sds[:, j].any()]:
        raise ModelError(
            f"items names {listing(absent)}, which {spec.graph.nodes[factor]}'s group or level "
            "does not have. Name only its own variables."
        )


def _keyed_against(loadings: Floats) -> Bools:
    """From standardized loadings (draw, item). An item of doubtful sign goes with most others."""
    negative, positive = ((sign * loadings > 0).mean(axis=0) > 0.975 for sign in (-1, 1))
    strongest = np.median(loadings[:, (loadings**2).mean(axis=0).argmax()])
    most_negative = (negative.sum() - positive.sum() or -strongest) > 0
    return np.asarray(~positive if most_negative and negative.any() else negative)
