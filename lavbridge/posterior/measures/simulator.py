"""The likelihood of ordinal items where quadrature is out of reach.

A case's likelihood is the probability that a normal vector y* falls in a box. Expectation
propagation (Cunningham, Hennig and Lacoste-Julien 2011) replaces each side of the box by a noisy
observation of y*, a "site", and gives a smooth approximation at every draw. Importance sampling,
with the sites guiding a GHK simulator, measures each case's remaining error at a few draws. Its
mean is added to every draw, and its spread over those draws gives the error of the total.

Everything is on the scale of standardized residuals. A continuous cell is a site without noise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.density.patterns import cases_of
from lavbridge.kernels.sites import invert_with_noise
from lavbridge.model.spec import Spec
from lavbridge.posterior.cases import case_of_row, distinct_cases
from lavbridge.posterior.moments import centred_rows, observed_moments
from lavbridge.posterior.nodes import cuts_of, is_present, ordinal_nodes

_LOG_2_PI = float(np.log(2 * np.pi))
_NUGGET = 1e-6  # the level-1 variance given to a variable that has none
_MAX_NOISE = 1e6
_CHECKED_DRAWS, _WANTED_ERROR, _MAX_SIMULATED_CELLS = 8, 0.1, 6e7


class _Piece(NamedTuple):
    """The rows of some cases of one group, sorted by case."""

    group: int
    z: Floats
    y: Floats  # zero where missing
    seen: Bools  # a level-2 variable counts as seen in its cluster's first row only
    boxed: Bools  # seen and ordinal
    start: Ints  # each case's first row
    owner: Ints  # each row's case, within the piece
    places: Ints  # of its cases among all distinct ones


class _Problem(NamedTuple):
    """A piece at one draw."""

    within: Floats
    between: Floats | None
    residual: Floats  # of the continuous cells
    lower: Floats  # (boxed cell,)
    upper: Floats
    log_scale: Floats  # (row,): the Jacobian of standardizing


class _Normal(NamedTuple):
    """One for each boxed cell."""

    mean: Floats
    variance: Floats


class _Solution(NamedTuple):
    """The normal model given the sites."""

    log_density: Floats  # (case,): of the sites and continuous cells
    cavity: _Normal  # each y* given everything but its own site
    precision: Floats  # (row, p, p): of a row's sites, given its cluster's effect
    observation: Floats  # (row, p)
    effect: Floats | None  # (case, p): the clusters' effects, and their covariance
    effect_cov: Floats | None


@dataclass(frozen=True)
class Simulator:
    """A model's likelihood by distinct case, accurate around some draws."""

    spec: Spec
    pieces: list[_Piece]
    cavities: list[_Normal]  # at the draws' mean, to start from
    correction: Floats
    counts: Floats  # of each distinct case
    error: float  # the standard error of the total

    @property
    def cost(self) -> float:
        """The rough microseconds of one evaluation."""
        p = len(self.spec.graph.observed)
        return sum(400 + len(piece.y) * (2 + 0.04 * p**2) for piece in self.pieces)

    def casewise(self, values: Floats) -> Floats:
        """The log-likelihoods (row of values, distinct case)."""
        out = np.empty((len(values), len(self.counts)))
        for s, row in enumerate(values):
            problems = _problems(self.spec, self.pieces, row)
            for piece, problem, cavity in zip(self.pieces, problems, self.cavities, strict=True):
                out[s, piece.places] = _propagate(piece, problem, cavity, 2e-3)[0]
        return out + self.correction


