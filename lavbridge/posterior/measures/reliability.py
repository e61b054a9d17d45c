"""Omega: the share of a sum score's variance that its factor explains."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.density.links import category_probabilities
from lavbridge.density.values import as_rows, implied_moments, in_chunks
from lavbridge.errors import ModelError, listing
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families import family_of
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.measures.sum_scores import Items, SumScore, loadings_on, sum_scores
from lavbridge.posterior.moments import diagonals, over_sds, with_covariates
from lavbridge.posterior.nodes import cuts_of, ordinal_nodes, residual_variances
from lavbridge.posterior.tables import summarize

_MAX_TERMS, _SMOOTH_TERMS = 200, 40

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
    items: Items | None = None,
) -> pd.DataFrame:
    """A row for each factor in each group and level."""
    spec, graph = posterior.spec, posterior.spec.graph
    posterior.family.require(Trait.PATHS, "reliability()")
    scale = _checked_scale(posterior, scale)
    sums, of_codes = (
        sum_scores(posterior, items),
        scale == "response" and bool(spec.data.categories),
    )
    if not sums:
        raise ModelError(
            "reliability() needs a factor with observed indicators, and the model has none."
        )
    step = posterior.step_for(2000 if spec.link == "probit" else 500) if of_codes else 1

    def omegas(part: Posterior) -> Floats:
        chunks = _node_moments(part.spec, as_rows(part.oriented[:, ::step]), of_codes)
        return np.hstack(
            [
                [_omega(part.spec, moments, own, reverse, of_codes) for own in sums]
                for moments in chunks
            ]
        ).T

    frame = pd.DataFrame(
        [
            (graph.nodes[f], b // graph.n_levels + 1, b % graph.n_levels + 1, len(summed), scale)
            for b, f, summed, *_ in sums
        ],
        columns=["factor", "group", "level", "n_items", "scale"],
    )
    return frame.assign(
        **summarize(posterior.stack(omegas), prob, interval),
        note=[_note(spec, own, reverse) for own in sums],
    )


def _note(spec: Spec, summed: SumScore, reverse: bool) -> str:
    names = np.array(spec.graph.observed)
    how = "reversed before summing" if reverse else "run against the factor, but summed as coded"
    lists = {
        "cross-loading items left out": names[summed.left_out],
        how: names[summed.items][summed.against],
    }
    return "; ".join(
        f"{what}: {listing(own, most=len(own))}" for what, own in lists.items() if len(own)
    )


def _node_moments(spec: Spec, values: Floats, of_codes: bool) -> Iterator[_Moments]:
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
    spec: Spec, moments: _Moments, summed: SumScore, reverse: bool, of_codes: bool
) -> Floats:
    """At each draw. Only the loadings count, and not what reaches an item by a correlated factor."""
    block, factor, items, against, _ = summed
    cov, signs = moments.cov[:, block], np.where(against & reverse, -1.0, 1.0)
    among, factor_sd = cov[:, items][:, :, items], np.sqrt(cov[:, factor, [factor]])
    loadings = loadings_on(spec, moments.values, block, factor)[:, items] * factor_sd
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
        np.clip(loadings / sd, -1.0, 1.0),  # beyond 1, the series would diverge
        over_sds(among, sd),
        np.where(ordinal, variances, sd**2),
        (signs * np.where(ordinal, term, sd * (k == 0)) for k, term in enumerate(terms)),
    )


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
