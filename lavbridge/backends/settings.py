"""The keywords that control sampling, checked."""

import os
import secrets
from dataclasses import dataclass
from typing import Any

import numpy as np

from lavbridge.errors import ModelError, suggestion
from lavbridge.switches import switch

BACKENDS = ("auto", "gibbs", "nuts", "stan")


@dataclass(frozen=True)
class Settings:
    """`draws` and `warmup` are per chain; None leaves them to the sampler."""

    backend: str
    chains: int
    draws: int | None
    warmup: int | None
    seed: int
    cores: int
    progress: bool | None

    def generators(self) -> list[np.random.Generator]:
        """One stream for the set-up, then one for each chain."""
        return np.random.default_rng(self.seed).spawn(1 + self.chains)


def checked_settings(
    backend: str = "auto",
    chains: int = 4,
    draws: int | None = None,
    warmup: int | None = None,
    seed: int | None = None,
    cores: int | None = None,
    progress: bool | None = None,
) -> Settings:
    """Settings from a user's keywords. Without a seed, one is drawn and recorded."""
    if backend not in BACKENDS:
        raise ModelError(
            f"There is no backend {backend!r}.{suggestion(backend, BACKENDS)} Use one of {', '.join(BACKENDS)}."
        )
    return Settings(
        backend=backend,
        chains=whole_number("chains", chains, 1),
        draws=None if draws is None else whole_number("draws", draws, 1),
        warmup=None if warmup is None else whole_number("warmup", warmup, 0),
        seed=secrets.randbits(31) if seed is None else whole_number("seed", seed, 0),
        cores=_available_cores() if cores is None else whole_number("cores", cores, 1),
        progress=None if progress is None else switch("progress", progress),
    )


def whole_number(name: str, value: Any, least: int) -> int:
    """A keyword's value as an int. A float will do if it is whole, as R's numbers are."""
    is_number = isinstance(value, int | float | np.integer | np.floating) and not isinstance(
        value, bool
    )
    if not is_number or not value >= least or value % 1 != 0:
        raise ModelError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def _available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
