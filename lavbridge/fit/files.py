"""The methods of a fit that write files."""

from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.files import netcdf, rds
from lavbridge.posterior.files.atomic import PathLike, writable, write_files


class Files:
    """Methods that write files. Each replaces an earlier file only once the new one is whole."""

    _posterior: Posterior

    def save(self, path: PathLike, include_data: bool = True) -> None:
        """Write one netCDF file, which `lavbridge.load` and ArviZ open.

        The file holds the rows of the model's variables. With `include_data=False` it holds only
        their counts, means and covariances.
        """
        write_files({path: netcdf.netcdf_bytes(self._posterior, include_data)})

    def to_rds(self, path: PathLike) -> None:
        """Write a list for R's `readRDS`: the lavaan object, with its data, the table and the draws."""
        write_files({path: rds.rds_bytes(self._posterior)})

    def report(self, path: PathLike, title: str = "Model report") -> None:
        """Write one self-contained HTML page for a co-author. It holds no row of the data."""
        from lavbridge.posterior.files import report  # it brings in Matplotlib

        writable(path)  # the page takes long to compute
        write_files({path: report.html_bytes(self._posterior, title)})
