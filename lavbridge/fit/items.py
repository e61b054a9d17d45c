"""The methods of a fit that describe ordinal items."""

from lavbridge.posterior.draws import Posterior


class Items:
    """Methods that describe ordinal items."""

    _posterior: Posterior
