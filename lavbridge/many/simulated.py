"""Rows simulated at known values, and a model's posterior given them."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.backends.choose import sample_posterior
from lavbridge.backends.settings import Settings
from lavbridge.model.data import Cases, Data
from lavbridge.model.frames import from_cases
from lavbridge.model.spec import Spec, assemble
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.people.layers import to_codes
from lavbridge.posterior.people.logistic import new_chain
from lavbridge.posterior.people.noise import independent


def simulate_cases(spec, cases, values, rng):
    columns = spec.data.columns(spec.graph.observed)
    blank = cases.values.copy()
    blank[:, columns] = np.nan
    chain = new_chain(spec, replace(cases, values=blank), independent(rng, cases), latent=False)
    next(chain.visit(values[None], sweeps=0))
    blank[:, columns] = to_codes(spec, values, chain.draw()[0], cases.group)
    return np.where(np.isnan(cases.values), np.nan, blank)