def new_simulator(spec: Spec, values: Floats, rng: Generator) -> Simulator:
    """Simulate more until the total's error is small or the budget is spent."""
    pieces, cavities = _pieces(spec), []
    for piece, problem in zip(pieces, _problems(spec, pieces, values.mean(axis=0)), strict=True):
        flat = _Normal(np.zeros(len(problem.lower)), np.ones(len(problem.lower)))
        cavities.append(_propagate(piece, problem, flat, 1e-5)[2].cavity)
    counts = np.bincount(distinct_cases(spec)[1]).astype(float)
    checked = values[np.linspace(0, len(values) - 1, _CHECKED_DRAWS).astype(int)]
    cells, n = _CHECKED_DRAWS * sum(piece.y.size for piece in pieces), 32
    while True:
        gaps = np.empty((_CHECKED_DRAWS, len(counts)))
        for s, row in enumerate(checked):
            for piece, problem, cavity in zip(
                pieces, _problems(spec, pieces, row), cavities, strict=True
            ):
                approximate, sites, solution = _propagate(piece, problem, cavity, 2e-3)
                gaps[s, piece.places] = (
                    _simulate(piece, problem, sites, solution, n, rng) - approximate
                )
        error = float(np.std(gaps @ counts, ddof=1) / np.sqrt(_CHECKED_DRAWS))
        n *= 4
        if error < _WANTED_ERROR or n * cells > _MAX_SIMULATED_CELLS or n > 2048:
            return Simulator(spec, pieces, cavities, _log_mean_exp(gaps.T), counts, error)


