"""Settings and data that all tests share."""

import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support import examples

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture(scope="session")
def _holzinger():
    return examples.holzinger()


@pytest.fixture
def hs(_holzinger):
    """A copy of Holzinger and Swineford's data that a test may change."""
    return _holzinger.copy()
