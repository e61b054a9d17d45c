"""Writes the worked examples that people start from as a folder of cases for `reference.py`.

    ./run python benchmarks/worked.py FOLDER

The data come from the R packages lavaan, semTools, psych, sirt and mirt.
"""

import json
import sys
from pathlib import Path

import pandas as pd

import lavbridge as lb

TESTS = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9\n"
SCALAR = ["loadings", "intercepts"]


def lines(template: str, values: object) -> str:
    """The template for each value, as `k`, with the one before it as `j`."""
    return "".join(
        template.format(k=k, j=k - 1 if isinstance(k, int) else None) + "\n" for k in values
    )


def cross_lagged_panel() -> str:
    """Two series of four waves with random intercepts (Hamaker, Kuiper and Grasman 2015)."""
    waves, later = range(1, 5), range(2, 5)
    return (
        "trait_t =~ 1*t1 + 1*t2 + 1*t3 + 1*t4\ntrait_c =~ 1*c1 + 1*c2 + 1*c3 + 1*c4\n"
        "trait_t ~~ trait_t + trait_c\ntrait_c ~~ trait_c\n"
        + lines("wt{k} =~ 1*t{k}\nwc{k} =~ 1*c{k}\nt{k} ~~ 0*t{k}\nc{k} ~~ 0*c{k}", waves)
        + lines("wt{k} + wc{k} ~ wt{j} + wc{j}", later)
        + lines("wt{k} ~~ wc{k}", waves)
        + "trait_t + trait_c ~~ 0*wt1 + 0*wc1"
    )


def change_scores() -> str:
    """The dual change score model (McArdle 2001)."""
    waves, later = range(1, 5), range(2, 5)
    return (
        lines("l{k} =~ 1*t{k}\nt{k} ~~ error*t{k}\nt{k} ~ 0*1", waves)
        + lines("l{k} ~ 1*l{j}\nd{k} =~ 1*l{k}\nd{k} ~ feedback*l{j}", later)
        + lines("l{k} ~~ 0*l{k}\nd{k} ~~ 0*d{k}", later)
        + "slope =~ 1*d2 + 1*d3 + 1*d4\nl1 + slope ~ 1\nl1 ~~ slope"
    )


def continuous() -> dict[str, tuple[str, str, pd.DataFrame, dict]]:
    """Each case's kind, syntax, data and options."""
    pupils, growth = lb.dataset("HolzingerSwineford1939"), lb.dataset("Demo.growth")
    waves, people = lb.dataset("exLong", "semTools"), lb.dataset("bfi", "psych")
    worry = people[[*(f"N{k}" for k in range(1, 6)), "age"]].dropna()
    ages = worry[worry["age"].isin(worry["age"].value_counts().index[:30])]
    times = lines("time{k} =~ y1t{k} + y2t{k} + y3t{k}", (1, 2, 3))
    parcels = "".join(
        f"f{f} =~ " + " + ".join(f"f{f}item{k}" for k in range(1, 10)) + "\n" for f in (1, 2)
    )
    return {
        "mediation": (
            "sem",
            "pmi ~ a1*cond\nimport ~ a2*cond\nreaction ~ b1*pmi + b2*import + cond\n"
            "pmi ~~ import\nindirect := a1*b1 + a2*b2",
            lb.dataset("Tal.Or", "psych"),
            {},
        ),
        "paths_with_holes": (
            "sem",
            "SATV + SATQ ~ gender + education + age\nACT ~ SATV + SATQ + education\nSATV ~~ SATQ",
            lb.dataset("sat.act", "psych"),
            {},
        ),
        "mimic": ("sem", TESTS + "visual + textual + speed ~ sex + ageyr", pupils, {}),
        "second_order": ("cfa", TESTS + "g =~ visual + textual + speed", pupils, {}),
        "bifactor": (
            "cfa",
            TESTS + "g =~ " + " + ".join(f"x{k}" for k in range(1, 10)),
            pupils,
            {"std_lv": True, "orthogonal": True},
        ),
        "forty_pupils": ("cfa", TESTS, pupils[:40], {}),
        "eighteen_items": ("cfa", parcels, lb.dataset("simParcel", "semTools"), {}),
        "strict_invariance": (
            "cfa",
            TESTS,
            pupils,
            {"group": "school", "group_equal": [*SCALAR, "residuals"]},
        ),
        "thirty_groups": (
            "cfa",
            "worry =~ N1 + N2 + N3 + N4 + N5",
            ages,
            {"group": "age", "group_equal": SCALAR},
        ),
        "longitudinal": (
            "cfa",
            lines("time{k} =~ y1t{k} + a*y2t{k} + b*y3t{k}", (1, 2, 3))
            + lines("y1t{k} ~ c*1\ny2t{k} ~ d*1\ny3t{k} ~ e*1", (1, 2, 3))
            + lines("y{k}t1 ~~ y{k}t2 + y{k}t3\ny{k}t2 ~~ y{k}t3", (1, 2, 3))
            + "time2 + time3 ~ 1",
            waves,
            {},
        ),
        "multitrait_multimethod": (
            "cfa",
            times
            + lines("method{k} =~ y{k}t1 + y{k}t2 + y{k}t3", (1, 2, 3))
            + lines("method{k} ~~ 0*time1 + 0*time2 + 0*time3", (1, 2, 3)),
            waves,
            {"std_lv": True},
        ),
        "quadratic_growth": (
            "growth",
            "i =~ 1*t1 + 1*t2 + 1*t3 + 1*t4\ns =~ 0*t1 + 1*t2 + 2*t3 + 3*t4\n"
            "q =~ 0*t1 + 1*t2 + 4*t3 + 9*t4",
            growth,
            {},
        ),
        "cross_lagged_panel": ("sem", cross_lagged_panel(), growth, {}),
        "change_scores": ("sem", change_scores(), growth, {}),
        "twolevel_mediation": (
            "sem",
            "level: 1\ny2 ~ a*y1\ny3 ~ b*y2 + y1\nlevel: 2\ny2 ~ c*y1\ny3 ~ d*y2 + y1\n"
            "within := a*b\nbetween := c*d",
            lb.dataset("Demo.twolevel"),
            {"cluster": "cluster"},
        ),
    }


def ordinal() -> dict[str, tuple[str, str, pd.DataFrame, dict]]:
    """The same for ordinal items."""
    ratings = lb.dataset("datCat", "semTools").drop(columns="g").astype(int)
    cases = {
        "graded_science": ("f =~ Comfort + Work + Future + Benefit", lb.dataset("Science", "mirt")),
        "two_rating_scales": ("f1 =~ u1 + u2 + u3 + u4\nf2 =~ u5 + u6 + u7 + u8", ratings),
        "three_reading_texts": (
            lines("text{k} =~ {k}1 + {k}2 + {k}3 + {k}4", "ABC"),
            lb.dataset("data.read", "sirt"),
        ),
    }
    return {
        name: ("cfa", syntax, data, {"ordered": True, "std_lv": True})
        for name, (syntax, data) in cases.items()
    }


def main() -> None:
    """Write a JSON file and a data file for each case."""
    folder = Path(sys.argv[1])
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for name, (kind, syntax, data, options) in (continuous() | ordinal()).items():
        data.to_csv(folder / "data" / f"{name}.csv", index=False)
        case = {"kind": kind, "syntax": syntax, "data": f"{name}.csv", "options": options}
        (folder / f"{name}.json").write_text(json.dumps(case | {"priors": {}}, indent=1))


if __name__ == "__main__":
    main()
