"""`lavbridge show`: a saved fit's summary, and its other forms."""

from pathlib import Path
from typing import Any

import click

from lavbridge.cli.outputs import Outputs, WithOutputs, output_options
from lavbridge.load import load


@click.command(cls=WithOutputs)
@click.argument("path", metavar="FIT", type=click.Path(path_type=Path))
@output_options
def show(path: Path, **flags: Any) -> None:
    """Print the summary of a saved FIT, or write it in another form."""
    Outputs.taken_from(flags, path).deliver(load(path))
