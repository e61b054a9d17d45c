"""What a user gets back: a thin front over `posterior/`, with one file for each kind of task."""

from lavbridge.fit.criticism import Criticism
from lavbridge.fit.estimates import Estimates
from lavbridge.fit.files import Files
from lavbridge.fit.items import Items
from lavbridge.fit.people import People
from lavbridge.fit.plots import Plots
from lavbridge.posterior.draws import Posterior


class Fit(Estimates, Items, Criticism, People, Plots, Files):
    """Draws from a model's posterior, or from its prior. Results are computed when asked for."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior = posterior

    @property
    def imputations(self) -> list[Fit]:
        """The fit to each imputed data set; empty if there was one data set."""
        return [Fit(part) for part in self._posterior.parts] if self._posterior.imputed else []
