"""The R package as this checkout has it, built and checked once."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def _run(command, folder, **variables):
    # rpy2 marks the environment when it starts R here, which would mislead the other process.
    inherited = {k: v for k, v in os.environ.items() if k != "R_SESSION_INITIALIZED"}
    ours = {"RETICULATE_PYTHON": sys.executable, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        command,
        cwd=folder,
        env=inherited | ours | variables,
        capture_output=True,
        text=True,
        timeout=1800,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="package")
def run():
    """Runs a command that must succeed."""
    return _run


@pytest.fixture(scope="package")
def built(tmp_path_factory):
    """The package's source archive."""
    folder = tmp_path_factory.mktemp("build")
    _run(["R", "CMD", "build", ROOT / "r_helpers"], folder)
    return next(folder.glob("lavbridge_*.tar.gz"))


@pytest.fixture(scope="package")
def rscript(built, tmp_path_factory):
    """Runs R code in a new process that finds this checkout's package first."""
    library = tmp_path_factory.mktemp("library")
    _run(["R", "CMD", "INSTALL", "--no-docs", "--no-test-load", "-l", library, built], library)

    def run_code(code, folder):
        (folder / "script.R").write_text(code)
        return _run(["Rscript", "script.R"], folder, R_LIBS=str(library))

    return run_code
