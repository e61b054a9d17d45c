"""The Stan back end."""

from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import Any

from lavbridge.backends.sampler import Sampler
from lavbridge.backends.settings import Settings
from lavbridge.backends.workers import Progress
from lavbridge.density.mode import Mode
from lavbridge.errors import ModelError
from lavbridge.model.spec import Spec


def stan_sampler(
    spec: Spec, marginal: tuple[Any, Mode] | None, settings: Settings, progress: Progress
) -> AbstractContextManager[Sampler]:
    raise ModelError("The backend 'stan' is not supported.")


def export(spec: Spec, folder: str | PathLike[str]) -> Path:
    raise ModelError("The backend 'stan' is not supported.")
