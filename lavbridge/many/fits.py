"""`sample_many`: a fit, or a part of one, for each of many models."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import partial
from typing import Any

import numpy as np

from lavbridge.arrays import Bools
from lavbridge.backends.settings import Settings
from lavbridge.errors import LavbridgeWarning, ModelError
from lavbridge.fit import Fit
from lavbridge.fitting import SAMPLING_KEYWORDS
from lavbridge.many.outcome import (
    FitFailure,
    Outcome,
    failure,
    failures,
    warn_of_convergence,
    warn_of_the_rest,
)
from lavbridge.many.places import packed
from lavbridge.many.running import new_job
from lavbridge.model.spec import Spec
from lavbridge.posterior.files.atomic import PathLike

type Keep = Callable[[Fit], Any]


class Fits(list[Any]):
    """A list with each model's fit, what `keep` took from it, or a `FitFailure`.

    Attributes:
        converged: Whether each fit converged, whatever was kept of it. False if sampling failed.
        failures: Each `FitFailure`, by position.
        warnings: The warnings of each fit that had any, by position.
        seed: The seed that reproduces the whole run, whether it was given or drawn.
    """

    def __init__(self, outcomes: Sequence[Outcome], seed: int) -> None:
        super().__init__(outcome.value for outcome in outcomes)
        self.converged: Bools = np.array([outcome.converged for outcome in outcomes], dtype=bool)
        self.failures: dict[int, FitFailure] = failures(outcomes)
        self.warnings: dict[int, tuple[LavbridgeWarning, ...]] = {
            k: outcome.warnings for k, outcome in enumerate(outcomes) if outcome.warnings
        }
        self.seed = seed


def sample_many(
    models: Iterable[Any],
    client: Any = None,
    *,
    keep: Keep | None = None,
    checkpoint: PathLike | None = None,
    **sampling: Any,
) -> Fits:
    """Sample each model, and return the results in the models' order.

    A fit that fails leaves a `FitFailure` in its place. Each fit's seed follows from `seed` and
    its position alone, so the results are the same wherever they are computed.

    Args:
        models: `Model`s. A generator is read a few ahead of the fits, so it can be of any length.
        client: A `dask.distributed.Client`. By default the fits run on this machine's cores.
        keep: A function that takes a fit and returns what to keep of it. It runs on the worker.
        checkpoint: A folder that gets each result as it arrives. The same call then resumes.
        **sampling: The keywords of `Model.sample`. `cores` is the number of fits that run at once,
            and with `cores=1` they run in this process. Unless `chains` or `draws` is given, each
            fit runs two chains until it has converged.
    """
    if not isinstance(models, Iterable) or isinstance(models, str | Mapping):
        hint = " Pass its .values()." if isinstance(models, Mapping) else ""
        raise ModelError(
            f"models must be a list or generator of Models, not a {type(models).__name__}.{hint}"
        )
    if keep is not None and not callable(keep):
        raise ModelError(f"keep must be a function that takes a fit, not {keep!r}.")
    total = len(models) if isinstance(models, Sized) else None
    checked = list(_checked(models)) if isinstance(models, list | tuple) else _checked(models)
    with new_job({"keep": keep}, client, checkpoint, sampling) as job:
        # A checkpoint has refused a keep that cannot be pickled, so it never gets whole fits for one.
        if checkpoint or _can_travel(keep):
            outcomes = job.run(partial(_sample, keep), checked, total)
        else:
            outcomes = job.run(partial(_sample, None), checked, total, then=partial(_kept, keep))
    warn_of_convergence(outcomes, "The result's .converged marks them, and .warnings says why.")
    warn_of_the_rest(outcomes, "Each has a FitFailure in its place.")
    return Fits(outcomes, job.settings.seed)


def _checked(models: Iterable[Any]) -> Iterator[Any]:
    for position, model in enumerate(models):
        if not isinstance(getattr(model, "spec", None), Spec):
            raise ModelError(
                f"Item {position} of models is a {type(model).__name__}, not a Model. Make each "
                "with lb.Model(syntax, data) or model.with_data(data)."
            )
        yield model


def _can_travel(keep: Keep | None) -> bool:
    """An R function cannot, nor one that holds a connection. The fits come back to it instead."""
    try:
        packed(keep)
    except Exception:
        return False
    return True


def _sample(keep: Keep | None, model: Any, settings: Settings) -> Outcome:
    fit = model.sample(**{name: getattr(settings, name) for name in SAMPLING_KEYWORDS})
    return _kept(keep, Outcome(fit, fit.converged), settings)


def _kept(keep: Keep | None, outcome: Outcome, _: Settings) -> Outcome:
    if keep is None or outcome.failed:
        return outcome
    try:
        return outcome._replace(value=keep(outcome.value))
    except Exception as error:
        return outcome._replace(value=failure(error, "keep"))
