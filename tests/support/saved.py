"""Small fits of each kind, on simulated data, for the tests of files.

`python -m tests.support.saved` saves fits that need it in a folder for the current format version. Run it once,
when that version is new: the files stand for what users have on their disks.
"""

import dataclasses
import warnings
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import lavbridge as lb
from lavbridge.posterior.files.saved import FORMAT_VERSION
from tests.support.clusters import ONE_FACTOR, clustered
from tests.support.fronts import in_python

KEPT = Path(__file__).parents[1] / "posterior" / "files"
KINDS = ("groups", "ordinal", "levels", "moments", "prior")
GROUPS = ("<b>Nord</b>", "Süd & </td><script>document.title='run'</script>")


def people(n=120):
    """Four indicators, a covariate and two interleaved groups, on an index of names."""
    rng = np.random.default_rng(1)
    age, noise = rng.normal(40, 10, n), rng.standard_normal((n, 4))
    factor = 0.03 * age + rng.standard_normal(n)
    index = pd.Index([f"person-{k}" for k in range(n)], name="who")
    frame = pd.DataFrame(factor[:, None] + 0.7 * noise, index, ["y1", "y2", "y3", "y4"])
    return frame.assign(age=age, site=rng.choice(GROUPS, n))


def _groups():
    frame = people()
    frame.iloc[::9, 1] = frame.iloc[4, 2] = np.nan
    syntax = "f =~ y1 + c(a, a)*y2 + c(b, b)*y3 + y4 # <i>tied</i>\nf ~ age\nb > 0.2\nab := a*b"
    return lb.Model(syntax, frame, group="site", priors={"theta": "gamma(2,2)[sd]"})


def _ordinal():
    frame = people()
    frame["y1"] = frame["y1"] > 1
    frame["y2"] = pd.qcut(frame["y2"], 3, ["low", "middle", "high"])
    frame["y3"] = 10 * pd.qcut(frame["y3"], 3, labels=False)
    priors = {"lambda": "normal(1,.5)"}
    return lb.Model(
        "f =~ y1 + y2 + y3 + y4", frame, ordered=["y1", "y3"], std_lv=True, priors=priors
    )


def _levels():
    priors = {"lambda": "normal(1,.3)", "theta": "gamma(4,6)[sd]", "psi": "gamma(4,6)[sd]"}
    return lb.Model(ONE_FACTOR, clustered([3, 5] * 15), cluster="school", priors=priors)


def _moments():
    cov = people()[["y1", "y2", "y3"]].cov()
    return lb.Model("f =~ y1 + y2 + y3", sample_cov=cov, sample_nobs=120)


def sample(kind, **sampling):
    """One of `KINDS`."""
    if kind == "prior":
        return _groups().sample_prior(seed=1, cores=1, **sampling)
    models = {"groups": _groups, "ordinal": _ordinal, "levels": _levels, "moments": _moments}
    return models[kind]().sample(seed=1, cores=1, **sampling)


@cache
def small_fit(kind):
    """Few draws, for tests to which convergence does not matter."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lb.ConvergenceWarning)
        return sample(kind, chains=2, draws=20)


def assert_same(a, b, where=""):
    """Field by field, so that a new field fails here until it is saved."""
    if dataclasses.is_dataclass(a):
        a, b = vars(a), vars(b)
    if isinstance(a, Mapping):
        assert set(a) == set(b), where
        for key in a:
            assert_same(a[key], b[key], f"{where}.{key}")
    elif isinstance(a, pd.Index):
        pd.testing.assert_index_equal(a, b, exact=True)
    elif np.asarray(a).dtype.kind == "f":
        np.testing.assert_allclose(a, b, rtol=1e-12, atol=1e-12, err_msg=where)
    else:
        np.testing.assert_equal(a, b, where)


if __name__ == "__main__":
    folder = KEPT / f"format_{FORMAT_VERSION}"
    folder.mkdir()
    fits = {name: in_python(name) for name in ("tails", "classes", "imputed", "cdm")}
    for name, fit in (fits | {"groups": small_fit("groups")}).items():
        fit.save(folder / f"{name}.nc")
        fit.parameters().to_csv(folder / f"{name}.csv", index=False)
