"""Draws from the default priors' terms, each when it is first needed."""

import math
from collections.abc import Callable

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.model.default_priors.plan import Defaults
from lavbridge.model.default_priors.terms import Draws, Loadings, Term
from lavbridge.model.default_priors.tracing import Number, Tracing
from lavbridge.model.scales import lower_order_first
from lavbridge.model.standard_form.moves import Rescaling, Values, scale_pin


class DefaultDraws:
    """A factor whose marker sets its scale is drawn on an arbitrary one, until `rescaled`."""

    def __init__(
        self,
        defaults: Defaults,
        row: Callable[[int], Number],
        bounds: Floats,
        n: int,
        rng: Generator,
    ) -> None:
        """`row` gives any row's draws, and asks `parameter` for those that are `in` this."""
        self._setting, self._row = defaults.setting, row
        self._terms: dict[int, Term] = {k: term for term in defaults.terms for k in term.leaders}
        self._markers: dict[int, Term] = {
            k: term
            for term in defaults.terms
            if isinstance(term, Loadings) and term.marker and term.sets_scale
            for k in term.marker.rows
        }
        halves = {(0.0, math.inf): 1.0, (-math.inf, 0.0): -1.0}
        signs = {k: sign for k in self._terms if (sign := halves.get(tuple(bounds[k])))}
        self._draws, self._tracing = Draws(rng, n, signs), Tracing(self._setting, self.row)
        self._found: dict[int, Floats] = {}

    def __contains__(self, leader: int) -> bool:
        return leader in self._terms

    @property
    def log_share(self) -> float:
        """Of the prior, on the sides of zero to which the draws so far were confined."""
        return -math.log(2) * self._draws.n_folded

    def parameter(self, k: int) -> Floats:
        """A leader's draws."""
        if k not in self._found:
            term = self._terms.get(k) or self._markers[k]
            self._found |= term.draw(self._tracing, self._draws)
        return self._found[k]

    def row(self, k: int) -> Number:
        """Any row's draws."""
        return self.parameter(k) if k in self._markers else self._row(k)

    def rescaled(self) -> Values:
        """Each row's draws, with the markers at their values."""
        diagram = self._setting.diagram
        for k in self._terms:
            self.parameter(k)
        values = [self.row(k) for k in range(len(diagram.rows))]
        for scale in lower_order_first(diagram, self._setting.scale_of):
            if scale.markers:
                pin = scale_pin(diagram, scale)
                Rescaling(scale.powers, pin, pin).apply(values, True)
        return values
