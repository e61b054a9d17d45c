"""Chooses the marginal likelihood that suits a model's data."""

from typing import Any

from lavbridge.density.patterns import pattern_likelihood
from lavbridge.errors import ModelError
from lavbridge.model.spec import Spec


def marginal_likelihood(spec: Spec, *, casewise: bool = False) -> Any:
    """The likelihood with everything unseen integrated out. `casewise` keeps the cases apart."""
    if spec.data.categories:
        raise ModelError("Ordered items are not supported.")
    if spec.graph.n_levels > 1:
        raise ModelError("Two-level models are not supported.")
    return pattern_likelihood(spec, casewise=casewise)
