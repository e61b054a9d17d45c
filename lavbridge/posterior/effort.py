"""Keeps results affordable: each is computed once for a fit, and a batch of draws at a time."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from lavbridge.backends.workers import single_threaded_blas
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


def batches(x: NDArray[Any], cells_each: int, cells: int = 2**20) -> list[NDArray[Any]]:
    """Split the first axis so that a batch needs about `cells` numbers, at `cells_each` for an entry."""
    size = max(1, cells // cells_each)
    return np.split(x, range(size, len(x), size))
