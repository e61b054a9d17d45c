"""Each kind of model and each result through Python, R and the command line, at two sizes.

./run python benchmarks/features.py [JOB ...] [--rows N ...] [--cpu]

A figure is for a whole new process, from reading the file to the result, with compiled kernels at
hand. The results start from a saved fit of the CFA. Peak memory is as Linux reports it.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from simulated import factor_model

type Case = tuple[str, list[pd.DataFrame], dict[str, Any]]  # syntax, data sets, options
type Commands = list[list[str] | None]  # for Python, R and the command line

PYTHON = [sys.executable, "-c"]
R = ["Rscript", str(Path(__file__).resolve().with_suffix(".R"))]
SHELL = [sys.executable, "-m", "lavbridge"]
Q = pd.DataFrame(np.tile(np.vstack([np.eye(3), 1 - np.eye(3)]), (3, 1)), columns=list("abc"))


def continuous(n: int, missing: float = 0.0, **options: Any) -> Case:
    """Three factors with three indicators each. Each row also has one of two schools."""
    syntax, data = factor_model(9, 3, n, missing)
    return syntax, [data.assign(school=np.arange(n) % 2)], options


def items(n: int, **options: Any) -> Case:
    """One factor with eight items of three categories."""
    syntax, data = factor_model(8, 1, n)
    return syntax, [data.apply(np.digitize, bins=[-0.5, 0.5])], {"ordered": True} | options


def two_levels(n: int) -> Case:
    """Four indicators, in clusters of about six."""
    syntax, data = factor_model(4, 1, n)
    school = np.arange(n) % (n // 6)
    data += 0.7 * factor_model(4, 1, n // 6, seed=1)[1].to_numpy()[school]
    syntax = f"level: 1\n{syntax}\nlevel: 2\n{syntax.replace('f1', 'between')}"
    return syntax, [data.assign(school=school)], {"cluster": "school"}


def mixture(n: int) -> Case:
    """Two classes that differ in four means."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(1.5 * (rng.random((n, 1)) < 0.35), 1, (n, 4))).add_prefix("x")
    return "\n".join(f"{name} ~ 1" for name in data), [data], {"classes": 2}


def diagnosis(n: int) -> Case:
    """DINA, with three attributes and 18 items."""
    rng = np.random.default_rng(0)
    able = (rng.random((n, 3)) < 0.5) @ Q.to_numpy().T == Q.to_numpy().sum(axis=1)
    answers = rng.random(able.shape) < np.where(able, 0.85, 0.2)
    return "", [pd.DataFrame(1 * answers).add_prefix("u")], {}


def heavy_tails(n: int) -> Case:
    """One t factor with five indicators."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(rng.standard_t(4, (n, 1)), 0.7, (n, 5))).add_prefix("x")
    return f"f =~ {' + '.join(data)}", [data], {"latent_dist": {"f": "student_t(4)"}}


def imputations(n: int) -> Case:
    """Five copies of the CFA's data, which differ in a tenth of their cells."""
    (syntax, data), rng = factor_model(9, 3, n), np.random.default_rng(1)
    holes = rng.random(data.shape) < 0.1
    return syntax, [data + holes * rng.normal(0, 0.5, data.shape) for _ in range(5)], {}


MODELS: dict[str, Callable[[int], Case]] = {
    "cfa": continuous,
    "groups": lambda n: continuous(n, group="school", group_equal="loadings"),
    "missing": lambda n: continuous(n, 0.1),
    "probit": items,
    "gpcm": lambda n: items(n, link="gpcm"),
    "two-levels": two_levels,
    "mixture": mixture,
    "cdm": diagnosis,
    "t-factor": heavy_tails,
    "imputations": imputations,
}
# The method, and the flag of `show` if it has one. R's calls are in features.R.
RESULTS = {
    "save": ("save('again.nc')", "--out=again.nc"),
    "measures": ("fit_measures()", None),
    "loo": ("loo()", None),
    "scores": ("scores().to_csv('scores.csv')", "--scores=scores.csv"),
    "check": ("ppmc(lambda data: data.mean())", None),
    "report": ("report('report.html')", "--report=report.html"),
}


def flag(name: str, value: Any) -> str:
    """A keyword as the command line spells it."""
    text = "=".join(*value.items()) if isinstance(value, dict) else value
    return f"--{name.replace('_', '-')}={text}"


def fit_commands(name: str, n: int) -> Commands:
    """Write a model's files, and give the commands that fit it and print the summary."""
    syntax, frames, options = MODELS[name](n)
    files, options = [f"data{k}.csv" for k in range(len(frames))], options | {"seed": 1}
    for path, frame in zip(files, frames, strict=True):
        frame.round(4).to_csv(path, index=False)
    Q.rename("u{}".format).to_csv("q.csv", index_label="item")
    Path("job.json").write_text(json.dumps({"model": syntax, "files": files, "options": options}))
    data = f"[pd.read_csv(path) for path in {files}]" if files[1:] else "pd.read_csv('data0.csv')"
    call = f"sem({syntax!r}, {data}" if syntax else f"cdm({data}, pd.read_csv('q.csv')"
    inputs = ["fit", syntax, *files] if syntax else ["cdm", *files, "q.csv"]
    return [
        [
            *PYTHON,
            f"import lavbridge as lb, pandas as pd; print(lb.{call}, **{options}).summary())",
        ],
        [*R, "fit", "job.json"],
        [*SHELL, *inputs, *(flag(*pair) for pair in options.items())],
    ]


def result_commands(name: str, n: int) -> Commands:
    """The commands that load the saved CFA and compute one result."""
    path, (method, show) = f"fit{n}.nc", RESULTS[name]
    if not os.path.exists(path):
        subprocess.run([*(fit_commands("cfa", n)[2] or ()), "--quiet", "--out", path], check=True)
    return [
        [*PYTHON, f"import lavbridge as lb; lb.load({path!r}).{method}"],
        [*R, name, path],
        [*SHELL, "show", path, "--quiet", show] if show else None,
    ]


def measured(command: list[str] | None, cpu: bool) -> str:
    """A new process's seconds and peak memory. A fit that does not converge shows as a status."""
    if command is None:
        return ""
    started = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    seconds = usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - started
    failed = f" (status {child.returncode})" if child.returncode else ""
    return f"{seconds:.1f} s, {usage.ru_maxrss / 1024:.0f} MB{failed}"


def main() -> None:
    """Print a markdown table for the models, and one for the results."""
    parser, jobs = argparse.ArgumentParser(description=__doc__), [*MODELS, *RESULTS]
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(jobs)}; all by default")
    parser.add_argument("--rows", nargs="+", type=int, default=[300, 3000])
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    given = parser.parse_args()
    for name in set(given.jobs) - set(jobs):
        parser.error(f"there is no job {name!r}")
    tables = ("Model", MODELS, fit_commands), ("Result", RESULTS, result_commands)
    for title, known, commands in tables:
        if names := [name for name in known if name in (given.jobs or jobs)]:
            print(f"\n| {title} | Rows | Python | R | Command line |\n|---|--:|--:|--:|--:|")
        for name in names:
            for n in given.rows:
                cells = [measured(command, given.cpu) for command in commands(name, n)]
                print(f"| {name} | {n:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, chdir(scratch):
        main()
