"""What `fit`, `cdm` and `show` print and write."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import pandas as pd

from lavbridge.api import Model
from lavbridge.cli.status import Status
from lavbridge.density.patterns import cases_of
from lavbridge.errors import LavbridgeError
from lavbridge.fit import Fit
from lavbridge.model.spec import Family
from lavbridge.posterior.families import family_of
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.files.atomic import writable, write_files
from lavbridge.posterior.files.netcdf import netcdf_bytes
from lavbridge.posterior.files.rds import rds_bytes
from lavbridge.posterior.files.saved_data import check_rows_are_hidden
from lavbridge.posterior.files.spreadsheet import csv_bytes
from lavbridge.posterior.matrices import long_table
from lavbridge.posterior.people.scores import scored
from lavbridge.posterior.standardize import TYPES

type Decorator = Callable[[Any], Any]


class WithOutputs(click.Command):
    """A command whose `--standardized` may stand bare, even before a file's name."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click's own optional values would take that name for the type."""
        whole = [
            f"{arg}=std.all" if arg == "--standardized" and not after.startswith("std.") else arg
            for arg, after in pairwise([*args, ""])
        ]
        return super().parse_args(ctx, whole)


def together(options: Iterable[Decorator]) -> Decorator:
    """Several of click's options as one decorator."""

    def decorate(command: Any) -> Any:
        for option in reversed(list(options)):
            command = option(command)
        return command

    return decorate


_FILE = click.Path(dir_okay=False, path_type=Path)
output_options = together(
    [
        click.option("--out", type=_FILE, help="Save the fit, with its data, as netCDF."),
        click.option(
            "--include-data/--no-include-data",
            default=True,
            help="Whether --out holds the rows of the data. By default it does.",
        ),
        click.option("--report", type=_FILE, help="Write an HTML report."),
        click.option("--rds", type=_FILE, help="Write the fit, with its data, for R's readRDS()."),
        click.option("--csv", type=_FILE, help="Write the table of parameters."),
        click.option("--r-squared", type=_FILE, help="Write each outcome's R-squared."),
        click.option("--matrices", type=_FILE, help="Write the cells of lavaan's matrices."),
        click.option("--scores", type=_FILE, help="Write each row's scores or chances of mastery."),
        click.option("--memberships", type=_FILE, help="Write each row's chance of each class."),
        click.option(
            "--standardized",
            type=click.Choice(TYPES),
            help="Standardize the summary and --csv. Without a type, as std.all.",
        ),
        click.option(
            "--prob",
            type=click.FloatRange(0, 1, min_open=True, max_open=True),
            default=0.95,
            help="The mass of the intervals in the summary and --csv. [default: 0.95]",
        ),
        click.option(
            "--interval",
            type=click.Choice(["eti", "hdi"]),
            default="eti",
            help="Equal-tailed (the default) or highest-density intervals.",
        ),
        click.option("--quiet", is_flag=True, help="Print no summary."),
    ]
)


@dataclass(frozen=True)
class Outputs:
    """The files that a command reads, and the values of `output_options`."""

    inputs: tuple[Path, ...]
    out: Path | None
    include_data: bool
    report: Path | None
    rds: Path | None
    csv: Path | None
    r_squared: Path | None
    matrices: Path | None
    scores: Path | None
    memberships: Path | None
    standardized: str | None
    prob: float
    interval: str
    quiet: bool

    @classmethod
    def taken_from(cls, flags: dict[str, Any], *inputs: Path) -> Outputs:
        """Remove these flags from a command's, and find what would stop the writing."""
        outputs = cls(inputs, **{field.name: flags.pop(field.name) for field in fields(cls)[1:]})
        outputs._check_paths(outputs._paths)
        if outputs.rds and not outputs.include_data:
            raise LavbridgeError(
                "--rds always holds the data, so it cannot honour --no-include-data."
            )
        return outputs

    @property
    def _paths(self) -> dict[str, Path]:
        return {name.replace("_", "-"): x for name, x in vars(self).items() if isinstance(x, Path)}

    def _check_paths(self, paths: dict[str, Path]) -> None:
        taken = {os.path.realpath(path): "an input" for path in self.inputs}
        for flag, path in paths.items():
            target = str(writable(path))
            if target in taken:
                raise LavbridgeError(f"--{flag} would overwrite {path}, which is {taken[target]}.")
            taken[target] = f"also given to --{flag}"

    def check_model(self, model: Model) -> None:
        """Find what this model cannot give, before any time goes into sampling."""
        spec = model.spec
        if self.out and not self.include_data:
            check_rows_are_hidden([each.data for each in model.specs])
        if self.scores:
            scored(spec, cases_of(spec), level=1, intercepts=False)
        if self.memberships and spec.family is not Family.MIXTURE:
            raise LavbridgeError("--memberships needs --classes, in the command fit.")
        if self.matrices:
            model.matrices("free")
        if self.standardized:
            family_of(spec).require(Trait.PATHS, "--standardized")
        if self.r_squared:
            family_of(spec).require(Trait.PATHS, "--r-squared")

    def deliver(self, fit: Fit) -> None:
        """Write every file or none, print the summary, and exit with the verdict on convergence."""
        table = (self.standardized or False, self.prob, self.interval)
        summary = "" if self.quiet else fit.summary(*table)
        contents: dict[str, Callable[[], bytes]] = {
            "out": lambda: netcdf_bytes(fit._posterior, self.include_data),
            "report": lambda: _report(fit),
            "rds": lambda: rds_bytes(fit._posterior),
            "csv": lambda: csv_bytes(fit.parameters(*table)),
            "r-squared": lambda: csv_bytes(fit.r_squared(self.prob, self.interval)),
            "matrices": lambda: csv_bytes(long_table(fit._posterior)),
            "scores": lambda: csv_bytes(_by_row(fit.scores())),
            "memberships": lambda: csv_bytes(_by_row(fit.classes())),
        }
        paths = self._paths
        spare = not fit.converged and any(path.exists() for path in paths.values())
        if spare:
            paths = {flag: p.with_stem(f"{p.stem}.unconverged") for flag, p in paths.items()}
            self._check_paths(paths)
        try:
            write_files({path: contents[flag]() for flag, path in paths.items()})
            if spare:
                written = ", ".join(map(str, paths.values()))
                click.echo(f"Earlier files are kept. This fit is in {written}.", err=True)
        finally:
            if summary:  # if the disk is full, it is all that is left of the fit
                click.echo(summary)
        if not fit.converged:
            raise click.exceptions.Exit(Status.NOT_CONVERGED)


def _report(fit: Fit) -> bytes:
    from lavbridge.posterior.files import report  # it brings in Matplotlib

    return report.html_bytes(fit._posterior)


def _by_row(table: pd.DataFrame) -> pd.DataFrame:
    """The index, which for data from a file holds its row numbers, as a first column."""
    unnamed = table.index.names == [None]
    return table.reset_index(allow_duplicates=True, names="row" if unnamed else None)
