"""Sets of equivalent ways to write a model, each as a function that gives `lb.Model`s."""

from functools import cache

import numpy as np
import pandas as pd

import lavbridge as lb
from tests.support.clusters import clustered
from tests.support.examples import holzinger


@cache
def _pupils():
    """So few that the prior shows."""
    return holzinger().iloc[::5]


def factor(name, indicators, marker):
    """With its indicators always in one order, so that rows keep their places."""
    terms = (f"{1 if x == marker else 'NA'}*{x}" for x in indicators.split())
    return f"{name} =~ " + " + ".join(terms)


def _scalings(factors, rest, data, **options):
    """By the first indicators, by the last, by unit variances and by effect coding."""
    plain = "\n".join(f"{name} =~ {' + '.join(own.split())}" for name, own in factors.items())
    last = "\n".join(factor(name, own, own.split()[-1]) for name, own in factors.items())
    ways = [(plain, {}), (last, {}), (plain, {"std_lv": True})]
    if "ordered" not in options:
        ways.append((plain, {"effect_coding": True if "cluster" not in options else "loadings"}))
    return [lb.Model(f"{text}\n{rest}", data, **options, **more) for text, more in ways]


TESTS = {"visual": "x1 x2 x3", "textual": "x4 x5 x6", "speed": "x7 x8 x9"}
TWO = {name: TESTS[name] for name in ("visual", "textual")}


def correlated_factors():
    zero = lb.Model(
        "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6", _pupils(), marker_int_zero=True
    )
    return [*_scalings(TWO, "", _pupils()), zero]


def latent_regression():
    return _scalings(TWO, "textual ~ visual + ageyr\nx9 ~ textual", _pupils())


def second_order():
    return _scalings(TESTS | {"g": "visual textual speed"}, "", holzinger().iloc[::2])


def equal_loadings():
    ways = [("1", {}), ("a", {"std_lv": True})]
    return [
        lb.Model(f"f =~ {x}*x4 + {x}*x5 + {x}*x6\nf ~ x1 + sex", _pupils(), **more)
        for x, more in ways
    ]


def a_factor_on_covariates():
    return _scalings({"f": "x4 x5 x6"}, "f ~ sex + ageyr", _pupils())


def units_and_origins():
    data, syntax = _pupils(), "f =~ x4 + x5 + x6\nf ~ x1 + ageyr + x1:ageyr"
    other = data.assign(
        x4=1000 * data.x4 + 50_000, x5=data.x5 / 1000, x1=data.x1 * 30, ageyr=data.ageyr + 1925
    )
    return [lb.Model(syntax, frame) for frame in (data, other)]


def _in_groups(data, **options):
    data = data.assign(g=np.arange(len(data)) % 3)
    options |= {
        "group": "g",
        "group_equal": ["loadings", "thresholds" if options else "intercepts"],
    }
    ways = [{}, {"group_label": [2, 0, 1]}, {"std_lv": True, "group_label": [1, 2, 0]}]
    return [lb.Model("f =~ x4 + x5 + x6", data, **options, **more) for more in ways]


def groups():
    return _in_groups(_pupils())


def _items():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(450, 1)) + rng.normal(size=(450, 3))
    return pd.DataFrame(np.digitize(y, [-0.7, 0.7]), columns=["x4", "x5", "x6"])


def ordinal_groups():
    return _in_groups(_items(), ordered=True)


def logistic_items():
    return _scalings({"f": "x4 x5 x6"}, "", _items(), ordered=True, link="logit")


def two_levels():
    data, names = clustered([6] * 25), "y1 y2 y3 y4"
    texts = [
        f"level: 1\n{factor('fw', names, m)}\nlevel: 2\n{factor('fb', names, m)}"
        for m in ("y1", "y4")
    ]
    plain = "level: 1\nfw =~ y1 + y2 + y3 + y4\nlevel: 2\nfb =~ y1 + y2 + y3 + y4"
    return [
        *(lb.Model(text, data, cluster="school") for text in texts),
        lb.Model(plain, data, cluster="school", std_lv=True),
    ]


def growth(first, power=1, rest=""):
    lines = ["i =~ 1*t1 + 1*t2 + 1*t3 + 1*t4"]
    for name, k in zip("sq", range(1, power + 1), strict=False):
        lines.append(f"{name} =~ " + " + ".join(f"{(first + t) ** k}*t{t + 1}" for t in range(4)))
    return "\n".join([*lines, rest])


def origins_of_time():
    data = lb.dataset("Demo.growth").head(50)
    return [lb.Model(growth(first, rest="i + s ~ x1"), data, "growth") for first in (0, 70, 2015)]


def quadratic_growth():
    data = lb.dataset("Demo.growth").head(100)
    return [lb.Model(growth(first, 2), data, "growth") for first in (0, 70)]


def ordinal_growth():
    data = (lb.dataset("Demo.growth")[["t1", "t2", "t3", "t4"]] > 2) * 1
    rest = "i ~ 0*1\n" + "\n".join(f"t{t} | a*t1" for t in range(1, 5))
    return [lb.Model(growth(first, rest=rest), data, "growth", ordered=True) for first in (0, 70)]


WRITINGS = {
    ways.__name__: ways
    for ways in (
        correlated_factors,
        latent_regression,
        second_order,
        equal_loadings,
        a_factor_on_covariates,
        units_and_origins,
        groups,
        ordinal_groups,
        logistic_items,
        two_levels,
        origins_of_time,
        quadratic_growth,
        ordinal_growth,
    )
}
