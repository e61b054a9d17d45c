"""Whether stated priors that are each vague move the estimates when taken together.

Replacing the prior p by q moves a posterior mean by about cov(x, log q - log p), taken over the
draws (Giordano, Broderick and Jordan, 2018). Here q has the defaults in place of the vague priors.
"""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.values import as_rows, evaluate
from lavbridge.errors import LavbridgeError, listing
from lavbridge.model.defaults import class_priors, dpriors
from lavbridge.model.limits import find_neighbours
from lavbridge.model.priors import Prior
from lavbridge.model.spec import Spec, assemble
from lavbridge.model.standard_form.moves import Rescaling
from lavbridge.model.table import Role
from lavbridge.posterior.draws import Posterior, varies
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.standardize import standardize

MAX_SHIFT = 1.0  # in posterior SDs
_ROUGH_SHIFT = 0.35  # below this by the rough measure, the defaults are not worth assembling
_DRAWS, _ROUGH_DRAWS = 2000, 400
_FLATTENING_WEIGHT = 2.0  # so that a posterior variance that grows by half counts as MAX_SHIFT
_FEWEST_EFFECTIVE = 0.1
_WIDE = 8.0  # units that the middle 90% of a vague prior spans


def distortion(posterior: Posterior) -> list[str]:
    """A caution that names the rows and the remedy, if there is cause."""
    spec = posterior.spec
    if posterior.sample.prior_only or Trait.PATHS not in posterior.family.traits:
        return []
    vague = {k for k, prior in spec.stated.items() if _is_vague(spec, k, prior)}
    if not vague or rough_shift(posterior) < _ROUGH_SHIFT:
        return []
    size = shifts(posterior, vague)
    moved = [k for k in np.argsort(-size, kind="stable").tolist() if size[k] > MAX_SHIFT]
    if not moved:
        return []
    classes = dict.fromkeys(spec.rows[k].prior_class for k in sorted(vague))
    return [
        f"Stated priors that look vague distort {listing(spec.rows[k].name for k in moved)}. "
        f"Leave out the vague priors on {listing(classes, most=10)}, "
        "such as those of dpriors(), so that the defaults apply."
    ]


def _is_vague(spec: Spec, k: int, prior: Prior) -> bool:
    """blavaan's defaults are meant to be, whatever the data's units. Others must be wide in those."""
    row, unit = spec.rows[k], spec.program.unit[k]
    if prior == _blavaans().get(row.prior_class):
        return True
    if prior.is_joint or row.role not in (Role.VARIANCE, Role.COEFFICIENT, Role.THRESHOLD):
        return False
    ends = _middle(prior)
    if row.role is not Role.VARIANCE:
        return bool(np.ptp(ends) > _WIDE * unit)
    with np.errstate(all="ignore"):
        low, high = np.sort(ends.clip(0) ** {"sd": 1.0, "var": 0.5}.get(prior.scale, -0.5))
    return bool(high >= np.sqrt(unit) and high > 10 * low)


@lru_cache
def _blavaans() -> dict[str, Prior]:
    return class_priors(dpriors())


@lru_cache(maxsize=1024)
def _middle(prior: Prior) -> Floats:
    if prior.family == "normal":  # scipy.stats takes longer to import than many fits
        return prior.arguments[0] + prior.arguments[1] * np.array([-1.645, 1.645])
    return np.asarray(prior.distribution().ppf([0.05, 0.95]))


def rough_shift(posterior: Posterior) -> float:
    """The largest shift under a stand-in for the defaults, which needs no second model.

    It is flat in each log variance, each correlation, and the direction and log length of each
    factor's loadings.
    """
    spec, draws = posterior.spec, posterior.spaced(_ROUGH_DRAWS)
    parameters = as_rows(posterior.sample.parameters)[draws]
    values, log_prior = evaluate(spec.program.folded, parameters)
    powers, loadings = np.zeros(len(spec.rows)), defaultdict(list)
    near, stated = find_neighbours(spec.graph), spec.priors.keys() & set(spec.relations.parameters)
    for k, row in enumerate(spec.rows):
        if row.op == "=~":
            loadings[row.block, row.lhs].append(k)
        elif k in stated and row.role is Role.VARIANCE:
            powers[k] += 1.0
        elif k in stated and row.role is Role.COVARIANCE:
            powers[list(near.variances[k])] += 0.5
    ratio = -log_prior - np.log(values[:, powers > 0]) @ powers[powers > 0]
    for rows in loadings.values():
        if count := len(stated.intersection(rows)):
            ratio -= count / 2 * np.log(((values[:, rows] / spec.program.unit[rows]) ** 2).sum(1))
    return float(_response(spec, values, ratio).max())


def shifts(posterior: Posterior, vague: set[int]) -> Floats:
    """Each row's move in SDs without some stated priors: as reported or standardized, if that is more."""
    spec, draws = posterior.spec, posterior.spaced(_DRAWS)
    kept = {spec.rows[k].name: prior for k, prior in spec.stated.items() if k not in vague}
    table = dict(spec.layout.table)
    table["prior"] = [""] * len(table["lhs"])
    other = assemble(replace(spec.layout, table=table), spec.data, {}, saved=kept)
    values = as_rows(posterior.values)[draws]
    ratio = _log_prior(other, values) - _log_prior(spec, values)
    found = _response(spec, posterior.family.reported(values), ratio)
    try:
        standardized = _response(spec, standardize(spec, values), ratio)
    except LavbridgeError:  # a factor with very heavy tails has no variance
        return found
    return np.maximum(standardized, found)


def _log_prior(spec: Spec, values: Floats) -> Floats:
    """Of the parameters as written, up to a constant. Of the moves, only rescalings have a Jacobian."""
    standard, form = spec.standard, spec.form
    pins = [next(iter(move.standard.weights)) for move in form.moves if isinstance(move, Rescaling)]
    coordinates = [*standard.program.parameters.tolist(), *pins]
    columns = [*values.T, *[0.0] * (len(standard.rows) - len(spec.rows))]
    jacobian = np.zeros(len(values))
    for move in form.moves:
        before = list(columns)
        move.apply(columns, True)
        if isinstance(move, Rescaling):
            k = next(iter(move.standard.weights))
            power = sum(move.powers.get(j, 0) for j in coordinates) / move.powers[k]
            jacobian += power * np.log(abs(columns[k] / before[k]))
    parameters = np.column_stack([columns[k] for k in standard.program.parameters])
    return np.asarray(evaluate(standard.program.folded, parameters)[1] + jacobian)


def _response(spec: Spec, draws: Floats, log_ratio: Floats) -> Floats:
    """How far each row moves, in SDs: by reweighting if enough draws count, or else to first order.

    Where the priors have collapsed a factor, they alone hold its variance in place. To first order,
    taking them away flattens that posterior and hardly moves it, so flattening counts too.
    """
    valid, is_variance = np.isfinite(log_ratio), [row.role is Role.VARIANCE for row in spec.rows]
    draws, log_ratio = draws[valid], log_ratio[valid] - log_ratio[valid].mean()
    weights = np.exp(log_ratio - log_ratio.max())
    weights /= weights.sum()
    with np.errstate(all="ignore"):
        z = (draws - draws.mean(axis=0)) / draws.std(axis=0)
        if 1 / (weights @ weights) > _FEWEST_EFFECTIVE * len(z):
            found = abs(weights @ z)
        else:
            flattening = _FLATTENING_WEIGHT * (log_ratio @ z.clip(-3, 3) ** 2) * is_variance
            found = np.maximum(abs(log_ratio @ z), flattening) / len(z)
    return np.nan_to_num(np.where(varies(draws), found, 0.0))
