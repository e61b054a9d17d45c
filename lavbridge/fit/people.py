"""The methods of a fit that simulate, score and predict."""

from lavbridge.posterior.draws import Posterior


class People:
    """Methods that simulate, score and predict."""

    _posterior: Posterior
