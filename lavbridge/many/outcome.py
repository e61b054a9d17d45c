"""What comes back from one of many fits, and one warning for all that went wrong among them."""

import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lavbridge.backends.settings import Settings
from lavbridge.backends.workers import single_threaded_blas
from lavbridge.errors import (
    ConvergenceWarning,
    LavbridgeError,
    LavbridgeWarning,
    SetupError,
    collecting,
    listing,
    warn,
)


class FitFailure(LavbridgeError):
    """Stands in the place of a fit that failed. It is returned, not raised.

    Attributes:
        stage: Where it failed: "sampling", "keep", or "worker" if the process died.
        traceback: The error's traceback, as text.
        transient: Whether the machine may be at fault. A resumed run tries such a fit again.
    """

    def __init__(
        self, message: str, stage: str = "sampling", traceback: str = "", transient: bool = False
    ) -> None:
        super().__init__(message)
        self.stage, self.traceback, self.transient = stage, traceback, transient


class Outcome(NamedTuple):
    """One fit's result, or its `FitFailure`."""

    value: Any
    converged: bool = False
    warnings: tuple[LavbridgeWarning, ...] = ()

    @property
    def failed(self) -> bool:
        """Whether there is no result."""
        return isinstance(self.value, FitFailure)


type Work = Callable[[Any, Settings], Outcome]  # fits one item


def failure(error: BaseException, stage: str) -> FitFailure:
    """An error as text, as the error itself may not survive the way back from a worker."""
    transient = stage == "worker" or isinstance(error, MemoryError | OSError | SetupError)
    lines = "".join(traceback.format_exception(error))
    return FitFailure(f"{type(error).__name__} in {stage}: {error}", stage, lines, transient)


def failures(outcomes: Sequence[Outcome]) -> dict[int, FitFailure]:
    """Each failure, by position."""
    return {k: outcome.value for k, outcome in enumerate(outcomes) if outcome.failed}


def attempt(work: Work, item: Any, settings: Settings) -> Outcome:
    """Do the work for one item. Its error and its warnings go into the outcome."""
    with collecting() as raised, single_threaded_blas():
        try:
            outcome = work(item, settings)
        except Exception as error:
            outcome = Outcome(failure(error, "sampling"))
    return outcome._replace(warnings=(*outcome.warnings, *raised))


def warn_of_convergence(outcomes: Sequence[Outcome], advice: str) -> None:
    """One warning for all the fits that gave a result but did not converge."""
    if doubtful := [k for k, o in enumerate(outcomes) if not o.failed and not o.converged]:
        warn(f"{_some(doubtful, outcomes)} did not converge. {advice}", ConvergenceWarning)


def warn_of_the_rest(outcomes: Sequence[Outcome], advice: str) -> None:
    """One warning for all failures, and one for each kind of warning other than on convergence."""
    if failed := list(failures(outcomes)):
        warn(f"{_some(failed, outcomes)} failed. {advice} The first: {outcomes[failed[0]].value}")
    by_kind: dict[type[LavbridgeWarning], dict[int, LavbridgeWarning]] = defaultdict(dict)
    for k, outcome in enumerate(outcomes):
        for warning in outcome.warnings:
            by_kind[type(warning)].setdefault(k, warning)
    for kind, found in by_kind.items():
        if kind is not ConvergenceWarning:
            warn(f"{_some(list(found), outcomes)} warned. The first: {found[min(found)]}", kind)


def _some(positions: list[int], outcomes: Sequence[Outcome]) -> str:
    return f"{len(positions):,} of {len(outcomes):,} fits (at {listing(positions)})"
