"""One posterior from the fits to several imputed data sets, by Rubin's rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.backends.sampler import Sample, diagnose_rows
from lavbridge.density.orientation import aligned
from lavbridge.diagnostics import Diagnostics, diagnose, monte_carlo_error
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.rubin import widened_parameters


@dataclass(frozen=True, eq=False)
class Pooled(Posterior):
    """The chains of one imputation after another. Its spec is the first's, without the rows.

    Its own draws are widened by Rubin's rules. Its `parts` keep theirs, which go with their data.
    """

    imputations: tuple[Posterior, ...]

    @property
    def parts(self) -> tuple[Posterior, ...]:
        """Each imputation's posterior, with its factors pointing as the first one's do."""
        return self._parts

    @cached_property
    def _parts(self) -> tuple[Posterior, ...]:
        first, *others = self.imputations
        return first, *(replace(part, like=first) for part in others)

    @cached_property
    def widened(self) -> tuple[Posterior, ...]:
        """Each imputation's model with its share of the pooled draws."""
        chains = np.split(self.sample.parameters, len(self.parts))
        return tuple(
            replace(part, sample=replace(part.sample, parameters=own), like=self.parts[0])
            for part, own in zip(self.parts, chains, strict=True)
        )

    def stack(self, function: Callable[[Posterior], Floats]) -> Floats:
        """At the pooled draws."""
        return np.concatenate([function(part) for part in self.widened])

    @cached_property
    def shares(self) -> tuple[Posterior, ...]:
        """So an average over the parts costs about as much as one fit's."""
        return tuple(replace(part, share=1 / len(self.parts)) for part in self.parts)

    @cached_property
    def values(self) -> Floats:
        """Each imputation has its own moments of fixed covariates."""
        return self.stack(lambda part: part.values)

    @cached_property
    def oriented(self) -> Floats:
        """Each imputation's."""
        return self.stack(lambda part: part.oriented)

    @cached_property
    def _unstandardized(self) -> Floats:
        same = all(part.reported() is part.values for part in self.widened)
        return self.values if same else self.stack(lambda part: part.reported())

    def diagnose(self, draws: Floats) -> Diagnostics:
        """The worst within any imputation, as chains of different ones need not agree."""
        return _worst([diagnose(own) for own in np.split(draws, len(self.parts))])

    def monte_carlo_error(self, draws: Floats) -> Floats:
        """With the error that comes of having only so many imputations."""
        parts = np.split(draws, len(self.parts))
        within = np.mean([monte_carlo_error(own) ** 2 for own in parts], axis=0)
        with np.errstate(invalid="ignore"):
            between = np.var([own.mean(axis=(0, 1)) for own in parts], axis=0, ddof=1)
        return np.sqrt(np.fmax(within, np.where(between > 0, between, np.nan)) / len(parts))


def pool(parts: Sequence[Posterior], seed: int) -> Posterior:
    """Pool fits of one model that have as many chains each."""
    if len(parts) == 1:
        return parts[0]
    length = min(part.sample.parameters.shape[1] for part in parts)
    parts = [_thinned(_like(part, parts[0]), length) for part in parts]
    spec, sample = parts[0].spec, stacked([part.sample for part in parts], seed)
    if not sample.prior_only:
        parameters = widened_parameters(Posterior(spec, sample), parts)
        sample = replace(sample, parameters=np.concatenate(parameters))
    return Pooled(replace(spec, data=replace(spec.data, cases=None)), sample, tuple(parts))


def stacked(samples: Sequence[Sample], seed: int) -> Sample:
    """The chains of samples of one length, one sample after another."""
    shared = [key for key in samples[0].statistics if all(key in s.statistics for s in samples)]
    return replace(
        samples[0],
        parameters=np.concatenate([s.parameters for s in samples]),
        statistics={key: np.concatenate([s.statistics[key] for s in samples]) for key in shared},
        diagnostics=_worst([s.diagnostics for s in samples]),
        seed=seed,
        n_warmup=max(s.n_warmup for s in samples),
        unidentified=tuple(dict.fromkeys(name for s in samples for name in s.unidentified)),
        seconds=sum(s.seconds for s in samples),
    )


def _thinned(part: Posterior, length: int) -> Posterior:
    """Imputations must count equally. The diagnostics and the divergences stay those of the whole run."""
    sample = part.sample
    kept = np.arange(length) * sample.parameters.shape[1] // length
    statistics = {
        key: np.maximum.reduceat(x, kept, axis=1) if key == "diverging" else x[:, kept]
        for key, x in sample.statistics.items()
    }
    parameters = sample.parameters[:, kept]
    return Posterior(part.spec, replace(sample, parameters=parameters, statistics=statistics))


def _like(part: Posterior, first: Posterior) -> Posterior:
    """With the first one's labels of classes and signs of factors."""
    spec, sample = part.spec, part.sample
    if sample.prior_only or part is first:
        return part
    parameters = aligned(spec, sample.parameters, first.typical_draw)
    if np.allclose(parameters, sample.parameters, rtol=1e-12, atol=0):
        return part
    diagnostics = diagnose_rows(spec, parameters)
    return Posterior(spec, replace(sample, parameters=parameters, diagnostics=diagnostics))


def _worst(each: Sequence[Diagnostics]) -> Diagnostics:
    rhat, bulk, tail = np.moveaxis(np.array(each), 1, 0)
    return Diagnostics(np.fmax.reduce(rhat), np.fmin.reduce(bulk), np.fmin.reduce(tail))
