"""Evaluates the Stan programs at given points."""

import numpy as np

from lavbridge.backends.stan.programs import executable
from lavbridge.backends.stan.runner import Runner


def stan_log_densities(problem, points, folder):
    """The log density and its gradient at each row of values for the program's parameters."""
    runner = Runner(executable(problem.program), folder)
    runner.set_data(problem.data)
    return runner.log_densities(*np.hsplit(points, [len(problem.mode.u)]))
