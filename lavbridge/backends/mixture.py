"""Samples a mixture: NUTS sums the classes out, and Gibbs draws them."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from lavbridge.backends.gibbs import GibbsSampler
from lavbridge.backends.nuts import NutsSampler
from lavbridge.backends.sampler import Sample, Sampler, run
from lavbridge.backends.settings import Settings
from lavbridge.backends.workers import Progress
from lavbridge.density.identification import flat_parameters, unidentified
from lavbridge.density.mixture import is_accurate, label_completion, mixture_likelihood
from lavbridge.density.mixture_modes import TOO_MANY, mixture_mode, spare_class_gain
from lavbridge.density.mode import Mode, chain_starts, polish, spread_around
from lavbridge.density.quadrature import values_at
from lavbridge.density.target import casewise_log_likelihoods, new_target
from lavbridge.density.values import as_rows, row_values
from lavbridge.errors import ModelError
from lavbridge.kernels.mixture import Mixture
from lavbridge.model.spec import Spec


def mixture_sample(spec: Spec, settings: Settings, progress: Progress) -> Sample:
    """Draws from the posterior, under one labelling of the classes."""
    if settings.backend == "gibbs" and spec.data.categories:
        raise ModelError(
            'backend="gibbs" cannot fit a mixture with ordinal items. Use "nuts" or "auto".'
        )
    rngs = settings.generators()
    likelihood, mode = _likelihood_and_mode(spec, rngs[0])
    gain = spare_class_gain(spec, likelihood, mode.u)
    for _ in range(3):
        sampler = _sampler(spec, likelihood, mode, settings, progress, rngs)
        sample = run(spec, sampler, settings, persist=not gain or bool(settings.draws))
        values = row_values(spec, as_rows(sample.parameters))
        if is_accurate(spec, likelihood, values):
            return replace(
                sample,
                unidentified=_unidentified(spec, likelihood, mode),
                cautions=(_too_many(spec, gain),) if gain else (),
            )
        likelihood = mixture_likelihood(spec, values)
    raise ModelError(
        "No grid over the factors was accurate for this mixture's draws. Ask for fewer classes, "
        "or give the factors' variances and loadings tighter priors."
    )


def _likelihood_and_mode(spec: Spec, rng: Generator) -> tuple[Mixture, Mode]:
    """The search runs on a rough grid, which is then made accurate around what it finds."""
    likelihood = mixture_likelihood(spec)
    mode = mixture_mode(spec, likelihood, rng)
    if not (spec.data.categories and spec.graph.latent):
        return likelihood, mode
    around = spread_around(
        new_target(spec, likelihood), mode.u, mode.root, 8, rng, 10.0 + len(mode.u)
    )
    likelihood = mixture_likelihood(spec, values_at(spec, around))
    polished = polish(new_target(spec, likelihood, spec.program.search), mode.u)
    return likelihood, replace(polished, rivals=mode.rivals)


def _sampler(
    spec: Spec,
    likelihood: Mixture,
    mode: Mode,
    settings: Settings,
    progress: Progress,
    rngs: list[Generator],
) -> Sampler:
    if settings.backend == "gibbs":
        completion = label_completion(spec, likelihood)
        starts = chain_starts(completion.target, mode, settings.chains, rngs[0])
        return GibbsSampler(spec, completion, mode, starts, settings, progress, rngs)
    targets = [new_target(spec, likelihood) for _ in range(settings.chains)]
    return NutsSampler(targets, mode, settings, progress, rngs)


def _unidentified(spec: Spec, likelihood: Mixture, mode: Mode) -> tuple[str, ...]:
    """What known classes would leave undetermined and, for items alone, what their table of answers does."""
    names = unidentified(spec.as_groups(), mode.u)
    if names or spec.graph.latent or set(spec.graph.observed) != set(spec.data.categories):
        return tuple(names)
    units = np.unique(likelihood.of_case, return_index=True)[1]
    target = new_target(spec, likelihood._replace(of_case=likelihood.of_case[units]))
    # Classes that coincide are a special point, so the rank is taken well away from the mode.
    root = np.diag(0.4 / spec.program.spread)
    point = spread_around(target, mode.u, root, 1, np.random.default_rng(0), np.inf)[0]
    answers = partial(casewise_log_likelihoods, target, n_cases=len(units))
    return tuple(spec.rows[k].name for k in flat_parameters(spec, point, answers))


def _too_many(spec: Spec, gain: float) -> str:
    k = spec.n_classes
    return (
        f"{TOO_MANY}: the data do not need all {k}, as BIC is lower by "
        f"{gain:.1f} with one of them left out. A spare class tends to be empty or to copy another, "
        f"and its estimates say little. Try classes={k - 1}."
    )
