"""The methods of a fit that draw pictures."""

from lavbridge.posterior.draws import Posterior


class Plots:
    """Methods that draw pictures."""

    _posterior: Posterior


def plot_compare(fits: object) -> object:
    raise NotImplementedError
