"""Omega: the share of a sum score's variance that its factor explains."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools, Floats
from lavbridge.density.links import category_probabilities
from lavbridge.density.values import as_rows, implied_moments, in_chunks
from lavbridge.errors import ModelError, listing
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families import family_of
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.moments import diagonals, over_sds, with_covariates
from lavbridge.posterior.nodes import cuts_of, ordinal_nodes, residual_variances
from lavbridge.posterior.tables import summarize

_MAX_TERMS, _SMOOTH_TERMS = 200, 40

type _Scales = dict[tuple[int, int], list[int]]
type _Expansion = tuple[Floats, Iterator[Floats]]  # codes' variances, and their a_1, a_2, ...


class _Moments(NamedTuple):
    """Some draws, with all nodes' means and their covariance, covariates' share included."""

    values: Floats
    mean: Floats
    cov: Floats


def reliability(
    posterior: Posterior,
    prob: float = 0.95,
    interval: str = "eti",
    scale: str | None = None,
    reverse: bool = True,
) -> pd.DataFrame:
    """A row for each factor in each group and level."""
    spec, graph = posterior.spec, posterior.spec.graph
    posterior.family.require(Trait.PATHS, "reliability()")
    scale = _checked_scale(posterior, scale)
    scales, of_codes = _scales(spec), scale == "response" and bool(spec.data.categories)
    step = posterior.step_for(2000 if spec.link == "probit" else 500) if of_codes else 1
    against = _keyed_against(spec, scales, posterior.reported_draws(posterior.spaced(200)))
    omegas = defaultdict(list)
    for part in posterior.parts:
        for moments in _node_moments(part.spec, as_rows(part.reported()[:, ::step]), of_codes):
            for key, items in scales.items():
                signs = np.where(against[key] & reverse, -1.0, 1.0)
                omegas[key].append(_omega(part.spec, moments, key, items, signs, of_codes))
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


def _node_moments(spec: Spec, values: Floats, of_codes: bool = False) -> Iterator[_Moments]:
    """Some draws at a time. For its code, a logistic item stands for its linear predictor."""
    q, items = len(spec.graph.covariates), np.flatnonzero(ordinal_nodes(spec))
    for chunk in in_chunks(spec.graph, values):
        linear = of_codes and spec.link != "probit"
        mean, cov = implied_moments(
            spec.graph, chunk if linear else family_of(spec).as_variances(chunk)
        )
        if linear:
            cov[..., items, items] -= residual_variances(spec, chunk)[..., items]
        yield _Moments(chunk, mean, with_covariates(spec, mean, cov)[..., q:, q:])


def _omega(
    spec: Spec,
    moments: _Moments,
    key: tuple[int, int],
    items: list[int],
    signs: Floats,
    of_codes: bool,
) -> Floats:
    """At each draw, for the sum of one factor's items, each with its sign."""
    (block, factor), cov = key, moments.cov[:, key[0]]
    among, loadings = cov[:, items][:, :, items], _loadings(cov, factor)[:, items]
    if not of_codes:
        return np.asarray((loadings @ signs) ** 2 / (among @ signs @ signs))
    sd = np.sqrt(np.maximum(diagonals(among), 1e-300))
    cuts = cuts_of(spec, moments.values)[:, block, items, 1:-1] - moments.mean[:, block, items, :1]
    if spec.link == "probit":
        variances, terms = _probit_expansion(cuts / sd[..., None])
    else:
        scale = np.sqrt(residual_variances(spec, moments.values)[:, block, items])
        variances, terms = _logistic_expansion(spec.link, cuts / scale[..., None], sd / scale)
    ordinal = ordinal_nodes(spec)[items]
    return _omega_of_codes(
        loadings / sd,
        over_sds(among, sd),
        np.where(ordinal, variances, sd**2),
        (signs * np.where(ordinal, term, sd * (k == 0)) for k, term in enumerate(terms)),
    )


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


