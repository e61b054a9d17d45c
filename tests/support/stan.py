"""Evaluates the Stan programs at given points."""

import subprocess

from lavbridge.backends.stan.process import read_csv, write_json
from lavbridge.backends.stan.programs import executable


def stan_log_densities(problem, points, folder):
    """The log density and its gradient at each row of values for the program's parameters."""
    write_json(folder / "data.json", problem.data)
    write_json(folder / "points.json", {"params_r": points})
    arguments = "log_prob unconstrained_params=points.json data file=data.json output sig_figs=18"
    done = subprocess.run(
        [executable(problem.program), *arguments.split()],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-500:] + done.stderr
    table = read_csv(folder / "output.csv")
    return table[:, 0], table[:, 1:]