def _pieces(spec: Spec) -> list[_Piece]:
    n_z, n_levels, rows = spec.graph.n_z, spec.graph.n_levels, centred_rows(spec)
    owner, chosen, pieces = case_of_row(spec), distinct_cases(spec)[0], []
    place = np.full(owner.max() + 1, -1)
    place[chosen] = np.arange(len(chosen))
    size = max(1, 2**18 // len(spec.graph.observed) ** 2)
    for group in range(spec.data.n_groups):
        mine = np.flatnonzero((cases_of(spec).group == group) & (place[owner] >= 0))
        mine = mine[np.argsort(owner[mine], kind="stable")]
        first = np.unique(owner[mine], return_index=True)[1]
        present = is_present(spec)[group * n_levels : (group + 1) * n_levels]
        for part in np.split(mine, first[1:][np.diff(first // size) > 0]):
            own, start, within = np.unique(owner[part], return_index=True, return_inverse=True)
            y = np.where(present[0], rows[part, n_z:], np.nan)
            shared = np.flatnonzero(present[-1] & ~present[0])
            y[start[:, None], shared] = np.fmax.reduceat(rows[part][:, n_z + shared], start)
            seen = np.ascontiguousarray(~np.isnan(y))
            z, boxed = rows[part, :n_z], seen & ordinal_nodes(spec)
            pieces.append(
                _Piece(group, z, np.nan_to_num(y), seen, boxed, start, within, place[own])
            )
    return pieces


def _problems(spec: Spec, pieces: list[_Piece], values: Floats) -> list[_Problem]:
    (means,), (covs,) = observed_moments(spec, values[None])
    n_levels, bounds, problems = spec.graph.n_levels, cuts_of(spec, values), []
    for piece in pieces:
        blocks = slice(piece.group * n_levels, (piece.group + 1) * n_levels)
        sd = np.sqrt(np.diag(covs[blocks].sum(axis=0)))
        sd[sd == 0] = 1.0
        within, *between = covs[blocks] / np.outer(sd, sd)
        mean, exact = piece.z @ means[blocks].sum(axis=0).T, piece.seen & ~piece.boxed
        item, code = np.nonzero(piece.boxed)[1], piece.y[piece.boxed].astype(int)
        lower, upper = (
            (bounds[piece.group, item, code + side] - mean[piece.boxed]) / sd[item]
            for side in (0, 1)
        )
        within += np.diag(_NUGGET * (np.diag(within) == 0))
        residual = (piece.y - mean) / sd * exact
        problems.append(
            _Problem(
                within,
                between[0] if between else None,
                residual,
                lower,
                upper,
                -np.log(sd) @ exact.T,
            )
        )
    return problems


def _propagate(
    piece: _Piece, problem: _Problem, cavity: _Normal, tolerance: float
) -> tuple[Floats, _Normal, _Solution]:
    """Update all sites at once until they settle. Gives each case's log-likelihood."""
    owner = piece.owner[np.nonzero(piece.boxed)[0]]
    sites = _matching_sites(problem, cavity)[0]
    for sweep in range(100):
        solution = _solve(piece, problem, sites)
        better, log_mass = _matching_sites(problem, solution.cavity)
        (old_mean, old_sd), (mean, sd) = (_combined(solution.cavity, s) for s in (sites, better))
        if sweep == 99 or not np.sum(
            ((mean - old_mean) / sd) ** 2 + (old_sd / sd - 1) ** 2
        ) > tolerance * len(piece.y):
            break
        sites = better if sweep < 4 else _halfway(sites, better)
    terms = log_mass - _log_site_density(solution.cavity, sites)
    return solution.log_density + np.bincount(owner, terms, len(piece.start)), sites, solution


def _combined(cavity: _Normal, site: _Normal) -> tuple[Floats, Floats]:
    share = cavity.variance / (cavity.variance + site.variance)
    return cavity.mean + share * (site.mean - cavity.mean), np.sqrt(share * site.variance)


def _halfway(a: _Normal, b: _Normal) -> _Normal:
    mean, sd = _combined(a, b)
    return _Normal(mean, 2 * sd**2)


def _log_site_density(cavity: _Normal, site: _Normal) -> Floats:
    variance = cavity.variance + site.variance
    return -0.5 * (_LOG_2_PI + np.log(variance) + (site.mean - cavity.mean) ** 2 / variance)


def _interval(lower: Floats, upper: Floats, normal: _Normal) -> tuple[Floats, Floats, Floats]:
    """Standardized bounds, mirrored into the lower tail where digits are kept, and the signed SD."""
    sd = np.sqrt(normal.variance)
    a, b = (lower - normal.mean) / sd, (upper - normal.mean) / sd
    mirrored = a > -b
    a, b = np.where(mirrored, -b, a), np.where(mirrored, -a, b)
    return np.maximum(a, -37.0), np.clip(b, -36.0, 37.0), np.where(mirrored, -sd, sd)


def _matching_sites(problem: _Problem, cavity: _Normal) -> tuple[_Normal, Floats]:
    """The sites that give the cavities the moments that the intervals do, and the intervals' log mass."""
    from scipy.special import ndtr

    a, b, sd = _interval(problem.lower, problem.upper, cavity)
    mass = np.maximum(ndtr(b) - ndtr(a), 1e-300)
    at_a, at_b = (np.exp(-0.5 * (x * x + _LOG_2_PI)) / mass for x in (a, b))
    shift = at_a - at_b
    shrinkage = np.clip(shift**2 + b * at_b - a * at_a, 1 / _MAX_NOISE, 1 - 1 / _MAX_NOISE)
    sites = _Normal(cavity.mean + sd * shift / shrinkage, cavity.variance * (1 / shrinkage - 1))
    return sites, np.log(mass)


def _solve(piece: _Piece, problem: _Problem, sites: _Normal) -> _Solution:
    """The cavities follow from the inverse covariance of the sites, as in leaving one point out."""
    observation, noise, p = problem.residual.copy(), np.zeros(piece.y.shape), piece.y.shape[1]
    observation[piece.boxed], noise[piece.boxed] = sites
    precision, log_determinant = np.empty((len(noise), p, p)), np.empty(len(noise))
    invert_with_noise(problem.within, noise, piece.seen, precision, log_determinant)
    own = -0.5 * (log_determinant + piece.seen.sum(axis=1) * _LOG_2_PI) + problem.log_scale
    weighted = np.einsum("nij,nj->ni", precision, observation)
    diagonal, effect, effect_cov, shared = np.einsum("nii->ni", precision), None, None, 0.0
    if problem.between is not None:
        inner = np.eye(p) + np.add.reduceat(precision, piece.start) @ problem.between
        effect_cov = problem.between @ np.linalg.inv(inner)
        sums = np.add.reduceat(weighted, piece.start)
        effect = np.linalg.solve(inner, sums[..., None])[..., 0] @ problem.between
        weighted = np.einsum("nij,nj->ni", precision, observation - effect[piece.owner])
        diagonal = diagonal - np.einsum(
            "nij,nij->ni", precision @ effect_cov[piece.owner], precision
        )
        shared = -0.5 * np.linalg.slogdet(inner)[1]
    own -= 0.5 * np.einsum("ni,ni->n", observation, weighted)
    spread = 1 / diagonal[piece.boxed]
    cavity = _Normal(
        sites.mean - weighted[piece.boxed] * spread, np.maximum(spread - sites.variance, 1e-12)
    )
    log_density = np.add.reduceat(own, piece.start) + shared
    return _Solution(log_density, cavity, precision, observation, effect, effect_cov)


def _simulate(
    piece: _Piece, problem: _Problem, sites: _Normal, solution: _Solution, n: int, rng: Generator
) -> Floats:
    """Each case's log-likelihood from n weighted draws of its y*, which is unbiased before the log."""
    from scipy.special import ndtr, ndtri
    from scipy.stats.qmc import Sobol

    p, boxed, gain = piece.y.shape[1], piece.boxed, problem.within @ solution.precision
    root = np.linalg.cholesky(
        np.where(
            boxed[:, :, None] & boxed[:, None, :], problem.within - gain @ problem.within, np.eye(p)
        )
    )
    item, log_weights = np.nonzero(boxed)[1], []
    for points in Sobol(2 * p, seed=rng).random(n).reshape(-1, 32, 2 * p):
        effect = _draw_effects(solution, points[:, p:], rng)[piece.owner]
        mean = effect + gain @ (solution.observation[..., None] - effect)
        shocks, terms = np.zeros((len(mean), p, 32)), np.zeros((len(mean), 32))
        for j in range(p):
            rows, cells = boxed[:, j], item == j
            site = _Normal(sites.mean[cells, None], sites.variance[cells, None])
            center = (mean[:, j] + np.einsum("nk,nkr->nr", root[:, j, :j], shocks[:, :j]))[rows]
            sd = root[rows, j, j, None]
            # Given the earlier cells and the later sites, but not the cell's own site.
            variance = 1 / np.maximum(1 / sd**2 - 1 / site.variance, 1e-6)
            cavity = _Normal(variance * (center / sd**2 - site.mean / site.variance), variance)
            a, b, scale = _interval(problem.lower[cells, None], problem.upper[cells, None], cavity)
            below = ndtr(a)
            mass = np.maximum(ndtr(b) - below, 1e-300)
            drawn = ndtri(below + mass * _shifted(points[:, j], len(center), rng))
            shocks[rows, j] = (cavity.mean + scale * drawn - center) / sd
            terms[rows] += np.log(mass) - _log_site_density(cavity, site)
        log_weights.append(np.add.reduceat(terms, piece.start))
    return solution.log_density + _log_mean_exp(np.hstack(log_weights))


def _draw_effects(solution: _Solution, points: Floats, rng: Generator) -> Floats:
    """The clusters' effects (case, p, point) under the sites; zero with one level."""
    from scipy.special import ndtri

    if solution.effect is None or solution.effect_cov is None:
        return np.zeros((len(solution.log_density), points.shape[1], 1))
    values, vectors = np.linalg.eigh(solution.effect_cov)
    root = (vectors * np.sqrt(np.maximum(values, 0.0))[:, None])[..., ::-1]
    return solution.effect[..., None] + root @ ndtri(_shifted(points.T, len(values), rng))


def _shifted(points: Floats, copies: int, rng: Generator) -> Floats:
    """Randomly shifted copies of points in the unit cube, so that cases' errors are independent."""
    return np.clip((points + rng.random((copies, *points.shape[:-1], 1))) % 1.0, 1e-12, 1 - 1e-12)


def _log_mean_exp(x: Floats) -> Floats:
    from scipy.special import logsumexp

    return np.asarray(logsumexp(x, axis=1) - np.log(x.shape[1]))
