"""The errors that a user can mend, and the warnings that a fit can raise."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from pathlib import Path


class LavbridgeError(Exception):
    """Something that the user can mend."""


class ModelError(LavbridgeError):
    """The syntax, a prior or an option is wrong, or asks for what cannot be fitted."""


class DataError(LavbridgeError):
    """The data do not suit the model."""


class SetupError(LavbridgeError):
    """R, lavaan or CmdStan is missing or too old."""


class LavbridgeWarning(UserWarning):
    """Something to know before trusting a result."""


class ConvergenceWarning(LavbridgeWarning):
    """The draws may not represent the posterior."""


class IdentificationWarning(LavbridgeWarning):
    """Only the priors determine some parameters."""


_collected: ContextVar[list[LavbridgeWarning] | None] = ContextVar("collected", default=None)


@contextmanager
def collecting() -> Iterator[list[LavbridgeWarning]]:
    """Gather this thread's warnings instead of raising them. `catch_warnings` is not thread-safe."""
    found: list[LavbridgeWarning] = []
    token = _collected.set(found)
    try:
        yield found
    finally:
        _collected.reset(token)


def warn(message: str, category: type[LavbridgeWarning] = LavbridgeWarning) -> None:
    """Raise a warning that points at the user's own line."""
    if (found := _collected.get()) is not None:
        found.append(category(message))
    else:
        warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),))


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the known name nearest to a misspelt one, or nothing."""
    # Matching takes time cubic in the length at worst.
    by_lower_case = {str(other).lower()[:60]: other for other in known}
    nearest = get_close_matches(str(name).lower()[:60], by_lower_case, n=1, cutoff=0.5)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, joined for a message."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
