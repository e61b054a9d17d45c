"""Keeps results affordable: each is computed once for a fit."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast
from weakref import WeakKeyDictionary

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
