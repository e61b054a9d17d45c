"""Omega: the share of a sum score's variance that its factor explains."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools, Floats
from lavbridge.density.values import implied_moments, in_chunks
from lavbridge.errors import ModelError, listing
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.measures.effort import flat, step_for
from lavbridge.posterior.measures.observed import with_covariates
from lavbridge.posterior.people.layers import cuts_of, ordinal_nodes
from lavbridge.posterior.tables import summarize

_MAX_TERMS = 200

type _Scales = dict[tuple[int, int], list[int]]


def reliability(
    posterior: Posterior,
    prob: float = 0.95,
    interval: str = "eti",
    scale: str | None = None,
    reverse: bool = True,
) -> pd.DataFrame:
    """A row for each factor in each group and level."""
    posterior.family.require(Trait.NORMAL, "reliability()")
    spec, graph = posterior.spec, posterior.spec.graph
    scale = _checked_scale(spec, scale)
    scales, of_codes = _scales(spec), scale == "response" and bool(spec.data.categories)
    values = flat(posterior.values[:, :: step_for(posterior, 2000) if of_codes else 1])
    against = _keyed_against(spec, scales, values[:: 1 + len(values) // 200])
    omegas = defaultdict(list)
    for chunk, mean, cov in _node_moments(spec, values):
        for (block, factor), items in scales.items():
            signs = np.where(against[block, factor] & reverse, -1.0, 1.0)
            among = cov[:, block][:, items][:, :, items] * np.outer(signs, signs)
            loadings = _loadings(cov[:, block], factor)[:, items] * signs
            if of_codes:
                cuts = cuts_of(spec, chunk)[:, block, items, 1:-1] - mean[:, block, items, :1]
                cuts = np.sort(cuts * np.where(np.isfinite(cuts), signs[:, None], 1.0))
                omega = _omega_of_codes(loadings, among, cuts, ordinal_nodes(spec)[items])
            else:
                omega = loadings.sum(axis=1) ** 2 / among.sum(axis=(1, 2))
            omegas[block, factor].append(omega)
    frame = pd.DataFrame(
        [
            (graph.nodes[f], b // graph.n_levels + 1, b % graph.n_levels + 1, len(items), scale)
            for (b, f), items in scales.items()
        ],
        columns=["factor", "group", "level", "n_items", "scale"],
    )
    names = [np.array(graph.observed)[items][against[key]] for key, items in scales.items()]
    how = "reversed before summing" if reverse else "keyed the other way, but summed as coded"
    return frame.assign(
        **summarize(
            np.column_stack([np.concatenate(omegas[key]) for key in scales]), prob, interval
        ),
        note=[f"{how}: {listing(own, most=len(own))}" if len(own) else "" for own in names],
    )


def _node_moments(spec: Spec, values: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Some draws at a time, with all nodes' means and their covariance, covariates' share included."""
    q = len(spec.graph.covariates)
    for chunk in in_chunks(spec.graph, values):
        mean, cov = implied_moments(spec.graph, chunk)
        yield chunk, mean, with_covariates(spec, mean, cov)[..., q:, q:]


def _loadings(cov: Floats, factor: int) -> Floats:
    """Each node's covariance with the standardized factor."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return cov[:, factor] / np.sqrt(cov[:, factor, [factor]])


def _keyed_against(spec: Spec, scales: _Scales, values: Floats) -> dict[tuple[int, int], Bools]:
    """The items that, in nearly all draws, run against their scale's strongest item."""
    covs = np.concatenate([cov for _, _, cov in _node_moments(spec, values)])
    against = {}
    for (block, factor), items in scales.items():
        loadings = _loadings(covs[:, block], factor)[:, items]
        strength = (loadings**2 / covs[:, block, items, items]).mean(axis=0)
        agree = (loadings * loadings[:, [strength.argmax()]] > 0).mean(axis=0)
        # Either side could be reversed; the smaller one is.
        opposed, along = agree < 0.025, agree > 0.975
        against[block, factor] = along if 0 < along.sum() < opposed.sum() else opposed
    return against


def _checked_scale(spec: Spec, scale: str | None) -> str:
    only_link = bool(spec.data.categories) and spec.graph.n_levels > 1
    if scale not in (None, "response", "link"):
        raise ModelError(f'scale must be "response" or "link", not {scale!r}.')
    if scale == "response" and only_link:
        raise ModelError(
            'The codes of ordinal items do not split into two levels. Use scale="link".'
        )
    return scale or ("link" if only_link else "response")


def _scales(spec: Spec) -> _Scales:
    """For each block and factor, the observed nodes that measure it or its lower-order factors."""
    node, p = {name: j for j, name in enumerate(spec.graph.nodes)}, len(spec.graph.observed)
    indicators = defaultdict(set)
    for row in spec.rows:
        if row.op == "=~" and (row.free or row.value != 0):
            indicators[row.block, node[row.lhs]].add(node[row.rhs])
    scales = {}
    for block, factor in indicators:
        reached = {factor}
        while more := {j for i in reached for j in indicators.get((block, i), ())} - reached:
            reached |= more
        if items := sorted(j for j in reached if j < p):
            scales[block, factor] = items
    if not scales:
        raise ModelError(
            "reliability() needs a factor with observed indicators, and the model has none."
        )
    return scales


def _omega_of_codes(loadings: Floats, cov: Floats, cuts: Floats, ordinal: Bools) -> Floats:
    """Green and Yang's (2009) omega, by expanding each item's code in Hermite polynomials of its y*.

    With coefficients a_k, codes whose y* correlate r have the covariance sum_k a_k b_k r^k.
    """
    from scipy.special import ndtr

    sd = np.sqrt(np.diagonal(cov, axis1=1, axis2=2))
    with_factor, cuts = loadings / sd, np.clip(cuts / sd[..., None], -30.0, 30.0)
    among = cov / (sd[:, :, None] * sd[:, None, :]) * ~np.eye(len(ordinal), dtype=bool)
    above = ndtr(-cuts)
    squares = above @ (2.0 * np.arange(cuts.shape[2]) + 1)
    total = np.where(ordinal, squares - above.sum(axis=2) ** 2, sd**2).sum(axis=1)
    explained, power = np.zeros(len(sd)), np.ones(among.shape)
    older, hermite = np.zeros(cuts.shape), np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
    for k in range(1, _MAX_TERMS):
        coefficients = np.where(ordinal, hermite.sum(axis=2) / np.sqrt(k), sd * (k == 1))
        power *= among
        explained += (coefficients * with_factor**k).sum(axis=1) ** 2
        total += np.einsum("si,sij,sj->s", coefficients, power, coefficients)
        if max(abs(power).max(), abs(with_factor).max() ** (2 * k)) < 1e-5:
            break
        older, hermite = hermite, (cuts * hermite - np.sqrt(k - 1) * older) / np.sqrt(k)
    return explained / total
