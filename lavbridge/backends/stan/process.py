"""Runs a compiled Stan program, one process for each chain.

cmdstanpy's own `sample` is not used: it can neither stop its processes nor report to our bar.
"""

import json
import re
import subprocess
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.backends.workers import Progress
from lavbridge.errors import SetupError

_ITERATION = re.compile(r"Iteration: *(\d+)")
_LEFT_SUPPORT = "outside the support"  # what the tape's reject() says


def write_json(path: Path, variables: Mapping[str, Any]) -> None:
    """Write numbers and arrays as CmdStan reads them."""
    path.write_text(json.dumps(variables, default=lambda array: array.tolist()))


def read_csv(path: Path) -> Floats:
    """The rows of one of CmdStan's tables."""
    with path.open(encoding="utf-8", errors="replace") as file:
        lines = (line for line in file if not line.startswith("#"))
        return np.loadtxt(lines, delimiter=",", skiprows=1, ndmin=2)


class Processes:
    """One run of some chains. However `run` ends, none of its processes is left."""

    def __init__(self, folder: Path, progress: Progress) -> None:
        self._folder, self._progress = folder, progress
        self._lock, self._stopped = threading.Lock(), False
        self._started: list[subprocess.Popen[str]] = []

    def run(self, commands: Sequence[Sequence[str]], cores: int) -> list[list[int]]:
        """For each chain, the iterations last announced before it left the support, from 0."""
        with ThreadPoolExecutor(min(cores, len(commands))) as pool:
            try:
                futures = [pool.submit(self._follow, command) for command in commands]
                waiting = set(futures)
                while waiting:
                    # Not every system lets Ctrl-C into a wait that has no end.
                    finished, waiting = wait(waiting, 0.1, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
            finally:
                with self._lock:
                    self._stopped = True
                    for process in self._started:
                        process.kill()
        return [future.result() for future in futures]

    def _follow(self, command: Sequence[str]) -> list[int]:
        with self._lock:
            if self._stopped:
                return []
            process = self._start(command)
            self._started.append(process)
        iteration, left, last_lines = 0, [], deque[str](maxlen=12)
        with process:
            for line in process.stdout or ():
                last_lines.append(line)
                if found := _ITERATION.match(line):
                    with self._lock:
                        self._progress.advance(int(found[1]) - iteration)
                    iteration = int(found[1])
                elif iteration and _LEFT_SUPPORT in line:
                    left.append(iteration - 1)
        if process.returncode or not iteration:
            raise SetupError(
                f"Stan stopped with status {process.returncode}. Try backend='nuts', or delete "
                f"{command[0]} to have it compiled again. Stan said:\n{''.join(last_lines)}"
            )
        return left

    def _start(self, command: Sequence[str]) -> subprocess.Popen[str]:
        try:
            return subprocess.Popen(
                command,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
        except OSError as error:
            raise SetupError(
                f"Cannot run the compiled Stan program: {error}. Delete it, or set "
                "LAVBRIDGE_CACHE to a folder from which programs may run."
            ) from error
