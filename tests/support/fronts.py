"""One small fit of each family beyond lavaan's, as Python, the command line and R ask for it."""

import warnings
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import lavbridge as lb


class Case(NamedTuple):
    """`flags` and `in_r` name the files of `write_files`, and leave out the sampling."""

    syntax: str
    keywords: dict[str, Any]
    flags: str
    in_r: str


FACTOR, ITEMS = "f =~ y1 + y2 + y3", "f =~ u1 + u2 + u3 + u4"
Q = pd.DataFrame({"add": [1, 1, 0, 1, 0, 0], "carry": [0, 0, 1, 1, 1, 1]}).set_axis(
    [f"u{j}" for j in range(1, 7)]
)
CASES = {
    "logit": Case(
        ITEMS,
        {"ordered": True, "std_lv": True, "link": "logit"},
        "people.csv --ordered all --std-lv --link logit",
        'people, ordered = TRUE, std.lv = TRUE, link = "logit"',
    ),
    "gpcm": Case(
        "f =~ v1 + v2 + v3",
        {"ordered": True, "std_lv": True, "link": "gpcm"},
        "people.csv --ordered all --std-lv --link gpcm",
        'people, ordered = TRUE, std.lv = TRUE, link = "gpcm"',
    ),
    "tails": Case(
        FACTOR,
        {"latent_dist": {"f": "student_t(4)"}},
        "people.csv --latent-dist f=student_t(4)",
        'people, latent.dist = c(f = "student_t(4)")',
    ),
    "classes": Case(
        "y1 ~ 1\ny2 ~ 1\ny3 ~ 1",
        {"classes": 2, "class_covariates": ["x"]},
        "people.csv --classes 2 --class-covariates x",
        'people, classes = 2, class.covariates = "x"',
    ),
    "imputed": Case(FACTOR, {}, "imputed1.csv imputed2.csv", "imputed"),
    "cdm": Case(
        "",
        {"rule": "dino", "hierarchy": "add -> carry", "priors": {"slip": "beta(2,8)"}},
        "people.csv q.csv --rule dino --hierarchy add->carry --prior slip=beta(2,8)",
        'people, q, "dino", c("add", "carry"), dp = c(slip = "beta(2,8)")',
    ),
}
SAMPLING = {"chains": 2, "draws": 20, "seed": 1, "cores": 1}


def people(n=120):
    """Two classes. The numbers are short binary fractions, which every reader of text gets exactly."""
    rng = np.random.default_rng(1)
    x = rng.standard_normal(n)
    high = x + rng.logistic(size=n) > 0
    y = 4 * high[:, None] + rng.standard_normal((n, 3))
    u = rng.random((n, len(Q))) < np.where(high, 0.85, 0.2)[:, None]
    frame = pd.DataFrame(np.column_stack([x, y, u]), columns=["x", "y1", "y2", "y3", *Q.index])
    frame[["v1", "v2", "v3"]] = np.digitize(y + rng.normal(0, 2, y.shape), [1, 3])
    frame.loc[[3, 7], ["y1", "u1"]] = np.nan
    return (frame * 64).round() / 64


def imputed():
    """`people` with the holes in y1 filled in two ways."""
    return [people().fillna({"y1": value}) for value in (0.5, 3.0)]


def write_files(folder):
    """The data of every case."""
    people().to_csv(folder / "people.csv", index=False)
    Q.to_csv(folder / "q.csv")
    for number, frame in enumerate(imputed(), 1):
        frame.to_csv(folder / f"imputed{number}.csv", index=False)


@cache
def in_python(name):
    """Too few draws to converge."""
    case = CASES[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lb.ConvergenceWarning)
        if name == "cdm":
            return lb.cdm(people(), Q, **case.keywords, **SAMPLING)
        data = imputed() if name == "imputed" else people()
        return lb.sem(case.syntax, data, **case.keywords, **SAMPLING)
