"""The Stan back end: the static programs in `stan/`, given the model as data."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lavbridge.backends.sampler import Sampler
from lavbridge.backends.settings import Settings
from lavbridge.backends.stan.chains import StanSampler
from lavbridge.backends.stan.exporting import export
from lavbridge.backends.stan.problem import NATIVE_ONLY, stan_problem
from lavbridge.backends.stan.programs import executable
from lavbridge.backends.stan.runner import Runner
from lavbridge.backends.workers import Progress
from lavbridge.density.mode import Mode
from lavbridge.model.spec import Spec

__all__ = ["NATIVE_ONLY", "export", "stan_sampler"]


@contextmanager
def stan_sampler(
    spec: Spec, marginal: tuple[Any, Mode] | None, settings: Settings, progress: Progress
) -> Iterator[Sampler]:
    """Chains whose files last as long as the context."""
    rngs = settings.generators()
    problem = stan_problem(spec, marginal, rngs[0])
    compiled = executable(problem.program)
    with TemporaryDirectory(prefix="lavbridge-") as folder:
        runner = Runner(compiled, Path(folder))
        yield StanSampler(spec.program, problem, runner, settings, progress, rngs)
