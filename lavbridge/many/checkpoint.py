"""A folder with one file for each finished fit of one job."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lavbridge.errors import LavbridgeError, listing
from lavbridge.many.outcome import Outcome
from lavbridge.many.plain_data import dump_data, load_data
from lavbridge.posterior.files.atomic import DRAFT_PREFIX, PathLike, write_files

_JOB, _LOCK = "lavbridge-job.json", "lavbridge-job.lock"
_ENTRY = re.compile(r"(\d{7,})\.fit")


class Checkpoint:
    """A fit's file has its model's digest, a checksum, and the pickled outcome."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.seed = folder, seed
        found = (_ENTRY.fullmatch(path.name) for path in folder.iterdir())
        self.last = max((int(match[1]) for match in found if match), default=-1)

    def load(self, position: int, model: str) -> Outcome | None:
        """The outcome at a position, or None if there is none or its file is damaged."""
        path = self._path(position)
        if not path.is_file():
            return None
        checksum, _, rest = path.read_bytes().partition(b"\n")
        if checksum != _checksum(rest):
            return None
        saved, _, payload = rest.partition(b"\n")
        if saved != model.encode():
            raise self.refusal(f"the model, data or priors at position {position} differ")
        try:
            return Outcome(*load_data(payload))
        except Exception as error:
            raise LavbridgeError(
                f"{path} holds something other than a result ({error}), and was not loaded. "
                "Delete it to fit that model again."
            ) from None

    def save(self, position: int, model: str, outcome: Outcome) -> None:
        """Write an outcome, unless it is a failure that another try may mend."""
        if outcome.failed and outcome.value.transient:
            return
        try:
            payload = dump_data(tuple(outcome))
        except Exception as error:
            raise LavbridgeError(
                f"A checkpoint cannot hold what keep returned ({error}). Return numbers, text, "
                "arrays, pandas objects or the fit, alone or in lists, tuples and dicts."
            ) from None
        rest = model.encode() + b"\n" + payload
        write_files({self._path(position): _checksum(rest) + b"\n" + rest})

    def refusal(self, reason: str) -> LavbridgeError:
        """The error for a folder from another job."""
        return LavbridgeError(
            f"The checkpoint {self.folder} is from a different job: {reason}. "
            "Name another folder, or delete this one to start again."
        )

    def _path(self, position: int) -> Path:
        return self.folder / f"{position:07d}.fit"


@contextmanager
def opened(
    path: PathLike, job: Mapping[str, Any], seed: int, seed_given: bool
) -> Iterator[Checkpoint]:
    """The folder, made if need be, and locked. Without a given seed, a resumed job keeps its own."""
    from filelock import FileLock, Timeout

    folder = Path(path).expanduser()
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _check_is_ours(folder)
        lock.acquire()
    except Timeout:
        raise LavbridgeError(f"Another run is using the checkpoint {folder}.") from None
    except OSError as error:
        raise LavbridgeError(
            f"Cannot use {folder} as a checkpoint folder: {error.strerror or error}."
        ) from None
    try:
        saved = _job_in(folder, {**job, "seed": seed})
        checkpoint, wanted = Checkpoint(folder, saved["seed"]), {**job}
        wanted["seed"] = seed if seed_given else saved["seed"]
        if changed := [name for name in wanted if saved.get(name) != wanted[name]]:
            raise checkpoint.refusal(f"it differs in {listing(changed)}")
        for draft in folder.glob(f"{DRAFT_PREFIX}*"):  # left by a run killed while it wrote
            shutil.rmtree(draft, ignore_errors=True)
        yield checkpoint
    finally:
        lock.release()


def _check_is_ours(folder: Path) -> None:
    names = [path.name for path in folder.iterdir()]
    others = sorted(name for name in names if name != _LOCK and not name.startswith(DRAFT_PREFIX))
    if others and _JOB not in names:
        raise LavbridgeError(
            f"{folder} is no checkpoint: it holds {listing(others, most=3)}. "
            "Name a new or empty folder."
        )


def _job_in(folder: Path, new: dict[str, Any]) -> dict[str, Any]:
    """The job that the folder describes, which in an empty folder is the new one."""
    path = folder / _JOB
    if not path.exists():
        write_files({path: json.dumps(new, indent=2).encode()})
    try:
        saved = dict(json.loads(path.read_bytes()))
        return saved | {"seed": abs(int(saved["seed"]))}
    except OSError, ValueError, TypeError, KeyError:
        raise LavbridgeError(f"{path} is damaged. Name another checkpoint folder.") from None


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
