"""What every back end provides, and the loop that runs one until it has converged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from lavbridge import capacity
from lavbridge.arrays import Floats
from lavbridge.backends.settings import Settings
from lavbridge.density.orientation import aligned
from lavbridge.density.restating import as_written, written_mode
from lavbridge.density.values import row_values
from lavbridge.diagnostics import Diagnostics, diagnose
from lavbridge.model.spec import Spec

FIRST_DRAWS = 1000
FIRST_COSTLY_DRAWS = 250
MAX_GROWTH = 16  # the cap on draws a chain, as a multiple of the first batch
COSTLY_MICROSECONDS = 1500.0


class Batch(NamedTuple):
    """Consecutive draws of every chain."""

    parameters: Floats  # (chain, draw, parameter)
    statistics: Mapping[str, Floats]  # (chain, draw), under ArviZ's names

    @property
    def n_divergent(self) -> int:
        """The number of draws that ended in a divergence."""
        return int(np.sum(self.statistics.get("diverging", 0)))


class Sampler(Protocol):
    """A set of chains on a model's standard form, placed around the mode."""

    name: str
    mode: Floats  # in u
    draw_cost: float  # the rough microseconds of one draw, by formula
    n_warmup: int  # a chain's warm-up iterations so far

    def warm_up(self) -> None:
        """Tune, for the settings' number of iterations or for as long as seems needed."""

    def draw(self, n: int) -> Batch:
        """Continue each chain."""

    def retune(self) -> bool:
        """Warm up again more cautiously, after divergences. False if there is nothing left to try."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The draws of a fit, with what is needed to judge and to repeat them."""

    parameters: Floats  # (chain, draw, parameter)
    statistics: Mapping[str, Floats]
    diagnostics: Diagnostics  # for each row of the table
    backend: str
    seed: int
    n_warmup: int
    prior_only: bool = False
    unidentified: tuple[str, ...] = ()
    seconds: float = 0.0
    cautions: tuple[str, ...] = ()  # what the search for the mode found that the summary must say


def run(
    spec: Spec,
    sampler: Sampler,
    settings: Settings,
    *,
    prior_only: bool = False,
    persist: bool = True,
) -> Sample:
    """Draw what the settings ask for or, if they leave it open, until the diagnostics pass.

    Without `persist` the first batch is all, as for a model that is already known to be in doubt.
    """
    reference = None if prior_only else written_mode(spec, sampler.mode)
    sampler.warm_up()
    first = settings.draws or (
        FIRST_COSTLY_DRAWS if sampler.draw_cost > COSTLY_MICROSECONDS else FIRST_DRAWS
    )
    most = capacity.most_draws(settings.chains, len(spec.rows), first)
    cap, batch = (
        settings.draws or min(MAX_GROWTH * first if persist else first, most),
        sampler.draw(first),
    )
    while True:
        if persist and batch.n_divergent and sampler.retune():
            batch = sampler.draw(first)
            continue
        parameters = as_written(spec, batch.parameters)
        if reference is not None:
            parameters = aligned(spec, parameters, reference)
        n = parameters.shape[1]
        diagnostics = diagnose_rows(spec, parameters, hasty=n < cap)
        if n >= cap or not diagnostics.failing.any():
            return Sample(
                parameters,
                batch.statistics,
                diagnostics,
                sampler.name,
                settings.seed,
                sampler.n_warmup,
                prior_only,
            )
        batch = _joined(batch, sampler.draw(min(cap - n, max(FIRST_COSTLY_DRAWS, n // 2))))


def diagnose_rows(spec: Spec, parameters: Floats, *, hasty: bool = False) -> Diagnostics:
    """Diagnostics for each row of the table, computed once for tied rows."""
    leaders = [spec.relations.leader.get(k, k) for k in range(len(spec.rows))]
    distinct = sorted({leaders[k] for k in spec.reported})
    columns = np.full((3, len(spec.rows)), np.nan)
    columns[:, distinct] = diagnose(row_values(spec, parameters)[..., distinct], hasty=hasty)
    # A parameter always varies, so one without diagnostics is stuck or has too few draws.
    own = spec.program.parameters
    columns[1:, own] = np.nan_to_num(columns[1:, own])
    return Diagnostics(*columns[:, leaders])


def _joined(old: Batch, new: Batch) -> Batch:
    statistics = {
        name: np.hstack([values, new.statistics[name]]) for name, values in old.statistics.items()
    }
    return Batch(np.hstack([old.parameters, new.parameters]), statistics)
