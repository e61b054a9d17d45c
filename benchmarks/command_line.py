"""Jobs on the command line beside the same in Python, each in a new process, at two sizes.

./run python benchmarks/command_line.py
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import lavbridge as lb

CFA = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
FIT = f"fit = lb.sem({CFA!r}, pd.read_csv('tests.csv'), seed=1); fit.summary()"
COMMAND = ["fit", CFA, "tests.csv", "--seed=1"]
JOBS = {
    "fit": (COMMAND, FIT),
    "fit, save, scores, report": (
        [*COMMAND, "--out=fit.nc", "--scores=scores.csv", "--report=fit.html"],
        f"{FIT}; fit.save('fit.nc'); fit.scores().to_csv('scores.csv'); fit.report('fit.html')",
    ),
    "show": (["show", "fit.nc"], "lb.load('fit.nc').summary()"),
    "cdm": (
        ["cdm", "items.csv", "q.csv", "--seed=1"],
        "lb.cdm(pd.read_csv('items.csv'), pd.read_csv('q.csv'), seed=1).summary()",
    ),
}


def write_files(folder: Path, times: int) -> None:
    """About 300 people, that many times over."""
    tests = lb.dataset("HolzingerSwineford1939").filter(regex=r"^x\d")
    tests = tests.iloc[np.tile(tests.index, times)]
    tests += np.random.default_rng(1).normal(0, 0.1, tests.shape)
    tests.to_csv(folder / "tests.csv", index=False)
    items = lb.dataset("data.ecpe", "CDM").filter(regex=r"^E\d")
    items.head(292 * times).to_csv(folder / "items.csv", index=False)
    q = lb.dataset("data.ecpe", "CDM", part="q.matrix")
    q.set_axis(items.columns).to_csv(folder / "q.csv", index_label="item")


def measured(arguments: list[str], folder: Path) -> str:
    """A new process's seconds and peak memory, which Linux counts in kilobytes."""
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    failed = f" (status {child.returncode})" if child.returncode else ""
    return f"{time.perf_counter() - started:5.2f} s, {usage.ru_maxrss / 1024:4.0f} MB{failed}"


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for times in (1, 10):
            write_files(Path(scratch), times)
            for name, (flags, code) in JOBS.items():
                shell = measured(["-m", "lavbridge", *flags], Path(scratch))
                python = measured(
                    ["-c", f"import lavbridge as lb, pandas as pd; {code}"], Path(scratch)
                )
                print(f"{name:<26}x{times:<3} command line {shell}; Python {python}", flush=True)
