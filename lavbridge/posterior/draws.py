"""A model with its draws: the argument of everything in this package."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.backends.sampler import Sample
from lavbridge.density.orientation import align
from lavbridge.density.restating import as_standard, as_written
from lavbridge.density.values import as_rows, row_values
from lavbridge.diagnostics import Diagnostics, diagnose, monte_carlo_error
from lavbridge.errors import ModelError
from lavbridge.model.spec import Spec
from lavbridge.posterior.families import family_of
from lavbridge.posterior.families.base import Family
from lavbridge.posterior.markers import Marked, marked_factors, ratio_rows, turned
from lavbridge.posterior.standardize import (
    Standardization,
    Standardized,
    standardization,
    standardize,
    warn_of_unitless,
)


def varies(draws: Floats) -> Bools:
    """For draws (..., quantity). Rounding makes a constant, such as a standardized variance, seem to."""
    others = tuple(range(draws.ndim - 1))
    return ~np.isclose(draws.min(axis=others), draws.max(axis=others), rtol=1e-13, atol=0)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Values are shaped (chain, draw, table row)."""

    spec: Spec
    sample: Sample
    share: float = field(default=1.0, kw_only=True)  # of an average over imputations
    like: Posterior | None = field(default=None, kw_only=True)  # whose factors point as these must

    @cached_property
    def family(self) -> Family:
        """What is particular to this kind of model."""
        return family_of(self.spec)

    @cached_property
    def values(self) -> Floats:
        """Each row as the model was sampled, which is what likelihoods and moments take."""
        return row_values(self.spec, self.sample.parameters)

    @property
    def standard(self) -> Posterior:
        """The same draws in the model's standard form, whose program holds the whole prior."""
        return self if self.spec.standard is self.spec else self._restated

    @cached_property
    def _restated(self) -> Posterior:
        spec = self.spec.standard
        parameters = as_standard(self.spec, self.sample.parameters)
        # One draw gives a rough orientation, and the mean then a sharp one.
        parameters = align(spec.program, parameters, parameters[0, 0])
        parameters = align(spec.program, parameters, as_rows(parameters).mean(axis=0))
        return Posterior(spec, replace(self.sample, parameters=parameters), share=self.share)

    @cached_property
    def center(self) -> Floats:
        """Each row at the posterior mean of the standard form, which no choice of marker changes."""
        if self.standard is self:
            return np.asarray(as_rows(self.values).mean(axis=0))
        mean = as_written(self.spec, as_rows(self.standard.sample.parameters).mean(axis=0))
        return row_values(self.spec, align(self.spec.program, mean, self.typical_draw))

    @cached_property
    def marked(self) -> list[Marked]:
        """The factors whose marker is only a convention. Under the prior, a marker does orient them."""
        if self.sample.prior_only:
            return []
        return marked_factors(self.spec, self.values, self.like.marked if self.like else ())

    @property
    def weakly_marked(self) -> list[Marked]:
        """Those whose marker's standardized loading is within a few SDs of zero."""
        return [own for own in self.marked if own.is_weak]

    @cached_property
    def is_ratio(self) -> Bools:
        """The rows to which a poorly known unit gives such long tails that their means say nothing."""
        return ratio_rows(self.spec, self.reported(), self.weakly_marked)

    @cached_property
    def oriented(self) -> Floats:
        """The unstandardized rows, with each factor pointing one way even where its marker is in doubt."""
        return turned(self.spec, self.reported(), self.marked)

    @cached_property
    def _solutions(self) -> dict[Standardization, Floats]:
        return {}

    def _standardize(self, how: Standardization) -> Floats:
        return self.stack(lambda part: standardize(part.spec, part.oriented, how))

    @cached_property
    def _unstandardized(self) -> Floats:
        return self.family.reported(self.values)

    def reported(self, standardized: Standardized = False) -> Floats:
        """Each row as users see it."""
        if (how := standardization(standardized)) is None:
            return self._unstandardized
        if how not in self._solutions:
            self._solutions[how] = self._standardize(how)
        return self._solutions[how]

    def drawn_rows(self, standardized: Standardized = False) -> list[int]:
        """The free rows, each `:=`, and fixed rows that vary once standardized, as a marker does."""
        if standardization(standardized) is None:
            return self.spec.reported
        moving = varies(self.reported(standardized)) & [not r.exogenous for r in self.spec.rows]
        return sorted({*self.spec.reported, *np.flatnonzero(moving).tolist()})

    def reported_draws(self, draws: Ints | slice = slice(None)) -> Floats:
        """Some draws (draw, table row), numbered through all chains, oriented and on the reported scale."""
        return as_rows(self.oriented)[draws]

    def frame(self, standardized: Standardized = False) -> pd.DataFrame:
        """A column for each of `drawn_rows`, indexed by chain and draw."""
        rows = self.drawn_rows(standardized)
        warn_of_unitless(self.spec, standardized)
        values = self.reported(standardized)[..., rows].reshape(-1, len(rows))
        return pd.DataFrame(values, self.index(), [self.spec.rows[k].name for k in rows])

    def index(self, step: int = 1) -> pd.MultiIndex:
        """The chain and number of every `step`-th draw."""
        chains, draws = self.sample.parameters.shape[:2]
        return pd.MultiIndex.from_product(
            [range(chains), range(0, draws, step)], names=["chain", "draw"]
        )

    @property
    def n_draws(self) -> int:
        """Of all chains together."""
        return self.sample.parameters[..., 0].size

    def spaced(self, n: int) -> Ints:
        """n draws, numbered through all chains and evenly spaced. Draws recur if there are too few."""
        return (2 * np.arange(n) + 1) * self.n_draws // (2 * n)

    def step_for(self, n: float) -> int:
        """The widest spacing within each chain that keeps n draws in all, if there are that many."""
        return max(1, int(self.n_draws // n))

    @property
    def typical_draw(self) -> Floats:
        """The parameters of the draw nearest to the means. A mean may break a constraint; a draw cannot."""
        draws = as_rows(self.sample.parameters)
        distance = (((draws - draws.mean(axis=0)) / (draws.std(axis=0) + 1e-300)) ** 2).sum(axis=1)
        return np.asarray(draws[np.argmin(distance)])

    def diagnose(self, draws: Floats) -> Diagnostics:
        """Of quantities (chain, draw, quantity) that were computed from these draws."""
        return diagnose(draws)

    def monte_carlo_error(self, draws: Floats) -> Floats:
        """The standard errors of such quantities' means."""
        return monte_carlo_error(draws)

    @property
    def parts(self) -> tuple[Posterior, ...]:
        """A posterior for each data set: this one, unless it pools imputations."""
        return (self,)

    @property
    def shares(self) -> tuple[Posterior, ...]:
        """The parts, each marked to do only its share of the work of an average over them."""
        return self.parts

    @property
    def imputed(self) -> bool:
        """Whether this pools imputations. Then only its parts have data."""
        return len(self.parts) > 1

    def stack(self, function: Callable[[Posterior], Floats]) -> Floats:
        """Each part's array, joined along the first axis: that of the chains, or of all draws."""
        arrays = [function(part) for part in self.parts]
        return np.concatenate(arrays) if self.imputed else arrays[0]

    def split(self, draws: Ints) -> Iterator[tuple[Posterior, Ints]]:
        """Draws numbered through all chains, as runs of one part's draws with their numbers there."""
        size = self.parts[0].n_draws
        for number, run in groupby(draws.tolist(), lambda draw: draw // size):
            yield self.parts[number], np.array(list(run)) % size

    def require_posterior(self, what: str) -> None:
        """Refuse, by name, a result that draws from the prior cannot give."""
        if self.sample.prior_only:
            raise ModelError(
                f"{what} needs draws from the posterior, but these are from the prior. Use sample()."
            )

    def require_one_data_set(self, what: str, reason: str) -> None:
        """Refuse, by name, a result that cannot be pooled over imputations."""
        if self.imputed:
            raise ModelError(
                f"{what} is not available for imputed data sets: {reason}. "
                "fit.imputations has an ordinary fit for each."
            )

    def generator(self, purpose: str) -> np.random.Generator:
        """A random stream that the fit's seed and the purpose fix."""
        return np.random.default_rng([self.sample.seed, zlib.crc32(purpose.encode())])
