"""`lavbridge demo`: two well-known data sets, fitted from start to end."""

import click

from lavbridge.api import cfa
from lavbridge.bridge.datasets import dataset

_ABILITIES = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9"


@click.command()
def demo() -> None:
    """Fit two examples and print their results."""
    _heading("Three abilities behind nine tests (Holzinger and Swineford 1939)", _ABILITIES)
    fit = cfa(_ABILITIES, dataset("HolzingerSwineford1939"), seed=1)
    click.echo(fit.summary())
    _heading("Beside lavaan's maximum likelihood estimates", "The gap is in posterior SDs.")
    beside = fit.compare_lavaan().drop(columns=["group", "level", "label", "note"])
    click.echo(beside.to_string(index=False, float_format="{:.3f}".format) + "\n")


def _heading(title: str, text: str) -> None:
    click.secho(f"\n{title}\n{'=' * len(title)}", bold=True)
    click.echo(f"{text}\n")
