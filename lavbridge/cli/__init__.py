"""The command `lavbridge`, a thin front over the Python API."""

import click

from lavbridge.cli.cdm import cdm
from lavbridge.cli.demo import demo
from lavbridge.cli.doctor import doctor
from lavbridge.cli.fit import fit
from lavbridge.cli.show import show
from lavbridge.cli.status import Commands


@click.group(
    cls=Commands,
    commands=[fit, cdm, show, demo, doctor],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="lavbridge")
def main() -> None:
    """Bayesian structural equation and item response models from lavaan syntax.

    The exit status is 0 for success, 2 for bad input, 3 for a fit that did not converge, and 4 if
    R, lavaan or CmdStan is missing.
    """
