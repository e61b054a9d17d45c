"""Fits that several files share."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from tests.support import examples
from tests.support.items import PISA_OPTIONS, PISA_SYNTAX


@pytest.fixture(scope="session")
def hs_fit():
    return lb.cfa(examples.HS, examples.holzinger(), priors=lb.dpriors(), seed=1, cores=1)


@pytest.fixture(scope="session")
def pisa_fit():
    return lb.cfa(PISA_SYNTAX, examples.pisa(), seed=1, cores=1, **PISA_OPTIONS)


@pytest.fixture(scope="session")
def regression_data():
    rng = np.random.default_rng(1)
    x = rng.standard_normal((30, 2))
    y = 0.5 + x @ [0.5, 0.4] + rng.standard_normal(30)
    return pd.DataFrame({"y": y, "x1": x[:, 0], "x2": x[:, 1]}, [f"p{i}" for i in range(30)])
