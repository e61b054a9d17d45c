"""Fitting, and keeping and writing fits."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

import lavbridge as lb
from lavbridge.bridge import formulas, session
from lavbridge.bridge.source import resolve
from lavbridge.cognitive import cdm_model
from lavbridge.model.defaults import class_priors
from lavbridge.model.dummies import source_column
from lavbridge.posterior.files import saved
from lavbridge.r_front.frames import Record, as_frame, refuse_nominal


def dpriors(priors: Mapping[str, str] | None) -> dict[str, str]:
    """blavaan's defaults, with the given priors checked and put in their place."""
    class_priors(priors)
    return lb.dpriors() | dict(priors or {})


def fit(
    kind: str,
    model: str | Record | None,
    frames: list[Record],
    moments: Record | None,
    options: Record,
    priors: Mapping[str, str] | None,
    sampling: Record,
    prior_only: bool,
) -> lb.Fit:
    """Build a model and sample it. `model` is syntax or a table; without it, R holds a lavaan object."""
    keywords = dict(options) | (_moments(**moments) if moments else {})
    for name in keywords.keys() & {"kind", "priors", "syntax"}:
        raise lb.ModelError(f"There is no option {name!r} in R.")
    source: Any = pd.DataFrame(model) if isinstance(model, Mapping) else model
    if source is None:
        source = session.call("take_from_package", convert=False).value
    covariates = _covariates(source, kind, keywords, frames[0]) if frames else ()
    data: Any = [as_frame(frame, covariates) for frame in frames] or [None]
    built = lb.Model(source, data if data[1:] else data[0], kind, priors=priors, **keywords)
    for frame in frames:
        refuse_nominal(built.spec, frame)
    return (built.sample_prior if prior_only else built.sample)(**sampling)


def _covariates(model: Any, kind: str, options: Record, frame: Record) -> set[str]:
    """The columns that do nothing but predict."""
    syntax = resolve(model, kind, {}, None, need_data=False).syntax
    found = formulas.uses(syntax, map(str, np.ravel(options.get("class_covariates", ()))))
    columns = {column["name"] for column in frame["columns"]}
    return {source_column(name, columns) for name in found.covariates} - set(found.modelled)


def diagnose(
    frame: Record,
    q: Record,
    items: list[str] | None,
    sampling: Record,
    prior_only: bool,
    **rest: Any,
) -> lb.Fit:
    """Fit a cognitive diagnosis model. `items` are the row names of the Q-matrix, if it has any."""
    matrix = _plain(q)
    matrix = matrix.reset_index(drop=True) if items is None else matrix.set_axis(items)
    built = cdm_model(_plain(frame), matrix, **rest)
    return (built.sample_prior if prior_only else built.sample)(**sampling)


def _plain(record: Record) -> pd.DataFrame:
    """A frame whose factors are their labels: as numbers, if all of a column's labels are."""

    def labels(column: pd.Series) -> pd.Series:
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        return numbers if numbers.count() == column.count() else column.astype(object)

    frame: Any = as_frame(record)
    return frame.apply(lambda column: column if is_numeric_dtype(column) else labels(column))


def _moments(cov: list[Record], mean: Any, nobs: Any, labels: list[str] | None) -> dict[str, Any]:
    matrices = [pd.DataFrame(np.array(one["values"]), columns=one["names"]) for one in cov]
    if labels is not None:
        by_group = dict(zip(labels, matrices, strict=True))
        return {"sample_cov": by_group, "sample_mean": mean, "sample_nobs": nobs}
    if len(mean or ()) > 1 or len(nobs or ()) > 1:
        raise lb.DataError("sample.mean and sample.nobs must have as many groups as sample.cov.")
    return {
        "sample_cov": matrices[0],
        "sample_mean": mean and mean[0],
        "sample_nobs": nobs and nobs[0],
    }


def pack(fit: lb.Fit) -> bytearray:
    """What `Fit.save` would store, as bytes for R to keep. netCDF is too slow for every fit."""
    text, arrays = saved.pack(fit._posterior)
    parts: dict[str, Any] = arrays | {"text": np.frombuffer(text.encode(), np.uint8)}
    stream = io.BytesIO()
    np.savez(stream, **parts)
    return bytearray(stream.getbuffer())


def unpack(packed: bytearray) -> lb.Fit:
    """The inverse of `pack`."""
    arrays = dict(np.load(io.BytesIO(packed), allow_pickle=False))
    return lb.Fit(saved.unpack(arrays.pop("text").tobytes().decode(), arrays))


def load(path: str) -> lb.Fit:
    """Open a saved fit."""
    return lb.load(path)


def write(fit: lb.Fit, method: str, path: str, **keywords: Any) -> None:
    """Call one of the methods that write a file."""
    getattr(fit, method)(path, **keywords)


def give_lavaan(fit: lb.Fit) -> None:
    """Leave `to_r()` with the R package."""
    session.call("give_to_package", value=fit.to_r())


def imputations(fit: lb.Fit) -> list[lb.Fit]:
    """The fit to each imputed data set."""
    return list(fit.imputations)
