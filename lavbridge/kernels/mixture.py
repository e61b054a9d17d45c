"""The likelihood of a finite mixture, with the classes summed out.

A unit is a row, or a set of equal rows. With f_c its density in class c, and pi_c the multinomial
logit of its covariates, it has the likelihood sum_c pi_c f_c and the memberships r_c, which are
proportional to those terms. By Fisher's identity the gradient is that of sum_c r_c log(pi_c f_c)
with r held still.
"""

import math
from typing import Any, NamedTuple

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.class_rows import ClassRows, add_row_derivatives, row_densities
from lavbridge.kernels.jit import as_variable, entry, generic, implements, kernel
from lavbridge.kernels.linalg import copy, fill
from lavbridge.kernels.quadrature import Quadrature
from lavbridge.kernels.structure import Implied, Structure, set_moments
from lavbridge.kernels.target import Target, casewise, log_likelihood


class MixtureWork(NamedTuple):
    """Work arrays. A setting is one value of the class covariates."""

    classes: Any  # `ClassRows` or `ClassItems`
    weights: Floats  # (class, unit): log f, and then the expected people in each class
    log_prior: Floats  # (class, setting): log pi
    excess: Floats  # (class, setting): pi, and then the derivative in the logit
    peak: Floats  # (unit,): the largest log term
    total: Floats  # (unit,): the terms' sum over the largest


class Mixture(NamedTuple):
    """`known` and `absent` serve the search for the mode."""

    logits: Ints  # (class, 1 + covariate): rows of the table
    x: Floats  # (setting, 1 + covariate)
    setting_people: Floats  # (setting,)
    setting: Ints  # (unit,)
    people: Floats  # (unit,)
    of_case: Ints  # (case,): its unit
    known: Ints  # (unit,): its class; empty if that is unseen
    absent: int  # a class to leave out, or -1
    work: MixtureWork
    cost: float


class ClassItems(NamedTuple):
    """Data with ordinal items, as a likelihood with every unit in each of its groups."""

    grid: Quadrature
    pattern: Ints  # (class, unit)


@generic
def class_densities(classes: Any, structure: Structure, implied: Implied, out: Floats) -> bool:
    """Fill out (class, unit) with log f. Returns False if a class has no density."""
    raise NotImplementedError


@generic
def add_derivatives(classes: Any, structure: Structure, implied: Implied, weights: Floats) -> None:
    """Add the derivatives of the sum of weights times log f, after `class_densities`."""
    raise NotImplementedError


implements(class_densities, ClassRows)(row_densities)
implements(add_derivatives, ClassRows)(add_row_derivatives)


@implements(class_densities, ClassItems)
def _item_densities(
    classes: ClassItems, structure: Structure, implied: Implied, out: Floats
) -> bool:
    # With no weight at zero, a pattern that one class rules out gives -inf and not NaN.
    fill(classes.grid.answers.people, 1.0)
    if math.isnan(log_likelihood(classes.grid, structure, implied, as_variable(False))):
        return False
    for c in range(out.shape[0]):
        for unit in range(out.shape[1]):
            out[c, unit] = classes.grid.work.log_probability[classes.pattern[c, unit]]
    return True


@implements(add_derivatives, ClassItems)
def _add_item_derivatives(
    classes: ClassItems, structure: Structure, implied: Implied, weights: Floats
) -> None:
    answers, conditions = classes.grid.answers, classes.grid.conditions
    fill(answers.people, 0.0)
    for c in range(weights.shape[0]):
        for unit in range(weights.shape[1]):
            answers.people[classes.pattern[c, unit]] += weights[c, unit]
    for condition in range(conditions.people.size):
        conditions.people[condition] = 0.0
        for pattern in range(answers.start[condition], answers.start[condition + 1]):
            conditions.people[condition] += answers.people[pattern]
    log_likelihood(classes.grid, structure, implied, as_variable(True))


