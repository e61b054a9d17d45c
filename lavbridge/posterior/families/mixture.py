"""Latent classes. Each result is that of known groups, weighted by each row's memberships."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import permutations

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats, Ints, batches
from lavbridge.density.labelling import Labelling
from lavbridge.density.mixture import (
    class_covariates,
    memberships,
    mixture_likelihood,
    prior_memberships,
)
from lavbridge.density.mixture_modes import TOO_MANY
from lavbridge.density.patterns import cases_of
from lavbridge.density.values import as_rows, evaluate
from lavbridge.model.classes import stacked_cases
from lavbridge.model.data import Cases
from lavbridge.model.left_out import rows_if_any
from lavbridge.model.table import Role, Row
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.effort import remembered
from lavbridge.posterior.families import family_of
from lavbridge.posterior.families.base import Family, Term, Trait
from lavbridge.posterior.families.chained import Chained, draws_to_average
from lavbridge.posterior.nodes import outcomes
from lavbridge.posterior.people.noise import Noise

_FEWEST_ROWS = 2.0  # a class that may well hold fewer is called empty
_MOST_ORDERS = 720


class Mixture(Family):
    """The table's groups are the classes."""

    name = "a mixture"
    traits = frozenset({Trait.PATHS, Trait.NORMAL_FACTORS, Trait.LINK_SCALE})

    @cached_property
    def _within(self) -> Chained:
        """The family of the model within classes."""
        within = family_of(self.spec.as_groups())
        assert isinstance(within, Chained)
        return within

    @property
    def groups(self) -> tuple[str, tuple[object, ...]]:
        """Classes count from 1."""
        return "Class", tuple(range(1, self.spec.n_classes + 1))

    def reported(self, values: Floats) -> Floats:
        """As within a class."""
        return self._within.reported(values)

    def section(self, row: Row) -> str:
        """The first class's logits are zero by definition."""
        if row.role is not Role.AUXILIARY:
            return super().section(row)
        return "Log Odds Against Class 1" if row.free else ""

    def facts(self, posterior: Posterior) -> dict[str, str]:
        """The classes' number and shares, and how sharply the rows fall into them."""
        k, shares = self.spec.n_classes, posterior.stack(_shares).mean(axis=(0, 1))
        facts = self._within.facts(posterior) | {
            "Number of classes": str(k),
            "Class shares": ", ".join(f"{share:.3f}" for share in shares),
        }
        has_rows = rows_if_any(posterior.parts[0].spec.data) is not None
        if k > 1 and has_rows and not posterior.sample.prior_only:
            facts["Entropy"] = f"{np.mean([_entropy(part) for part in posterior.shares]):.3f}"
        return facts

    def cautions(self, posterior: Posterior) -> list[str]:
        """A class that the draws empty, unless the check at the mode has already found one spare."""
        sample = posterior.sample
        if sample.prior_only or any(text.startswith(TOO_MANY) for text in sample.cautions):
            return []
        sizes = np.quantile(_shares(posterior), 0.25, axis=(0, 1)) * self.spec.data.description.n[0]
        return [
            f"{TOO_MANY}: class {c + 1} is nearly empty, so its estimates rest "
            f"on the priors or on an outlier. Try classes={self.spec.n_classes - 1}."
            for c in np.flatnonzero(sizes < _FEWEST_ROWS)[-1:]
        ]

    def derived(self, posterior: Posterior) -> dict[str, dict[str, Floats]]:
        """Each class's share."""
        spec, shares = self.spec, _shares(posterior)
        if spec.n_classes == 1:
            return {}
        at_means = spec.graph.logit_center.size > 0 and rows_if_any(spec.data) is None
        title = "Class Shares" + " at the Covariates' Means" * at_means
        return {title: {f"class {c + 1}": shares[..., c] for c in range(spec.n_classes)}}

    def log_labellings(self, posterior: Posterior, parameters: Floats) -> Floats:
        """Restating a mean or a logit has a Jacobian of 1, so each order counts by its prior."""
        labelling, tape, k = Labelling(self.spec), self.spec.program.folded, self.spec.n_classes
        if labelling.kind.any() or labelling.rescales or math.factorial(k) > _MOST_ORDERS:
            raise self.refusal(
                "The marginal likelihood",
                "it needs at most 6 interchangeable classes, none of which sets another's scale",
                "Compare by loo().",
            )
        images = [labelling.permuted(parameters, order) for order in permutations(range(k))]
        densities = np.array([evaluate(tape, image)[1] for image in images])
        as_drawn = (labelling.orders(parameters, posterior.typical_draw) == np.arange(k)).all(
            axis=1
        )
        return np.where(as_drawn, np.logaddexp.reduce(densities - densities[0]), -np.inf)

    def classes(self, posterior: Posterior, cases: Cases) -> pd.DataFrame:
        """Averaged over the draws."""
        values = posterior.reported_draws(posterior.spaced(draws_to_average(posterior)))
        total = sum(self._memberships(values, cases), np.zeros((self.spec.n_classes, 1)))
        return pd.DataFrame(total.T / len(values), columns=[f"class{c}" for c in self.groups[1]])

    def draws(
        self,
        posterior: Posterior | None,
        values: Floats,
        cases: Cases,
        noise: Noise,
        scale: str,
        latent: bool,
    ) -> Iterator[list[Floats]]:
        """Every row is followed in every class, so that no chain starts afresh when its class changes."""
        k, n = self.spec.n_classes, len(cases.values)

        def in_each(level: int, count: int) -> Floats:
            return np.tile(np.broadcast_to(noise(level, count), (n, count)), (k, 1))

        grouped = None if posterior is None else _as_groups(posterior)
        within = self._within.draws(
            grouped, values, stacked_cases(cases, k), in_each, scale, latent
        )
        for (nodes,), chances in zip(within, self._memberships(values, cases), strict=True):
            label = (chances.cumsum(axis=0)[:-1] <= noise(0, 1).T).sum(axis=0)
            yield [nodes[label * n + np.arange(n)]]

    def terms(self, posterior: Posterior, cases: Cases, level: int) -> Iterator[Term]:
        """The classes' terms, mixed."""
        grouped, k = _as_groups(posterior), self.spec.n_classes
        n_draws = draws_to_average(grouped, self._within.sweeps(grouped))
        values = posterior.reported_draws(posterior.spaced(n_draws))
        within = self._within.terms(grouped, stacked_cases(cases, k), level)
        for term, weights in zip(within, self._memberships(values, cases), strict=True):
            means, variances = (x.reshape(k, len(cases.values), -1) for x in term[:2])
            # Measured from the first class, a cell that was seen stays exactly as it is.
            mean = means[0] + np.einsum("cu,cun->un", weights, means - means[0])
            variance = np.einsum("cu,cun->un", weights, variances + (means - mean) ** 2)
            yield Term(mean, variance, partial(_mixed_chances, term, weights))

    def _memberships(self, values: Floats, cases: Cases) -> Iterator[Floats]:
        """For each row of values, the probabilities (class, case) given the cells that are not NaN."""
        spec = self.spec
        if np.isnan(cases.values[:, spec.data.columns(outcomes(spec))]).all():
            x = class_covariates(spec, cases)
            return (prior_memberships(spec, draw, x) for draw in values)
        return memberships(spec, mixture_likelihood(spec, values, cases), values)


