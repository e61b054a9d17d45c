"""What differs between families of models, as far as results go.

`values` is always shaped (draw, table row). A family's nodes are `spec.graph.observed` and then
its `latent`. Whatever a family does not define is refused, so that no result falls back on the
normal model's formula.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.density.links import with_residual_variances
from lavbridge.errors import ModelError
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role, Row

if TYPE_CHECKING:
    from lavbridge.posterior.draws import Posterior
    from lavbridge.posterior.people.noise import Noise

SECTIONS = {
    "=~": "Latent Variables",
    "~": "Regressions",
    "~~": "Covariances",
    "~1": "Intercepts",
    "|": "Thresholds",
    "variance": "Variances",
    "~*~": "Scales y*",
    ":=": "Defined Parameters",
}


class Trait(StrEnum):
    """Something that some results take for granted. The text says it in a refusal."""

    PATHS = "a path model, whose variances and covariances follow from its table"
    NORMAL_FACTORS = "factors that are normal within each group or class"
    LINK_SCALE = "a continuous response behind each item"
    NORMAL = "normal responses in known groups, which is lavaan's model"


class Term(NamedTuple):
    """What is unseen, given the data and one parameter draw. Results average such terms."""

    mean: Floats  # (unit, node); an ordinal item's is not used
    variance: Floats
    chances: Callable[[int, Ints], Floats]  # (an item's node, rows that lack it) -> (row, category)
    weight: Floats = np.ones((1, 1))  # (unit, 1), for importance sampling


class Integrator(Protocol):
    """A likelihood by distinct case (`cases.distinct_cases`) that is not compiled."""

    @property
    def counts(self) -> Floats:
        """How often each distinct case occurs."""

    @property
    def cost(self) -> float:
        """The rough microseconds of one evaluation, by formula."""

    @property
    def error(self) -> float:
        """The standard error of a total; zero if it is exact."""

    def casewise(self, values: Floats) -> Floats:
        """The log-likelihoods (row of values, distinct case)."""


class Family(ABC):
    """One model's share of the results. It is cheap to make and holds nothing but the spec."""

    name: str  # completes "... is not available for", as in "a mixture"
    traits: frozenset[Trait] = frozenset()
    fewest_draws = 0  # that an average over rows' chains needs, however many rows there are

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        if spec.link == "gpcm":  # in no family do partial credit items have a y*
            self.traits -= {Trait.LINK_SCALE}

    def refusal(self, what: str, reason: str, instead: str = "") -> ModelError:
        """The error for a result that has no meaning here."""
        return ModelError(f"{what} is not available for {self.name}: {reason}. {instead}".strip())

    def require(self, trait: Trait, what: str, instead: str = "") -> None:
        """Refuse a result, by name, unless the family has the trait that it rests on."""
        if trait not in self.traits:
            raise self.refusal(what, f"it needs {trait}", instead)

    # The table

    def reported(self, values: Floats) -> Floats:
        """The rows (..., table row) as users see them; the same array if nothing changes."""
        return values

    def as_variances(self, values: Floats) -> Floats:
        """The rows with each `~~` row that is a squared scale turned into a (co)variance."""
        return with_residual_variances(self.spec, values)

    def section(self, row: Row) -> str:
        """The title under which a row stands in summaries and plots; empty to leave it out."""
        return SECTIONS["variance" if row.role is Role.VARIANCE else row.op]

    @property
    def groups(self) -> tuple[str, tuple[object, ...]]:
        """What the table's groups are called, and their labels."""
        return "Group", self.spec.data.group_labels

    # The summary

    def facts(self, posterior: Posterior) -> dict[str, str]:
        """Lines for the head of the summary. They must be quick, and may find no rows of data."""
        return {}

    def cautions(self, posterior: Posterior) -> list[str]:
        """Sentences that follow the verdict on convergence, and are raised as warnings."""
        return []

    def derived(self, posterior: Posterior) -> dict[str, dict[str, Floats]]:
        """Further tables: by title and then by name, draws shaped (chain, draw)."""
        return {}

    # The likelihood

    def integrator(self, values: Floats, rng: Generator) -> Integrator:
        """A likelihood accurate at these draws, where `density.likelihood` has no compiled one."""
        raise self.refusal("The log-likelihood", "it cannot be integrated", "Use ppmc().")

    def log_labellings(self, posterior: Posterior, parameters: Floats) -> Floats:
        """What the modes that the draws leave out add to the log density, at each (point, parameter).

        That is the log of the sum, over relabellings that keep the likelihood, of their prior over
        the point's own; -inf at a point that is not labelled as the draws are. Signs are not meant.
        """
        return np.zeros(len(parameters))

    # Rows

    @property
    def latent(self) -> tuple[str, ...]:
        """What gets scores."""
        return self.spec.graph.latent

    @abstractmethod
    def draws(
        self,
        posterior: Posterior | None,
        values: Floats,
        cases: Cases,
        noise: Noise,
        scale: str,
        latent: bool,
    ) -> Iterator[list[Floats]]:
        """For each row of values, a joint draw of the nodes given the cases' cells that are not NaN.

        This serves simulation (all outcomes NaN), imputation and draws of scores.

        Args:
            posterior: The fit, if there is one. Without it, all outcomes are NaN.
            values: Draws on the reported scale. A row may recur, and then needs a fresh draw.
            cases: Any rows.
            noise: `noise(level, count)` gives uniform numbers (unit, count).
            scale: With "response" ordinal items are codes from 0, and with "link" their y*.
            latent: Without it, only the observed nodes are wanted.

        Yields:
            A new array (unit, node) for each level. Cells that were seen may hold anything.
        """

    @abstractmethod
    def terms(self, posterior: Posterior, cases: Cases, level: int) -> Iterator[Term]:
        """Terms over evenly spaced draws, for the units of a level from 0.

        A continuous cell that was seen has its own value and no variance.
        """

    def classes(self, posterior: Posterior, cases: Cases) -> pd.DataFrame:
        """Each case's posterior probability of each latent class. The index is not used."""
        raise self.refusal("classes()", "it has no latent classes", "Fit it with classes=.")
