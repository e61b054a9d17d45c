"""`lavbridge demo`: two well-known data sets, fitted from start to end."""

import click

from lavbridge.api import cfa
from lavbridge.bridge.datasets import dataset
from lavbridge.errors import DataError

_ABILITIES = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9"
_ITEMS = ("M192Q01", "M406Q01", "M423Q01", "M496Q01", "M564Q01", "M571Q01", "M603Q01")
_ITEM_PRIORS = {"tau": "normal(0,.28)", "lambda": "normal(.4,.2)"}


@click.command()
def demo() -> None:
    """Fit two examples and print their results."""
    _abilities()
    _items()


def _abilities() -> None:
    _heading("Three abilities behind nine tests (Holzinger and Swineford 1939)", _ABILITIES)
    fit = cfa(_ABILITIES, dataset("HolzingerSwineford1939"), seed=1)
    click.echo(fit.summary())
    _heading("Beside lavaan's maximum likelihood estimates", "The gap is in posterior SDs.")
    beside = fit.compare_lavaan().drop(columns=["group", "level", "label", "note"])
    click.echo(beside.to_string(index=False, float_format="{:.3f}".format) + "\n")


def _items() -> None:
    try:
        pisa = dataset("data.pisaMath", "sirt")
    except DataError:
        click.echo('The second example needs the R package sirt: install.packages("sirt").')
        return
    syntax = f"f1 =~ {' + '.join(_ITEMS)}"
    _heading("One ability behind seven binary items (PISA 2009, Austria)", syntax)
    click.echo(cfa(syntax, pisa, ordered=True, std_lv=True, priors=_ITEM_PRIORS, seed=1).summary())


def _heading(title: str, text: str) -> None:
    click.secho(f"\n{title}\n{'=' * len(title)}", bold=True)
    click.echo(f"{text}\n")
