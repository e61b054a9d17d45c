"""Bias and coverage of standardized results under the default priors, from known truths.

    python benchmarks/coverage.py [name ...] [--replications 200] [--cores 2] [--folder FOLDER]

A name selects each design of audit/designs.py that starts with it. With a folder, the same command
resumes, more replications add to those that it holds, and cells.csv there gets every cell.

A cell is one kind of parameter in one design. It passes if 95% intervals cover at least 91% of the
time, and the bias of the posterior mean is under a third of a posterior SD. Negative bias is
towards zero. The exit status is 1 if a cell misses or a fit fails.

Each factor is oriented as in the truth, draw by draw, since a weak marker leaves its sign open.
Fits are short, so here "converged" means no divergence, and split R-hat under 1.05 and bulk ESS
over 50 for each audited quantity. "cpu" is the seconds of this process, so time with --cores 1.
"""

# Any script in this folder puts it on the path, where numba looks for the package `coverage`.
if __name__ == "coverage":
    raise ModuleNotFoundError("benchmarks/coverage.py is a script, not the package coverage")

import argparse
import sys
from pathlib import Path

import pandas as pd
from audit.design import Design
from audit.designs import designs
from audit.peer import lavaan_cells
from audit.scoring import audit, shortfall

CELL = ["design", "kind"]
MEASURES = ["coverage", "coverage_mcse", "bias", "bias_mcse"]
FITS = ["fits", "failed", "converged", "diverged", "tail_ess", "cpu"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--replications", type=int, default=200)
    parser.add_argument("--cores", type=int)
    parser.add_argument("--folder", type=Path, help="for checkpoints and cells.csv")
    parser.add_argument("--chains", type=int)
    parser.add_argument("--draws", type=int)
    parser.add_argument("--worst", type=int, default=10, help="how many cells to list at the end")
    parser.add_argument("--lavaan", type=int, default=40, help="data sets that it fits for those")
    given, known = parser.parse_args(), [design.name for design in designs()]
    for name in given.names:
        if not any(other.startswith(name) for other in known):
            parser.error(f"no design starts with {name!r}. Choose from {', '.join(known)}")
    return given


def run(design: Design, given: argparse.Namespace) -> pd.DataFrame:
    sampling = {k: value for k in ("cores", "chains", "draws") if (value := getattr(given, k))}
    cells, failures = audit(design, given.replications, given.folder, **sampling)
    about = ", ".join(f"{name} {cells[name][0]:.4g}" for name in FITS)
    print(f"\n{design.name}: {about}", text(cells[["kind", *MEASURES]]), sep="\n", flush=True)
    for replication, failure in failures.items():
        print(f"{design.name}, replication {replication}: {failure}", file=sys.stderr)
    return cells


def text(table: pd.DataFrame) -> str:
    return table.to_string(index=False, float_format="{:.3f}".format, na_rep="-")


def beside_lavaan(cells: pd.DataFrame, replications: int) -> pd.DataFrame:
    names = set(cells["design"])
    theirs = pd.concat(lavaan_cells(d, replications) for d in designs() if d.name in names)
    theirs = theirs.set_index(CELL).reindex(columns=["coverage", "bias", "fits"])
    return cells.join(theirs.add_prefix("lavaan_"), on=CELL)


def main() -> None:
    given = arguments()
    chosen = [design for design in designs() if design.name.startswith(tuple(given.names))]
    cells = pd.concat([run(design, given) for design in chosen], ignore_index=True)
    if given.folder:
        cells[CELL + MEASURES + FITS].to_csv(given.folder / "cells.csv", index=False)
    used = shortfall(cells)
    print(f"\n{(used > 1).sum()} of {len(cells)} cells in {len(chosen)} designs miss.", flush=True)
    worst = cells.loc[used.nlargest(given.worst).index, [*CELL, *MEASURES, "converged"]]
    if len(worst):
        print(text(beside_lavaan(worst, given.lavaan) if given.lavaan else worst))
    sys.exit(bool((used > 1).any() or cells["failed"].any()))


if __name__ == "__main__":
    main()
