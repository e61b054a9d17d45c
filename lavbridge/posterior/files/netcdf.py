"""The saved fit: a netCDF file with ArviZ's groups, and a group `lavbridge` that holds the facts."""

import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np

from lavbridge.errors import DataError, LavbridgeError
from lavbridge.posterior.datatree import to_arviz
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.files.atomic import PathLike
from lavbridge.posterior.files.saved import FORMAT_VERSION, check_version, dimensions, pack, unpack
from lavbridge.posterior.files.saved_data import Arrays
from lavbridge.switches import switch

_GROUP = "lavbridge"
# ArviZ's other groups have an entry for each person.
_ARVIZ_GROUPS = ("posterior", "sample_stats", "prior", "sample_stats_prior")


def netcdf_bytes(posterior: Posterior, include_data: bool) -> bytes:
    """A fit as the contents of one file."""
    import h5netcdf
    import xarray as xr

    include_data = switch("include_data", include_data)
    record, arrays = pack(posterior, include_data)
    text = np.frombuffer(record.encode(), np.uint8)
    variables = {name: (dimensions(name), array) for name, array in arrays.items()}
    ours = xr.Dataset(
        variables | {"record": (("byte",), text)},
        attrs={
            "format_version": FORMAT_VERSION,
            "sha256": _digest(arrays | {"record": text}),
        },
    )
    theirs = to_arviz(posterior).children
    groups = {name: theirs[name].to_dataset() for name in _ARVIZ_GROUPS if name in theirs}
    main = "prior" if posterior.sample.prior_only else "posterior"
    draws = groups[main].data_vars.variables
    groups[main] = groups[main].drop_vars(draws)
    compressed = {
        name: {"zlib": True} for name in ours if str(name).endswith(("record", "case_values"))
    }
    content = io.BytesIO()
    xr.DataTree.from_dict(groups | {_GROUP: ours}).to_netcdf(
        content, engine="h5netcdf", encoding={f"/{_GROUP}": compressed}
    )
    # Each parameter is a variable, and xarray takes four times as long to write one.
    with h5netcdf.File(content, "a") as file:
        group = file[main]
        for name, variable in draws.items():
            group.create_variable(name, variable.dims, data=variable.values)
    return content.getvalue()


def read(path: PathLike) -> Posterior:
    """Open a fit that this release or an earlier one saved."""
    try:
        arrays = _checked_arrays(Path(path).expanduser())
        return unpack(arrays.pop("record").tobytes().decode(), arrays)
    except LavbridgeError as error:
        raise DataError(f"Cannot load {path}. {error}") from None


def _checked_arrays(path: Path) -> Arrays:
    attributes, arrays = _our_group(path)
    if not attributes:
        raise DataError("It is not a fit that lavbridge saved.")
    check_version(int(attributes["format_version"][0]))
    if not np.array_equal(attributes["sha256"], _digest(arrays)):
        raise DataError("It is damaged: its contents do not match their checksum. Copy it again.")
    return arrays


def _our_group(path: Path) -> tuple[dict[str, Any], Arrays]:
    """The group's attributes and arrays. h5py reads them without opening the rest of the file."""
    import h5py

    try:
        stream = path.open("rb")
    except OSError as error:
        raise DataError(f"{error.strerror}.") from None
    try:
        with stream, h5py.File(stream, "r") as file:
            if _GROUP not in file:
                return {}, {}
            group = file[_GROUP]
            attributes = {
                name: np.ravel(group.attrs[name]) for name in ("format_version", "sha256")
            }
            # netCDF keeps each dimension as a dataset too.
            return attributes, {name: x[...] for name, x in group.items() if not x.is_scale}
    except Exception as error:  # HDF5 reports damage under many types of exception
        raise DataError(f"It is damaged, or is not a netCDF file ({error}).") from None


def _digest(arrays: Arrays) -> np.ndarray:
    """As numbers, like all that we read: HDF5 can loop for ever on a damaged string."""
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array, "<f8" if name != "record" else np.uint8))
    return np.frombuffer(digest.digest(), np.uint8)
