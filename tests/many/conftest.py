"""Small models on different data."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb


@pytest.fixture(scope="session")
def frames():
    rng = np.random.default_rng(1)
    return [pd.DataFrame(rng.normal(k, 1, (30, 2)), columns=["y", "x"]) for k in range(12)]


@pytest.fixture(scope="session")
def models(frames):
    first = lb.Model("y ~ x", frames[0])
    return [first.with_data(frame) for frame in frames]