def _mixed_chances(term: Term, weights: Floats, node: int, rows: Ints) -> Floats:
    k, n = weights.shape
    chances = term.chances(node, (np.arange(k)[:, None] * n + rows).ravel())
    return np.asarray(np.einsum("cu,cuj->uj", weights[:, rows], chances.reshape(k, len(rows), -1)))


@remembered
def _as_groups(posterior: Posterior) -> Posterior:
    return Posterior(posterior.spec.as_groups(), posterior.sample, share=posterior.share)


@remembered
def _shares(posterior: Posterior) -> Floats:
    """(chain, draw, class): averaged over the rows' covariates or, without rows, at their means."""
    spec, values = posterior.spec, as_rows(posterior.values)
    x = np.append(1.0, spec.graph.logit_center)[None]
    if x.size > 1 and (cases := rows_if_any(spec.data)):
        x = class_covariates(spec, cases)
    settings, counts = np.unique(x, axis=0, return_counts=True)
    parts = batches(values, len(settings) * spec.n_classes)
    shares = np.concatenate([prior_memberships(spec, part, settings) @ counts for part in parts])
    return shares.reshape(*posterior.values.shape[:2], -1) / counts.sum()


@remembered
def _entropy(posterior: Posterior) -> float:
    """The relative entropy: 1 if every row's class is certain, and 0 if all are equally likely."""
    chances = posterior.family.classes(posterior, cases_of(posterior.spec)).to_numpy()
    mean = np.mean(np.sum(chances * np.log(np.maximum(chances, 1e-300)), axis=1))
    return float(1 + mean / np.log(chances.shape[1]))
