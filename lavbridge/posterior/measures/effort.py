"""Keeps measures affordable: each is computed once for a fit, and costly ones on fewer draws."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast
from weakref import WeakKeyDictionary

import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.backends.workers import single_threaded_blas
from lavbridge.errors import ModelError
from lavbridge.posterior.draws import Posterior


def remembered[F: Callable[..., Any]](function: F) -> F:
    """Keep a function's results for as long as the posterior that is its first argument lives.

    A result must not refer to that posterior, and callers must not change it.
    """
    results: WeakKeyDictionary[Posterior, dict[tuple[Any, ...], Any]] = WeakKeyDictionary()

    @wraps(function)
    def recall(posterior: Posterior, *arguments: Any) -> Any:
        known = results.setdefault(posterior, {})
        if arguments not in known:
            with single_threaded_blas():
                known[arguments] = function(posterior, *arguments)
        return known[arguments]

    return cast(F, recall)


def step_for(posterior: Posterior, n: float) -> int:
    """The widest spacing within each chain that keeps n draws in all, if there are that many."""
    chains, draws = posterior.sample.parameters.shape[:2]
    return max(1, int(chains * draws // n))


def flat(values: Floats) -> Floats:
    """The draws of all chains as the rows of one matrix."""
    return values.reshape(-1, values.shape[-1])


def draw_index(posterior: Posterior, step: int = 1) -> pd.MultiIndex:
    """The chain and number of every `step`-th draw."""
    chains, draws = posterior.sample.parameters.shape[:2]
    return pd.MultiIndex.from_product(
        [range(chains), range(0, draws, step)], names=["chain", "draw"]
    )


def require_posterior(posterior: Posterior, what: str) -> None:
    """Refuse draws from the prior."""
    if posterior.sample.prior_only:
        raise ModelError(
            f"{what} needs draws from the posterior, but these are from the prior. Use sample()."
        )
