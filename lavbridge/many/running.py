"""Feeds items to a place a few at a time, and their outcomes to a checkpoint."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lavbridge.backends.settings import Settings
from lavbridge.backends.workers import Progress
from lavbridge.errors import ModelError
from lavbridge.fitting import settings_from
from lavbridge.many import places
from lavbridge.many.checkpoint import Checkpoint, opened
from lavbridge.many.digest import digest
from lavbridge.many.outcome import Outcome, Work, attempt
from lavbridge.posterior.files.atomic import PathLike

_SHAPE_THE_DRAWS = ("backend", "chains", "draws", "warmup")
_OPEN_ENDED_CHAINS = 2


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
        self, work: Work, items: Iterable[Any], total: int | None, then: Work | None = None
    ) -> list[Outcome]:
        """The outcomes in the items' order. `then` works on each in this thread, as it arrives."""
        found: dict[int, Outcome] = {}
        progress = Progress(self.settings.progress, unit="fit")

        def note(position: int, outcome: Outcome) -> None:
            found[position] = attempt(then, outcome, self.settings) if then else outcome
            progress.advance(1)

        cores = self.settings.cores if self.client is None else 1
        n = cores if total is None else max(1, min(cores, total))
        # Chains get the cores that the fits leave over.
        tasks = self._tasks(items, replace(self.settings, cores=cores // n, progress=False), note)
        with closing(progress), closing(self._start(work, tasks, n)) as arriving:
            progress.begin("fitting", total or 0)
            for task, outcome in arriving:
                if self.checkpoint is not None:
                    self.checkpoint.save(task.position, task.digest, outcome)
                note(task.position, outcome)
        return [found[k] for k in range(len(found))]

    def _start(self, work: Work, tasks: Iterable[places.Task], n: int) -> places.Finished:
        if self.client is not None:
            return places.run_on_cluster(work, tasks, self.client)
        return places.run_here(work, tasks) if n == 1 else places.run_on_processes(work, tasks, n)

    def _tasks(
        self, items: Iterable[Any], settings: Settings, note_saved: Callable[[int, Outcome], None]
    ) -> Iterator[places.Task]:
        """What is left to fit. Nothing starts until every saved fit has proved to be of this job."""
        checkpoint, position, waiting = self.checkpoint, -1, []
        last = checkpoint.last if checkpoint else -1
        for position, item in enumerate(items):
            own = replace(settings, seed=_seed_at(settings.seed, position))
            task = places.Task(position, item, own, digest(item) if checkpoint else "")
            if checkpoint and (saved := checkpoint.load(position, task.digest)):
                note_saved(position, saved)
            else:
                waiting.append(task)
            while waiting and position >= last:
                yield waiting.pop(0)
        if checkpoint and position < last:
            raise checkpoint.refusal(f"it has at least {last + 1} fits, not {position + 1}")


@contextmanager
def new_job(
    about: Mapping[str, Any], client: Any, checkpoint: PathLike | None, sampling: Mapping[str, Any]
) -> Iterator[Job]:
    """Check a user's keywords. `about` names what else must be the same for a run to resume."""
    # Four chains of the first length give five times the effective draws that convergence asks for.
    chains = {"chains": _OPEN_ENDED_CHAINS} if sampling.get("draws") is None else {}
    settings, folder = settings_from({**chains, **sampling}, ["client", "checkpoint", *about]), None
    if client is not None:
        places.check_client(client)
    with ExitStack() as stack:
        if checkpoint is not None:
            if not isinstance(checkpoint, str | os.PathLike) or checkpoint == "":
                raise ModelError(f"checkpoint must be the path of a folder, not {checkpoint!r}.")
            job = {"version": places.installed_version()}
            job |= {name: getattr(settings, name) for name in _SHAPE_THE_DRAWS}
            job |= {name: _fingerprint(name, value) for name, value in about.items()}
            given = sampling.get("seed") is not None
            folder = stack.enter_context(opened(checkpoint, job, settings.seed, given))
            settings = replace(settings, seed=folder.seed)
        yield Job(settings, client, folder)


def _seed_at(seed: int, position: int) -> int:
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
