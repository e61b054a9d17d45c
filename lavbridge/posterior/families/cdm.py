"""Cognitive diagnosis. Given the parameters, a person's profile is summed over or drawn exactly."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.density.cdm import profiles_likelihood
from lavbridge.density.prevalence import design_of, profile_shares
from lavbridge.density.values import as_rows
from lavbridge.kernels.cdm.items import RIGHT, set_log_chances
from lavbridge.kernels.cdm.likelihood import Profiles
from lavbridge.kernels.cdm.people import draw_profiles, region_chances
from lavbridge.kernels.cdm.sums import BLOCK
from lavbridge.model.cdm.design import Design
from lavbridge.model.data import Cases
from lavbridge.model.table import Row
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Family, Term
from lavbridge.posterior.families.chained import draws_to_average
from lavbridge.posterior.people.noise import Noise

_SECTIONS = {
    "guess": "Guessing",
    "slip": "Slipping",
    "intercept": "Intercepts",
    "main": "Main Effects",
    "interaction": "Interactions",
    "attribute": "Attribute Log Odds",
    "association": "Attribute Associations",
}
_PROFILE_VISITS, _FEWEST_DRAWS = 10**9, 100  # for averages over people, profiles and draws


class Diagnosis(Family):
    """An attribute's score is the chance that it is mastered."""

    name = "a cognitive diagnosis model"

    @cached_property
    def _design(self) -> Design:
        return design_of(self.spec)

    @property
    def latent(self) -> tuple[str, ...]:
        """The attributes."""
        return self._design.attributes

    def section(self, row: Row) -> str:
        """Rows stand together by their class."""
        return "Attribute Prevalences" if row.computed else _SECTIONS[row.prior_class]

    def facts(self, posterior: Posterior) -> dict[str, str]:
        """The rule, and the model for the profiles."""
        design = self._design
        model = "saturated" if design.is_saturated else "pairwise associations"
        return {
            "Rule": design.rule.upper(),
            "Attributes": str(len(design.attributes)),
            "Profiles": f"{len(design.profiles):,} ({model})",
        }

    def derived(self, posterior: Posterior) -> dict[str, dict[str, Floats]]:
        """The profiles' shares, where they are few. A name has a digit for each attribute."""
        design = self._design
        if not design.is_saturated:
            return {}
        shares = np.concatenate(list(profile_shares(self.spec, design, as_rows(posterior.values))))
        names = ["".join(map(str, digits)) for digits in design.mastered]
        columns = shares.T.reshape(len(names), *posterior.values.shape[:2])
        return {"Profile Shares": dict(zip(names, columns, strict=True))}

    def draws(
        self,
        posterior: Posterior | None,
        values: Floats,
        cases: Cases,
        noise: Noise,
        scale: str,
        latent: bool,
    ) -> Iterator[list[Floats]]:
        """Each person's profile given the answers, then new answers given the profile."""
        design, values = self._design, as_rows(values)
        model = profiles_likelihood(self.spec, cases.values)
        cells = model.items.start[:-1] + design.cells
        blank = np.isnan(cases.values).all()
        profiles = self._newcomers(values, noise) if blank else _profiles(model, values, noise)
        for draw, profile in zip(values, profiles, strict=True):
            right = noise(0, len(design.items)) < _right_chances(model, draw)[cells[profile]]
            nodes = np.hstack([right, design.mastered[profile]]) if latent else right
            yield [nodes.astype(float)]

    def terms(self, posterior: Posterior, cases: Cases, level: int) -> Iterator[Term]:
        """The exact chances of mastery and of right answers, at each of some draws."""
        model, n_items = profiles_likelihood(self.spec, cases.values), len(self._design.items)
        visits = int(self.spec.data.description.n.sum()) * len(self._design.profiles)
        n_draws = min(draws_to_average(posterior), max(_FEWEST_DRAWS, _PROFILE_VISITS // visits))
        block, lane = np.divmod(model.responses.pattern, BLOCK)
        for draw in as_rows(posterior.reported_draws(posterior.spaced(n_draws))):
            blocks = np.empty((len(model.responses.frequency), *model.work.sums.region.shape))
            region_chances(model, draw, blocks)
            regions = blocks[block, :, lane]
            mean = np.zeros((len(regions), n_items + len(self.latent)))
            mean[:, n_items:] = regions[:, model.walk.of_attribute].clip(0, 1)
            right = np.exp(model.work.log_chance[:, RIGHT])
            yield Term(mean, mean * (1 - mean), partial(_answer_chances, model, right, regions))

    def _newcomers(self, values: Floats, noise: Noise) -> Iterator[Ints]:
        """The profiles of people who have given no answer."""
        for part in profile_shares(self.spec, self._design, values):
            for shares in part:
                yield np.searchsorted(shares.cumsum()[:-1], noise(0, 1)[:, 0])


def _profiles(model: Profiles, values: Floats, noise: Noise) -> Iterator[Ints]:
    order = np.argsort(model.responses.pattern)
    for draw in values:
        profile = np.empty(len(order), dtype=np.int64)
        draw_profiles(model, draw, order, noise(0, 1).flatten(), profile)
        yield profile


def _right_chances(model: Profiles, values: Floats) -> Floats:
    """For each cell."""
    set_log_chances(model.items, values, model.work.log_chance)
    return np.exp(model.work.log_chance[:, RIGHT])


def _answer_chances(
    model: Profiles, right: Floats, regions: Floats, item: int, rows: Ints
) -> Floats:
    """An array (row, answer), from each cell's chance of a right answer and each row's of a region."""
    first, stop = model.items.start[item : item + 2]
    others = regions[np.ix_(rows, model.walk.of_cell[first + 1 : stop])]
    chance = right[first] + others @ (right[first + 1 : stop] - right[first])
    return np.column_stack([1 - chance, chance])
