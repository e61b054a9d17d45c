"""A fit as facts that do not depend on how this release samples, and a fit rebuilt from them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from platform import python_version
from typing import Any

import numpy as np

from lavbridge.backends.sampler import Sample, diagnose_rows
from lavbridge.bridge import session
from lavbridge.diagnostics import Diagnostics
from lavbridge.errors import DataError, SetupError, listing
from lavbridge.model.data import Description
from lavbridge.model.layout import Layout
from lavbridge.model.left_out import changed
from lavbridge.model.options import Options, checked_options
from lavbridge.model.priors import parse_prior
from lavbridge.model.spec import Family, Spec, assemble
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.files.labels import to_json, untagged
from lavbridge.posterior.files.saved_data import (
    DATA_DIMENSIONS,
    Arrays,
    check_rows_are_hidden,
    data_from,
    data_record,
)
from lavbridge.posterior.pooling import Pooled, stacked

FORMAT_VERSION = 3
_RUN = ("backend", "seed", "n_warmup", "prior_only", "unidentified", "seconds")
_STATISTIC = "statistic_"
_IMPUTATION = re.compile(r"imputation_\d+_")
_DIMENSIONS = DATA_DIMENSIONS | {
    "values": ("chain", "draw", "row"),
    "pooled_values": ("chain", "draw", "row"),
    "diagnostics": ("diagnostic", "row"),
}


@dataclass(frozen=True, eq=False)
class LoadedPosterior(Posterior):
    """A posterior from a file, which remembers the software that made it."""

    versions: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class LoadedPooled(Pooled):
    """The same for imputed data sets."""

    versions: Mapping[str, str]


def versions(posterior: Posterior) -> dict[str, str]:
    """The versions of the software behind a fit."""
    if isinstance(posterior, LoadedPosterior | LoadedPooled):
        return dict(posterior.versions)
    found = {"python": python_version()}
    for name in ("lavbridge", "numpy", "numba", "pandas"):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    if posterior.spec.family is not Family.CDM:  # R has no part in those
        with suppress(SetupError):
            found |= session.versions()
    return found


def keywords(options: Options) -> dict[str, Any]:
    """Options under the names that users give them."""
    return dict(options.layout) | {name: x for name, x in vars(options).items() if name != "layout"}


def dimensions(array_name: str) -> tuple[str, ...]:
    """The names of the axes of one of the arrays that `pack` gives."""
    if prefix := _IMPUTATION.match(array_name):
        return tuple(prefix[0] + name for name in dimensions(array_name[prefix.end() :]))
    return ("chain", "draw") if array_name.startswith(_STATISTIC) else _DIMENSIONS[array_name]


def pack(posterior: Posterior, include_data: bool = True) -> tuple[str, Arrays]:
    """A record in JSON, and some arrays. `values` has a column for each of the record's `rows`."""
    if not include_data:
        check_rows_are_hidden([part.spec.data for part in posterior.parts])
    record, arrays = (_pack_pooled if posterior.imputed else _pack_one)(posterior, include_data)
    return json.dumps(to_json(record), allow_nan=False), arrays


def _pack_pooled(posterior: Posterior, include_data: bool) -> tuple[dict[str, Any], Arrays]:
    """Each imputation as a fit of its own. Its diagnostics are of draws that pooling may have thinned."""
    records: list[dict[str, Any]] = []
    arrays: Arrays = {}
    pooled = np.split(posterior.values[..., posterior.spec.reported], len(posterior.parts))
    for number, (part, values) in enumerate(zip(posterior.parts, pooled, strict=True), 1):
        record, own = _pack_one(part, include_data)
        own["pooled_values"] = values
        own["diagnostics"] = np.array(part.sample.diagnostics)[:, part.spec.reported]
        records.append(record)
        arrays |= {f"imputation_{number}_{name}": array for name, array in own.items()}
    return {
        "format_version": FORMAT_VERSION,
        "seed": posterior.sample.seed,
        "imputations": records,
    }, arrays


def _pack_one(posterior: Posterior, include_data: bool) -> tuple[dict[str, Any], Arrays]:
    spec, sample, layout = posterior.spec, posterior.sample, posterior.spec.layout
    about_data, arrays = data_record(spec.data, include_data)
    record: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "syntax": layout.syntax,
        "kind": layout.kind,
        "options": keywords(layout.options),
        "table": dict(layout.table),
        "class_priors": {name: str(prior) for name, prior in spec.by_class.items()},
        "rows": _rows(spec),
        "data": about_data,
        "run": {name: getattr(sample, name) for name in _RUN},
        "versions": versions(posterior),
    }
    if sample.cautions:
        record["run"]["cautions"] = sample.cautions
    if layout.details:
        record["details"] = dict(layout.details)
    arrays["values"] = posterior.values[..., spec.reported]
    arrays |= {_STATISTIC + name: values for name, values in sample.statistics.items()}
    return record, arrays


