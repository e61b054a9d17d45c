"""Picks a back end for a model, and runs it."""

import time
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace

import numpy as np

from lavbridge.backends.nuts import NutsSampler
from lavbridge.backends.prior import draw_directly
from lavbridge.backends.sampler import FIRST_DRAWS, Sample, Sampler, diagnose_rows, run
from lavbridge.backends.settings import Settings
from lavbridge.backends.stan import stan_sampler
from lavbridge.backends.workers import Progress, single_threaded_blas
from lavbridge.density.identification import unidentified
from lavbridge.density.likelihood import likelihood_and_mode
from lavbridge.density.mode import find_mode
from lavbridge.density.target import new_target
from lavbridge.errors import ModelError
from lavbridge.kernels.target import NoData
from lavbridge.model.program import write_program
from lavbridge.model.spec import Spec


def sample_posterior(spec: Spec, settings: Settings) -> Sample:
    """Draws from the posterior."""
    started = time.perf_counter()
    with (
        single_threaded_blas(),
        closing(Progress(settings.progress)) as progress,
        _sampler(spec, settings, progress) as sampler,
    ):
        names = unidentified(spec, sampler.mode)
        sample = run(spec, sampler, settings)
    return replace(sample, unidentified=tuple(names), seconds=time.perf_counter() - started)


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


def _sampler(spec: Spec, settings: Settings, progress: Progress) -> AbstractContextManager[Sampler]:
    rngs = settings.generators()
    marginal = likelihood_and_mode(spec, rngs[0])
    if settings.backend == "stan":
        return stan_sampler(spec, marginal, settings, progress)
    if marginal is None or settings.backend == "gibbs":
        raise ModelError("This model or backend is not supported.")
    targets = [new_target(spec, marginal[0]) for _ in range(settings.chains)]
    return nullcontext(NutsSampler(targets, marginal[1], settings, progress, rngs))