@kernel
def _set_priors(data: Mixture, values: Floats) -> None:
    """log pi and pi at each setting."""
    log_prior, prior, k = data.work.log_prior, data.work.excess, data.logits.shape[0]
    for s in range(data.x.shape[0]):
        peak, total = -math.inf, 0.0
        for c in range(k):
            logit = -math.inf if c == data.absent else 0.0
            for j in range(data.x.shape[1]):
                logit += values[data.logits[c, j]] * data.x[s, j]
            log_prior[c, s], peak = logit, max(peak, logit)
        for c in range(k):
            prior[c, s] = math.exp(log_prior[c, s] - peak)
            total += prior[c, s]
        shift = peak + math.log(total)
        for c in range(k):
            log_prior[c, s] -= shift
            prior[c, s] /= total


@kernel
def set_memberships(data: Mixture, structure: Structure, implied: Implied) -> bool:
    """Fill `weights`, `peak` and `total`. Returns False if a class has no density."""
    work, (k, n) = data.work, data.work.weights.shape
    if not class_densities(work.classes, structure, implied, work.weights):
        return False
    _set_priors(data, implied.values)
    peak, total = work.peak, work.total
    fill(peak, -math.inf)
    fill(total, 0.0)
    for c in range(k):
        term, log_prior = work.weights[c], work.log_prior[c]
        for unit in range(data.known.size):
            if data.known[unit] != c:
                term[unit] = -math.inf
        for unit in range(n):
            term[unit] += log_prior[data.setting[unit]]
            peak[unit] = max(peak[unit], term[unit])
    for c in range(k):
        term = work.weights[c]
        for unit in range(n):
            term[unit] = math.exp(term[unit] - peak[unit])
            total[unit] += term[unit]
    for c in range(k):
        term = work.weights[c]
        for unit in range(n):
            term[unit] *= data.people[unit] / total[unit]
    return True


@kernel
def _add_logit_derivatives(data: Mixture, d_values: Floats) -> None:
    """A logit's is the expected people in its class less those that pi predicts."""
    for c in range(data.logits.shape[0]):
        excess, weights = data.work.excess[c], data.work.weights[c]
        for s in range(excess.size):
            excess[s] *= -data.setting_people[s]
        if excess.size == 1:
            everyone = 0.0
            for unit in range(weights.size):
                everyone += weights[unit]
            excess[0] += everyone
        else:
            for unit in range(weights.size):
                excess[data.setting[unit]] += weights[unit]
        for j in range(data.x.shape[1]):
            slope = 0.0
            for s in range(excess.size):
                slope += excess[s] * data.x[s, j]
            d_values[data.logits[c, j]] += slope


@implements(log_likelihood, Mixture)
def _log_likelihood(data: Mixture, structure: Structure, implied: Implied, derive: bool) -> float:
    work, value, product = data.work, 0.0, 1.0
    if not set_memberships(data, structure, implied):
        return math.nan
    for unit in range(data.people.size):
        value += data.people[unit] * work.peak[unit]
        # A total lies between 1 and k, so hundreds of them can share one logarithm.
        if data.people[unit] == 1.0 and product < 1e300:
            product *= work.total[unit]
        else:
            value += data.people[unit] * math.log(work.total[unit]) + math.log(product)
            product = 1.0
    if derive:
        _add_logit_derivatives(data, implied.d_values)
        add_derivatives(work.classes, structure, implied, work.weights)
    return value + math.log(product)


@implements(casewise, Mixture)
def _casewise(data: Mixture, structure: Structure, implied: Implied, out: Floats) -> None:
    work, valid = data.work, set_memberships(data, structure, implied)
    for case in range(out.size):
        unit = data.of_case[case]
        out[case] = work.peak[unit] + math.log(work.total[unit]) if valid else math.nan


@entry
def memberships_each(target: Target, values: Floats, out: Floats) -> None:
    """For each row of table values: the expected people (class, unit)."""
    for s in range(values.shape[0]):
        copy(values[s], target.implied.values)
        set_moments(target.structure, target.implied)
        if set_memberships(target.likelihood, target.structure, target.implied):
            copy(target.likelihood.work.weights, out[s])
        else:
            fill(out[s], math.nan)
