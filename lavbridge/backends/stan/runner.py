"""Calls a compiled Stan program through cmdstanpy, with our progress bar, Ctrl-C and errors."""

import logging
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.backends.stan.model_data import Variables
from lavbridge.backends.workers import Progress
from lavbridge.errors import SetupError
from lavbridge.interrupts import interrupts_held

_POLL_SECONDS = 0.1


class Runner:
    """A compiled program and its data, with a folder for their files."""

    def __init__(self, executable: Path, folder: Path) -> None:
        from cmdstanpy import CmdStanModel

        self._folder, self._data = folder, folder / "data.json"
        with _unlogged():
            self._model = CmdStanModel(exe_file=executable)

    def set_data(self, data: Variables) -> None:
        """Write the data once for all the runs that follow."""
        from cmdstanpy import write_stan_json

        write_stan_json(str(self._data), data)

    def sample(self, progress: Progress, *, momenta: bool, **options: Any) -> Floats:
        """An array (chain, iteration, column) from `CmdStanModel.sample` with these options.

        Stan's statistics come first, then the positions, and then, with `momenta`, the momenta and
        the gradients of the negative log density.
        """
        with _unlogged(), TemporaryDirectory(dir=self._folder) as output:
            try:
                fit = self._watch(Path(output), progress, save_diagnostics=momenta, **options)
            except RuntimeError as error:
                raise self._failure(Path(output), error) from error
            return np.stack([_read(file) for file in fit.diagnostic_files or fit.csv_files])

    def log_densities(self, white: Floats, unseen: Floats) -> tuple[Floats, Floats]:
        """The log density and its gradient at each row. A RuntimeError if Stan rejects any row."""
        points = self._folder / "points.csv"
        names = [f"white.{i + 1}" for i in range(white.shape[1])]
        names += [f"unseen.{i + 1}" for i in range(unseen.shape[1])]
        pd.DataFrame(np.hstack([white, unseen]), columns=names).to_csv(points, index=False)
        with _unlogged():
            table = self._model.log_prob(points, self._data, sig_figs=18).to_numpy(float)
        return table[:, 0], table[:, 1:]

    def _watch(self, output: Path, progress: Progress, **options: Any) -> Any:
        """cmdstanpy has no callback and cannot be cancelled, so it runs on a thread."""
        bytes_counted = Counter[Path]()
        with ThreadPoolExecutor(1) as pool:
            run = pool.submit(
                self._model.sample, self._data, output_dir=output, show_progress=False, **options
            )
            try:
                while wait([run], _POLL_SECONDS).not_done:
                    progress.advance(_new_draws(output, bytes_counted))
            finally:
                with interrupts_held():
                    while not run.done():  # each chain that ends lets a waiting one start
                        _kill_writers(output)
                        wait([run], _POLL_SECONDS / 10)
        progress.advance(_new_draws(output, bytes_counted))
        return run.result()

    def _failure(self, output: Path, error: RuntimeError) -> SetupError:
        logs = (log.read_text(errors="replace").strip() for log in sorted(output.glob("*.txt")))
        last_lines = dict.fromkeys(line for log in logs for line in log.splitlines()[-3:])
        said = "\n".join(last_lines) or error
        return SetupError(
            f"Stan stopped. Try backend='nuts', delete {self._model.exe_file} to have it compiled "
            f"again, or set LAVBRIDGE_CACHE to a folder from which programs may run.\n{said}"
        )


@contextmanager
def _unlogged() -> Iterator[None]:
    """cmdstanpy logs each run, and warns of divergences in runs that we discard.

    Its `disable_logging` is one switch, which fits on several threads would leave in either state.
    """
    logger, drop = logging.getLogger("cmdstanpy"), lambda record: False
    logger.addFilter(drop)
    try:
        yield
    finally:
        logger.removeFilter(drop)


def _read(file: str) -> Floats:
    from cmdstanpy.utils import stancsv

    return stancsv.csv_bytes_list_to_numpy(stancsv.parse_comments_header_and_draws(file)[2])


def _new_draws(output: Path, bytes_counted: Counter[Path]) -> int:
    """The number of whole rows that the chains have written since the last call."""
    n = 0
    for path in set(output.glob("*.csv")) - set(output.glob("*_diagnostic*.csv")):
        with path.open("rb") as file:
            file.seek(bytes_counted[path])
            *lines, _ = file.read().split(b"\n")
        bytes_counted[path] += sum(len(line) + 1 for line in lines)
        n += sum(not line.startswith((b"#", b"lp__")) for line in lines)
    return n


def _kill_writers(output: Path) -> None:
    """End the child processes that write to this folder, and so none of another fit."""
    import psutil

    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(output.name in argument for argument in child.cmdline()):
                child.kill()
