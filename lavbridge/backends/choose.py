"""Picks a back end for a model, and runs it."""

import time
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from lavbridge.backends.costs import prefers_augmentation, prefers_gibbs
from lavbridge.backends.gibbs import GibbsSampler
from lavbridge.backends.nuts import AugmentedNutsSampler, NutsSampler
from lavbridge.backends.prior import draw_directly
from lavbridge.backends.sampler import FIRST_DRAWS, Sample, Sampler, diagnose_rows, run
from lavbridge.backends.settings import Settings
from lavbridge.backends.stan import stan_sampler
from lavbridge.backends.workers import Progress, single_threaded_blas
from lavbridge.density.completions import augmented_mode, new_completion
from lavbridge.density.identification import unidentified
from lavbridge.density.likelihood import (
    is_accurate,
    likelihood_and_mode,
    marginal_likelihood,
    needs_quadrature,
)
from lavbridge.density.mode import Mode, chain_starts, find_mode
from lavbridge.density.target import new_target
from lavbridge.density.values import as_rows, row_values
from lavbridge.errors import ModelError
from lavbridge.kernels.target import NoData
from lavbridge.model.program import write_program
from lavbridge.model.spec import Spec


def sample_posterior(spec: Spec, settings: Settings) -> Sample:
    """Draws from the posterior."""
    started = time.perf_counter()
    with single_threaded_blas(), closing(Progress(settings.progress)) as progress:
        sample = _posterior_sample(spec, settings, progress)
    return replace(sample, seconds=time.perf_counter() - started)


def sample_prior(spec: Spec, settings: Settings) -> Sample:
    """Draws from the prior: independent ones where possible, and otherwise by NUTS."""
    started, n, rngs = time.perf_counter(), settings.draws or FIRST_DRAWS, settings.generators()
    with single_threaded_blas(), closing(Progress(settings.progress)) as progress:
        direct = draw_directly(spec, settings.chains * n, rngs[0])
        if direct is not None:
            parameters = direct.reshape(settings.chains, n, -1)
            sample = Sample(
                parameters,
                {},
                diagnose_rows(spec, parameters),
                "direct",
                settings.seed,
                0,
                prior_only=True,
            )
        else:
            program = write_program(
                spec.rows,
                spec.relations,
                spec.graph,
                spec.units,
                spec.data,
                spec.priors,
                informed=False,
            )
            nothing = NoData(np.zeros(0))
            targets = [new_target(spec, nothing, program.prior) for _ in range(settings.chains)]
            sampler = NutsSampler(
                targets, find_mode(spec, nothing, rngs[0], program), settings, progress, rngs
            )
            sample = run(spec, sampler, settings, prior_only=True)
    return replace(sample, seconds=time.perf_counter() - started)


def _posterior_sample(spec: Spec, settings: Settings, progress: Progress) -> Sample:
    """A grid that proves too coarse for the draws is refined once, and then given up."""
    if spec.link != "probit" and settings.backend == "gibbs":
        raise ModelError(
            f'backend="gibbs" cannot fit link="{spec.link}". Use "nuts", "stan" or "auto".'
        )
    rngs = settings.generators()
    marginal = None if _draws_responses(spec, settings) else likelihood_and_mode(spec, rngs[0])
    refined = False
    while True:
        with _sampler(spec, marginal, settings, progress, rngs) as sampler:
            sample = replace(
                run(spec, sampler, settings), unidentified=tuple(unidentified(spec, sampler.mode))
            )
        if marginal is None or not spec.data.categories:
            return sample
        values = row_values(spec, as_rows(sample.parameters))
        if is_accurate(spec, marginal[0], values):
            return sample
        finer = None if refined else marginal_likelihood(spec, values)
        marginal, refined = None if finer is None else (finer, marginal[1]), True


def _draws_responses(spec: Spec, settings: Settings) -> bool:
    """Whether a native sampler is to draw the y* behind ordinal items, even where a grid would do."""
    if not spec.data.categories or spec.link != "probit" or settings.backend == "stan":
        return False
    return settings.backend == "gibbs" or prefers_augmentation(spec)


def _sampler(
    spec: Spec,
    marginal: tuple[Any, Mode] | None,
    settings: Settings,
    progress: Progress,
    rngs: list[Generator],
) -> AbstractContextManager[Sampler]:
    if marginal is None and spec.link != "probit":
        raise needs_quadrature(spec)
    if settings.backend == "stan":
        return stan_sampler(spec, marginal, settings, progress)
    if marginal is None:
        # With clusters a gradient is dear, and Gibbs needs fewer.
        gibbs = settings.backend == "gibbs" or (
            settings.backend == "auto" and spec.graph.n_levels > 1
        )
        completion = new_completion(spec, reduce=gibbs)
        mode = augmented_mode(spec, completion, rngs[0])
        if not gibbs:
            return nullcontext(AugmentedNutsSampler(completion, mode, settings, progress, rngs))
        starts = chain_starts(completion.target, mode, settings.chains, rngs[0])
        return nullcontext(GibbsSampler(spec, completion, mode, starts, settings, progress, rngs))
    likelihood, mode = marginal
    if settings.backend == "gibbs" or (
        settings.backend == "auto" and prefers_gibbs(spec, likelihood)
    ):
        starts = chain_starts(new_target(spec, likelihood), mode, settings.chains, rngs[0])
        return nullcontext(
            GibbsSampler(
                spec, new_completion(spec, reduce=True), mode, starts, settings, progress, rngs
            )
        )
    targets = [new_target(spec, likelihood) for _ in range(settings.chains)]
    return nullcontext(NutsSampler(targets, mode, settings, progress, rngs))
