"""`lavbridge cdm`: cognitive diagnosis from a file of responses and a file of the Q-matrix."""

from pathlib import Path
from typing import Any

import click

from lavbridge.cli.flags import (
    INPUT,
    missing_option,
    prior_option,
    reading_options,
    sampler,
    sampling_options,
    taken_reading,
)
from lavbridge.cli.outputs import Outputs, WithOutputs, output_options
from lavbridge.cli.reading import read_data
from lavbridge.cli.reading.qmatrix import read_q
from lavbridge.cli.reading.request import Request
from lavbridge.cognitive import cdm_model
from lavbridge.model.cdm.design import RULES


@click.command(cls=WithOutputs)
@click.argument("data", type=INPUT)
@click.argument("q", type=INPUT)
@click.option("--rule", type=click.Choice(RULES), default="dina", help="[default: dina]")
@click.option(
    "--hierarchy", metavar="TEXT", help='Prerequisites, as in "add -> multiply; add -> carry".'
)
@click.option("--q-sheet", metavar="NAME", help="The sheet of Q, in a workbook.")
@prior_option("slip=beta(2,8)")
@missing_option
@output_options
@sampling_options
@reading_options
def cdm(data: Path, q: Path, q_sheet: str | None, **flags: Any) -> None:
    """Fit a cognitive diagnosis model and print the summary.

    DATA has a column of 0 and 1 for each item. Q has a row for each item, with its name and then
    a 0 or 1 under each attribute. Both may have any format that `fit` reads.
    """
    outputs = Outputs.taken_from(flags, data, q)
    sample, reading = sampler(flags), taken_reading(flags)
    matrix = read_q(q, reading["encoding"], q_sheet)
    frame = read_data(data, Request(tuple(matrix.index), **reading))
    given = {name: value for name, value in flags.items() if value is not None}
    built = cdm_model(frame, matrix, **given)
    outputs.check_model(built)
    outputs.deliver(sample(built))
