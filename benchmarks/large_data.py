"""Fits the nine-indicator CFA to Parquet files through Dask, and reports the peak memory.

    python benchmarks/large_data.py [rows]

The default of 50 million rows takes 3.7 GB in the temporary folder.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

import lavbridge as lb

MODEL = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9"
ROWS_A_FILE = 1_000_000
LOADINGS = np.kron(np.eye(3), [[1.0], [0.8], [0.6]])
COVARIANCE = LOADINGS @ (0.6 * np.eye(3) + 0.4) @ LOADINGS.T + 0.5 * np.eye(9)
MEAN = 1e9


def write(folder: Path, n_rows: int) -> None:
    rng, root = np.random.default_rng(1), np.linalg.cholesky(COVARIANCE)
    for first in range(0, n_rows, ROWS_A_FILE):
        values = root @ rng.standard_normal((9, min(ROWS_A_FILE, n_rows - first))) + MEAN
        frame = pd.DataFrame(values.T, columns=[f"x{j}" for j in range(1, 10)], copy=False)
        frame.to_parquet(folder / f"{first:012}.parquet", compression=None, use_dictionary=False)


def main(n_rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), n_rows)
        started = time.perf_counter()
        model = lb.Model(MODEL, dd.read_parquet(folder), kind="cfa")
        reduced = time.perf_counter()
    fit = model.sample(seed=1)
    finished = time.perf_counter()
    draws = fit.draws()
    truth = pd.Series({"visual=~x2": 0.8, "speed=~x9": 0.6, "visual~~speed": 0.4, "x1~1": MEAN})
    offsets = draws[truth.index] - truth
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(f"{n_rows:,} rows of nine columns, with means of {MEAN:g}")
    print(f"reduced in {reduced - started:.1f} s, sampled in {finished - reduced:.1f} s")
    print(
        f"converged: {fit.converged}; at most {(offsets.mean() / offsets.std()).abs().max():.1f} SDs from the truth"
    )
    print(f"peak memory, with R and the writing of the files: {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main(int(float(sys.argv[1])) if len(sys.argv) > 1 else 50_000_000)
