"""Picks a back end for a model, and runs it."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.backends.cdm import cdm_sampler
from lavbridge.backends.costs import (
    dearest_grid,
    gibbs_completion,
    prefers_scores,
    responses_need_gibbs,
)
from lavbridge.backends.gibbs import GibbsSampler
from lavbridge.backends.held import held_sampler
from lavbridge.backends.nuts import AugmentedNutsSampler, NutsSampler
from lavbridge.backends.prior import draw_directly, with_random_signs
from lavbridge.backends.sampler import FIRST_DRAWS, Sample, Sampler, diagnose_rows, run
from lavbridge.backends.settings import Settings
from lavbridge.backends.stan import NATIVE_ONLY, stan_sampler
from lavbridge.backends.workers import Progress, single_threaded_blas
from lavbridge.density.completions import augmented_mode, new_completion
from lavbridge.density.identification import unidentified
from lavbridge.density.likelihood import (
    is_accurate,
    likelihood_and_mode,
    marginal_likelihood,
)
from lavbridge.density.mirrors import weak_markers
from lavbridge.density.mixture_modes import spare_classes
from lavbridge.density.mode import Mode, chain_starts, find_mode
from lavbridge.density.restating import as_standard, as_written, written_mode
from lavbridge.density.target import new_target
from lavbridge.density.values import as_rows, row_values, unconstrain
from lavbridge.errors import ModelError
from lavbridge.kernels.target import NoData
from lavbridge.model.spec import Family, Spec


def sample_posterior(spec: Spec, settings: Settings) -> Sample:
    """Draws from the posterior."""
    started = time.perf_counter()
    with single_threaded_blas(), closing(Progress(settings.progress)) as progress:
        sample = _posterior_sample(spec, settings, progress)
    cautions = (*sample.cautions, *weak_markers(spec, sample.parameters))
    return replace(sample, cautions=cautions, seconds=time.perf_counter() - started)


def sample_prior(spec: Spec, settings: Settings) -> Sample:
    """Draws from the prior: independent ones where possible, and otherwise by NUTS."""
    started, n, rngs = time.perf_counter(), settings.draws or FIRST_DRAWS, settings.generators()
    standard = spec.standard
    with single_threaded_blas(), closing(Progress(settings.progress)) as progress:
        direct = draw_directly(standard, settings.chains * n, rngs[0])
        if direct is not None:
            parameters = as_written(spec, direct.reshape(settings.chains, n, -1))
            parameters = with_random_signs(spec, parameters, rngs[0])
            diagnostics = diagnose_rows(spec, parameters)
            sample = Sample(
                parameters, {}, diagnostics, "direct", settings.seed, 0, prior_only=True
            )
        else:
            program, nothing = (
                standard.program_with(standard.defaults, informed=False),
                NoData(np.zeros(0)),
            )
            targets = [new_target(standard, nothing, program.prior) for _ in range(settings.chains)]
            mode = find_mode(standard, nothing, rngs[0], program)
            sample = run(
                spec,
                NutsSampler(targets, mode, settings, progress, rngs),
                settings,
                prior_only=True,
            )
            sample = replace(sample, parameters=with_random_signs(spec, sample.parameters, rngs[0]))
    return replace(sample, seconds=time.perf_counter() - started)


def _posterior_sample(written: Spec, settings: Settings, progress: Progress) -> Sample:
    """A grid that proves too coarse for the draws is refined twice, and then given up."""
    rngs, spec = settings.generators(), written.standard
    marginal, refinements = _marginal(spec, settings, rngs[0]), 0
    doubts = spare_classes(spec, *marginal) if marginal and spec.n_classes > 1 else ()
    while True:
        with _sampler(spec, marginal, settings, progress, rngs) as sampler:
            sample = run(written, sampler, settings, persist=not doubts or bool(settings.draws))
        sample = replace(sample, unidentified=_unidentified(written, sampler.mode), cautions=doubts)
        if marginal is None or not spec.data.categories:
            return sample
        values = row_values(spec, as_standard(written, as_rows(sample.parameters)))
        if is_accurate(spec, marginal[0], values):
            return sample
        finer = marginal_likelihood(spec, values) if refinements < 2 else None
        marginal, refinements = None if finer is None else (finer, marginal[1]), refinements + 1


def _unidentified(spec: Spec, mode: Floats) -> tuple[str, ...]:
    """Judged in the standard form, which is better conditioned, and named as the user wrote the rows."""
    names = unidentified(spec.standard, mode)
    if names and spec.standard is not spec:
        names = (
            unidentified(spec, unconstrain(spec.program.prior, written_mode(spec, mode))) or names
        )
    return tuple(names)


def _marginal(spec: Spec, settings: Settings, rng: Generator) -> tuple[Any, Mode] | None:
    """The marginal likelihood with its mode, unless the sampler is to draw what lies behind items."""
    if spec.family in (NATIVE_ONLY if settings.backend == "stan" else [Family.CDM]):
        return None
    if spec.data.categories and settings.backend == "gibbs":
        return None
    if spec.family is Family.NORMAL and spec.data.categories and settings.backend != "stan":
        return likelihood_and_mode(spec, rng, dearest_grid(spec))
    return likelihood_and_mode(spec, rng)


def _sampler(
    spec: Spec,
    marginal: tuple[Any, Mode] | None,
    settings: Settings,
    progress: Progress,
    rngs: list[Generator],
) -> AbstractContextManager[Sampler]:
    if settings.backend == "stan":
        return stan_sampler(spec, marginal, settings, progress)
    if marginal is None:
        return nullcontext(_SAMPLERS[spec.family](spec, settings, progress, rngs))
    likelihood, mode = marginal
    completion = gibbs_completion(spec, likelihood, settings.backend)
    if completion is None:
        targets = [new_target(spec, likelihood) for _ in range(settings.chains)]
        return nullcontext(NutsSampler(targets, mode, settings, progress, rngs))
    starts = chain_starts(new_target(spec, likelihood), mode, settings.chains, rngs[0])
    return nullcontext(GibbsSampler(spec, completion, mode, starts, settings, progress, rngs))


def _responses_sampler(
    spec: Spec, settings: Settings, progress: Progress, rngs: Sequence[Generator]
) -> Sampler:
    """A sampler that draws the y* behind probit items or, where that is quicker, the scores."""
    gibbs = responses_need_gibbs(spec, settings.backend)
    if not gibbs and prefers_scores(spec):
        return held_sampler(spec, settings, progress, rngs)
    completion = new_completion(spec, reduce=gibbs)
    mode = augmented_mode(spec, completion, rngs[0])
    if not gibbs:
        return AugmentedNutsSampler(completion, mode, settings, progress, rngs)
    starts = chain_starts(completion.target, mode, settings.chains, rngs[0])
    return GibbsSampler(spec, completion, mode, starts, settings, progress, rngs)


def _mixture_without_grid(
    spec: Spec, settings: Settings, progress: Progress, rngs: Sequence[Generator]
) -> Sampler:
    raise ModelError(
        'backend="gibbs" cannot fit a mixture with ordinal items. Use "nuts" or "auto".'
        if settings.backend == "gibbs"
        else "No grid over the factors was accurate for this mixture's draws. Ask for fewer "
        "classes, or give the factors' variances and loadings tighter priors."
    )


# Each family's native sampler, where `_marginal` gives it no likelihood.
_SAMPLERS: dict[Family, Callable[[Spec, Settings, Progress, Sequence[Generator]], Sampler]] = {
    Family.NORMAL: _responses_sampler,
    Family.LOGISTIC: held_sampler,
    Family.HEAVY_TAILED: held_sampler,
    Family.MIXTURE: _mixture_without_grid,
    Family.CDM: cdm_sampler,
}