def _checked_scale(posterior: Posterior, scale: str | None) -> str:
    spec, family = posterior.spec, posterior.family
    only_link = bool(spec.data.categories) and spec.graph.n_levels > 1
    if scale not in (None, "response", "link"):
        raise ModelError(f'scale must be "response" or "link", not {scale!r}.')
    if scale == "response" and only_link:
        raise ModelError(
            'The codes of ordinal items do not split into two levels. Use scale="link".'
        )
    if not spec.data.categories:
        return scale or "response"
    scale = scale or (
        "link" if only_link or Trait.NORMAL_FACTORS not in family.traits else "response"
    )
    needed, other = (
        (Trait.LINK_SCALE, "response") if scale == "link" else (Trait.NORMAL_FACTORS, "link")
    )
    family.require(needed, f'reliability(scale="{scale}")', f'Try scale="{other}".')
    return scale


def _scales(spec: Spec) -> _Scales:
    """For each block and factor, the observed nodes that measure it or its lower-order factors."""
    node, p = {name: j for j, name in enumerate(spec.graph.nodes)}, len(spec.graph.observed)
    indicators = defaultdict(set)
    for row in spec.rows:
        if row.is_cell and row.op == "=~" and (row.free or row.value != 0):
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


def _omega_of_codes(
    with_factor: Floats, correlation: Floats, variances: Floats, terms: Iterator[Floats]
) -> Floats:
    """Green and Yang's (2009) omega, by expanding each item's code in Hermite polynomials.

    With coefficients a_k and b_k, codes whose normal causes correlate r have the covariance
    sum_k a_k b_k r^k.
    """
    among = correlation * ~np.eye(correlation.shape[1], dtype=bool)
    total, explained, power = variances.sum(axis=1), np.zeros(len(among)), np.ones(among.shape)
    for k, coefficients in enumerate(terms, 1):
        power *= among
        explained += (coefficients * with_factor**k).sum(axis=1) ** 2
        total += np.einsum("si,sij,sj->s", coefficients, power, coefficients)
        if max(abs(power).max(), abs(with_factor).max() ** (2 * k)) < 1e-5:
            break
    return np.asarray(explained / total)


def _hermite_functions(z: Floats) -> Iterator[Floats]:
    """The normal density times He_k(z) / sqrt(k!), from k = 0."""
    older, hermite = np.zeros(z.shape), np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    for k in range(1, _MAX_TERMS):
        yield hermite
        older, hermite = hermite, (z * hermite - np.sqrt(k - 1) * older) / np.sqrt(k)


def _probit_expansion(cuts: Floats) -> _Expansion:
    """In the standardized y*, in closed form."""
    from scipy.special import ndtr

    cuts = np.clip(cuts, -30.0, 30.0)
    above = ndtr(-cuts)
    variances = above @ (2.0 * np.arange(cuts.shape[2]) + 1) - above.sum(axis=2) ** 2
    functions = enumerate(_hermite_functions(cuts), 1)
    return variances, (hermite.sum(axis=2) / np.sqrt(k) for k, hermite in functions)


def _logistic_expansion(link: str, cuts: Floats, sd: Floats) -> _Expansion:
    """In the standardized linear predictor, by quadrature."""
    z, step = np.linspace(-8.0, 8.0, 81, retstep=True)
    codes, cuts = np.arange(cuts.shape[2] + 1.0), np.minimum(cuts, 1e4)
    powers = np.column_stack([codes, codes**2])
    by_point = [category_probabilities(link, cuts - x * sd[..., None]) @ powers for x in z]
    expected, squares = np.moveaxis(np.array(by_point), (3, 0), (0, 3))
    weights = step * np.array(list(islice(_hermite_functions(z), _SMOOTH_TERMS)))
    variances = squares @ weights[0] - (expected @ weights[0]) ** 2
    return variances, (expected @ row for row in weights[1:])
