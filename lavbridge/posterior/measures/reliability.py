"""Omega: the share of a sum score's variance that its factor explains."""

from collections import defaultdict

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.density.values import implied_moments, in_chunks
from lavbridge.errors import ModelError, listing
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.measures.effort import flat, step_for
from lavbridge.posterior.measures.observed import category_bounds, is_ordinal, with_covariates
from lavbridge.posterior.tables import summarize

_MAX_TERMS = 200


def reliability(
    posterior: Posterior, prob: float = 0.95, interval: str = "eti", scale: str | None = None
) -> pd.DataFrame:
    """A row for each factor in each group and level."""
    spec, graph = posterior.spec, posterior.spec.graph
    scale = _checked_scale(spec, scale)
    scales, of_codes = _scales(spec), scale == "response" and bool(spec.data.categories)
    values = flat(posterior.values[:, :: step_for(posterior, 2000) if of_codes else 1])
    omegas, covariances = defaultdict(list), defaultdict(list)
    for chunk in in_chunks(graph, values):
        mean, cov = implied_moments(graph, chunk)
        cov = with_covariates(spec, mean, cov)[..., graph.n_z - 1 :, graph.n_z - 1 :]
        bounds = category_bounds(spec, chunk)
        for (block, factor), items in scales.items():
            among, own = cov[:, block][:, items][:, :, items], cov[:, block, factor]
            with np.errstate(divide="ignore", invalid="ignore"):
                loadings = own[:, items] / np.sqrt(own[:, [factor]])
            covariances[block, factor].append(
                loadings * np.where(loadings.sum(axis=1) < 0, -1, 1)[:, None]
            )
            if of_codes:
                cuts = bounds[:, block, items, 1:-1] - mean[:, block, items, :1]
                omegas[block, factor].append(
                    _omega_of_codes(loadings, among, cuts, is_ordinal(spec)[items])
                )
            else:
                omegas[block, factor].append(loadings.sum(axis=1) ** 2 / among.sum(axis=(1, 2)))
    frame = pd.DataFrame(
        [
            (graph.nodes[f], b // graph.n_levels + 1, b % graph.n_levels + 1, scale)
            for b, f in scales
        ],
        columns=["factor", "group", "level", "scale"],
    )
    notes = [_note(spec, items, np.concatenate(covariances[key])) for key, items in scales.items()]
    draws = np.column_stack([np.concatenate(omegas[key]) for key in scales])
    return frame.assign(**summarize(draws, prob, interval), note=notes)


def _checked_scale(spec: Spec, scale: str | None) -> str:
    only_link = bool(spec.data.categories) and spec.graph.n_levels > 1
    if scale not in (None, "response", "link"):
        raise ModelError(f'scale must be "response" or "link", not {scale!r}.')
    if scale == "response" and only_link:
        raise ModelError(
            'The codes of ordinal items do not split into two levels. Use scale="link".'
        )
    return scale or ("link" if only_link else "response")


def _scales(spec: Spec) -> dict[tuple[int, int], list[int]]:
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


def _note(spec: Spec, items: list[int], loadings: Floats) -> str:
    against = [spec.graph.observed[j] for j in np.array(items)[(loadings < 0).mean(axis=0) > 0.975]]
    return f"summed as coded, though keyed the other way: {listing(against)}" if against else ""


def _omega_of_codes(loadings: Floats, cov: Floats, cuts: Floats, ordinal: Floats) -> Floats:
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
