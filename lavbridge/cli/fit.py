"""`lavbridge fit`: from a model file and a data file to a summary and saved results."""

import os
from pathlib import Path
from typing import Any

import click
import pandas as pd

from lavbridge.api import Model
from lavbridge.bridge import formulas, lavaan
from lavbridge.cli.flags import (
    INPUT,
    model_options,
    reading_options,
    sampler,
    sampling_options,
    taken_reading,
)
from lavbridge.cli.outputs import Outputs, WithOutputs, output_options
from lavbridge.cli.reading.imputations import read_data_sets
from lavbridge.cli.reading.request import Request
from lavbridge.cli.reading.sheets import read_text
from lavbridge.errors import DataError, ModelError, listing, suggestion
from lavbridge.model.defaults import dpriors
from lavbridge.model.dummies import source_column


@click.command(cls=WithOutputs)
@click.argument("model")
@click.argument("data", type=INPUT, nargs=-1, required=True)
@output_options
@sampling_options
@reading_options
@click.option("--model-encoding", metavar="NAME", help="The same for MODEL.")
@click.option("--imputation", metavar="COLUMN", help="The column that numbers stacked imputations.")
@model_options
def fit(model: str, data: tuple[Path, ...], **flags: Any) -> None:
    """Fit MODEL to DATA and print the summary.

    MODEL is a file of lavaan syntax, or the syntax itself. DATA is a CSV, TSV, Excel, SPSS, Stata,
    Parquet or RDS file. Several files are imputations of one data set, and give one pooled fit.
    """
    outputs, sample = Outputs.taken_from(flags, Path(model), *data), sampler(flags)
    built = _model(_syntax(model, flags.pop("model_encoding")), data, flags)
    outputs.check_model(built)
    outputs.deliver(sample(built))


def _syntax(model: str, encoding: str | None) -> str:
    if not os.path.exists(model):
        # A tilde that begins a path, or ends a short Windows name, is no operator.
        if ("~" in model[1:] or "|" in model) and "\\" not in model:
            return model
        raise ModelError(f"There is no model file {model}.")
    try:
        return "\n".join(read_text(Path(model), encoding, "--model-encoding").splitlines())
    except DataError as error:
        raise ModelError(f"{model}: {error}") from None


def _model(syntax: str, paths: tuple[Path, ...], flags: dict[str, Any]) -> Model:
    """`flags` holds those of `reading_options` and `model_options`."""
    found, ordered = lavaan.variables(syntax), flags["ordered"]
    parts = [
        part for name in found.observed for part in name.split(":") if part not in found.latent
    ]
    covariates = flags["class_covariates"] or ()
    predictors = formulas.uses(syntax, covariates).covariates
    request = Request(
        variables=(*parts, *(ordered if isinstance(ordered, list) else ()), *covariates),
        labels=tuple(flags[name] for name in ("group", "cluster") if flags[name] is not None),
        every_column=flags["sample_nobs"] is not None,
        covariates=() if flags["sample_nobs"] is not None else predictors,
        **_taken_kinds(flags, predictors),
        **taken_reading(flags),
    )
    frame, *others = read_data_sets(paths, request, flags.pop("imputation"))
    if others and request.every_column:
        raise DataError("--sample-nobs takes one covariance matrix.")
    if flags.pop("dpriors"):
        flags["priors"] = dpriors() | flags["priors"]
    if flags["sample_mean"]:
        flags["sample_mean"] = pd.to_numeric(flags["sample_mean"], errors="coerce")
    if request.every_column:
        return Model(syntax, sample_cov=_square(frame), **flags)
    return Model(syntax, [frame, *others] if others else frame, **flags)


def _taken_kinds(flags: dict[str, Any], predictors: tuple[str, ...]) -> dict[str, Any]:
    """Remove --nominal and --numeric from the flags."""
    kinds = {kind: tuple(flags.pop(kind) or ()) for kind in ("nominal", "numeric")}
    for kind, names in kinds.items():
        for name in names:
            if not any(source_column(term, [name]) == name for term in predictors):
                raise ModelError(
                    f"--{kind} names {name!r}, which is not a variable that only predicts."
                    + suggestion(name, predictors)
                )
    if both := set(kinds["nominal"]) & set(kinds["numeric"]):
        raise ModelError(f"--nominal and --numeric both name {listing(sorted(both))}.")
    return kinds


def _square(frame: pd.DataFrame) -> pd.DataFrame:
    """A covariance matrix has its rows in the order of its columns, perhaps after one of names."""
    if frame.shape[1] == len(frame) + 1:
        return frame.set_index(frame.columns[0])
    return frame
