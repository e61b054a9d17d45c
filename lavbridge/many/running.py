"""Feeds items to a place a few at a time, and their outcomes to a checkpoint."""

import inspect
import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lavbridge.backends.settings import Settings, checked_settings
from lavbridge.backends.workers import Progress
from lavbridge.errors import ModelError, suggestion
from lavbridge.many.checkpoint import Checkpoint, opened
from lavbridge.many.digest import digest
from lavbridge.many.outcome import Outcome, Work
from lavbridge.many.places import Cluster, Here, Place, Processes, check_client, installed_version
from lavbridge.posterior.files.atomic import PathLike

SAMPLING_KEYWORDS = tuple(inspect.signature(checked_settings).parameters)
_SHAPE_THE_DRAWS = ("backend", "chains", "draws", "warmup")
_OPEN_ENDED_CHAINS = 2


class _Task(NamedTuple):
    position: int
    item: Any
    digest: str


@dataclass(frozen=True)
class Job:
    """How to run many fits. `settings` has the seed of the whole job, and the cores for all of it."""

    settings: Settings
    client: Any
    checkpoint: Checkpoint | None

    def generator(self, *key: int) -> np.random.Generator:
        """A stream for making the items, apart from those of the fits."""
        return np.random.default_rng(
            np.random.SeedSequence(self.settings.seed, spawn_key=(1, *key))
        )

    def run(
        self, work: Work, items: Iterable[Any], total: int | None
    ) -> Generator[tuple[int, Outcome]]:
        """Each position with its outcome, as they finish. Items are read in the calling thread."""
        place, cores = self._place(work, total)
        with closing(place), closing(Progress(self.settings.progress, unit="fit")) as progress:
            progress.begin("fitting", total or 0)
            for result in _Feeder(self, place, cores).outcomes(items):
                progress.advance(1)
                yield result

    def all_of(self, work: Work, items: Iterable[Any], total: int) -> list[Outcome]:
        """The outcomes in the items' order."""
        by_position = dict(self.run(work, items, total))
        return [by_position[k] for k in range(len(by_position))]

    def _place(self, work: Work, total: int | None) -> tuple[Place, int]:
        """Where to run, and the cores of each fit. Chains get those that the fits leave over."""
        if self.client is not None:
            return Cluster(work, self.client), 1
        cores = self.settings.cores
        n = cores if total is None else max(1, min(cores, total))
        return Here(work) if n == 1 else Processes(work, n), cores // n


@contextmanager
def new_job(
    about: Mapping[str, Any], client: Any, checkpoint: PathLike | None, sampling: Mapping[str, Any]
) -> Iterator[Job]:
    """Check a user's keywords. `about` names what else must be the same for a run to resume."""
    for name in set(sampling) - set(SAMPLING_KEYWORDS):
        known = [*SAMPLING_KEYWORDS, "client", "checkpoint", *about]
        raise ModelError(f"There is no option {name!r}.{suggestion(name, known)}")
    # Four chains of the first length give five times the effective draws that convergence asks for.
    chains = {"chains": _OPEN_ENDED_CHAINS} if sampling.get("draws") is None else {}
    settings, folder = checked_settings(**{**chains, **sampling}), None
    if client is not None:
        check_client(client)
    with ExitStack() as stack:
        if checkpoint is not None:
            if not isinstance(checkpoint, str | os.PathLike) or checkpoint == "":
                raise ModelError(f"checkpoint must be the path of a folder, not {checkpoint!r}.")
            job = {"version": installed_version()}
            job |= {name: getattr(settings, name) for name in _SHAPE_THE_DRAWS}
            job |= {name: _fingerprint(name, value) for name, value in about.items()}
            given = sampling.get("seed") is not None
            folder = stack.enter_context(opened(checkpoint, job, settings.seed, given))
            settings = replace(settings, seed=folder.seed)
        yield Job(settings, client, folder)


def seed_at(seed: int, position: int) -> int:
    """The seed of one fit. It has 31 bits, so that R can hold it."""
    return int(np.random.SeedSequence(seed, spawn_key=(0, position)).generate_state(1)[0] >> 1)


def _fingerprint(name: str, value: Any) -> str:
    try:
        return digest(value)
    except Exception as error:
        raise ModelError(
            f"A checkpoint must be able to tell whether {name} has changed, but it uses something "
            f"that cannot be compared ({error}). Let it use only Python functions and plain data."
        ) from None


class _Feeder:
    """The state of one run."""

    def __init__(self, job: Job, place: Place, cores: int) -> None:
        self._checkpoint, self._place = job.checkpoint, place
        self._settings = replace(job.settings, cores=cores, progress=False)
        self._running: dict[Future[Any], _Task] = {}

    def outcomes(self, items: Iterable[Any]) -> Iterator[tuple[int, Outcome]]:
        """Nothing starts until every saved fit has proved to be of this job."""
        checkpoint, position, waiting = self._checkpoint, -1, []
        last = -1 if checkpoint is None else checkpoint.last
        for position, item in enumerate(items):
            task = _Task(position, item, "" if checkpoint is None else digest(item))
            if checkpoint is not None and (saved := checkpoint.load(position, task.digest)):
                yield position, saved
            else:
                waiting.append(task)
            while waiting and position >= last:
                task = waiting.pop(0)
                self._running[self._place.submit(task.item, self._settings_of(task))] = task
                yield from self._finished(until=self._place.room() - 1)
        if checkpoint is not None and position < last:
            raise checkpoint.refusal(f"it has at least {last + 1} fits, not {position + 1}")
        yield from self._finished(until=0)

    def _finished(self, until: int) -> Iterator[tuple[int, Outcome]]:
        """Take what is done, and wait until no more than so many are under way."""
        while True:
            for future in [future for future in self._running if future.done()]:
                task = self._running.pop(future)
                outcome = self._place.outcome(future, task.item, self._settings_of(task))
                if self._checkpoint is not None:
                    self._checkpoint.save(task.position, task.digest, outcome)
                yield task.position, outcome
            if len(self._running) <= until:
                return
            # On Windows, and under R, Ctrl-C does not end a wait.
            wait(self._running, 0.2, FIRST_COMPLETED)

    def _settings_of(self, task: _Task) -> Settings:
        return replace(self._settings, seed=seed_at(self._settings.seed, task.position))