def check_version(version: int) -> None:
    """Refuse what a later release saved."""
    if version > FORMAT_VERSION:
        raise DataError(
            f"It has format version {version}, and this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade lavbridge."
        )


def unpack(text: str, arrays: Arrays) -> Posterior:
    """The inverse of `pack`. It needs no R."""
    record = json.loads(text, object_hook=untagged)
    check_version(record["format_version"])
    if "imputations" not in record:
        return _unpack_one(record, arrays)
    parts: list[LoadedPosterior] = []
    pooled = []
    for number, own in enumerate(record["imputations"], 1):
        prefix = f"imputation_{number}_"
        names = (name for name in arrays if name.startswith(prefix))
        own_arrays = {name.removeprefix(prefix): arrays[name] for name in names}
        parts.append(
            _unpack_one(own, own_arrays, parts[0].spec.data.description if parts else None)
        )
        # Format 2 pooled the imputations' own draws.
        values = own_arrays.get("pooled_values", own_arrays["values"])
        pooled.append(_parameters(parts[-1].spec, values, _columns(parts[-1].spec, own)))
    spec, sample = parts[0].spec, stacked([part.sample for part in parts], record["seed"])
    sample = replace(sample, parameters=np.concatenate(pooled))
    spec = replace(spec, data=changed(spec.data, cases=None))
    return LoadedPooled(spec, sample, tuple(parts), parts[0].versions)


def _unpack_one(
    record: Mapping[str, Any], arrays: Arrays, units_from: Description | None = None
) -> LoadedPosterior:
    options = checked_options(record["kind"], record["options"])
    spec = assemble(
        Layout(
            record["syntax"], record["kind"], options, record["table"], record.get("details", {})
        ),
        data_from(record["data"], arrays),
        {name: parse_prior(text) for name, text in record["class_priors"].items()},
        units_from=units_from,
        saved={row["name"]: parse_prior(row["prior"]) for row in record["rows"] if row["prior"]},
    )
    column_of, values = _columns(spec, record), arrays["values"]
    parameters = _parameters(spec, values, column_of)
    sample = Sample(
        parameters=parameters,
        statistics={
            name.removeprefix(_STATISTIC): array
            for name, array in arrays.items()
            if name.startswith(_STATISTIC)
        },
        diagnostics=_diagnostics(spec, parameters, arrays.get("diagnostics"), column_of),
        **record["run"],
    )
    posterior = LoadedPosterior(spec, sample, record["versions"])
    altered = [
        spec.rows[k].name
        for k, column in column_of.items()
        if not _same(posterior.values[..., k], values[..., column])
    ]
    _refuse(altered, "draws")
    return posterior


def _columns(spec: Spec, record: Mapping[str, Any]) -> dict[int, int]:
    """For each row that has draws, its column in the saved values."""
    saved = {_key(row): column for column, row in enumerate(record["rows"])}
    rebuilt = {_key(row): k for k, row in zip(spec.reported, _rows(spec), strict=True)}
    _refuse([key[0] for key in saved.keys() ^ rebuilt.keys()], "rows or priors")
    return {k: saved[key] for key, k in rebuilt.items()}


def _parameters(spec: Spec, values: np.ndarray, column_of: Mapping[int, int]) -> np.ndarray:
    return np.ascontiguousarray(values[..., [column_of[k] for k in spec.program.parameters]])


def _diagnostics(
    spec: Spec, parameters: np.ndarray, kept: np.ndarray | None, column_of: Mapping[int, int]
) -> Diagnostics:
    if kept is None:
        return diagnose_rows(spec, parameters)
    columns = np.full((len(kept), len(spec.rows)), np.nan)
    columns[:, list(column_of)] = kept[:, list(column_of.values())]
    return Diagnostics(*columns)


def _rows(spec: Spec) -> list[dict[str, Any]]:
    """Each row that has draws. Tied rows repeat their prior, so it does not matter which leads.

    A row under a default has none: that follows from the table and the data's summaries.
    """
    table = spec.describe_rows().loc[spec.reported, ["lhs", "op", "rhs", "group", "level"]]
    priors = [str(spec.stated.get(spec.relations.leader.get(k, -1), "")) for k in spec.reported]
    return table.assign(prior=priors, name=[spec.rows[k].name for k in spec.reported]).to_dict(
        "records"
    )


def _key(row: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(row[name] for name in ("name", "lhs", "op", "rhs", "group", "level", "prior"))


def _same(rebuilt: np.ndarray, saved: np.ndarray) -> bool:
    size = np.abs(saved[np.isfinite(saved)]).mean() if np.isfinite(saved).any() else 0.0
    return np.allclose(rebuilt, saved, rtol=1e-8, atol=1e-8 * size, equal_nan=True)


def _refuse(names: list[str], what: str) -> None:
    if names:
        raise DataError(
            f"Its model, rebuilt, does not give the saved {what} for {listing(sorted(set(names)))}. "
            "ArviZ can still read the draws."
        )
