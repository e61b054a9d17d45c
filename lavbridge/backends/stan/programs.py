"""Finds CmdStan, and compiles each program of `stan/` once into the user's cache."""

import hashlib
import json
import os
import platform
import re
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from lavbridge.errors import SetupError
from lavbridge.resources import cache_folder, shipped

_INCLUDE = re.compile(r"^( *)#include (\S+)\n", re.MULTILINE)
_VERSION = re.compile(r"CMDSTAN_VERSION := (\S+)")
# CmdStan's own switch for range checks, like a precompiled header, would write into its folder.
_MAKE_OPTIONS = {
    "O": "2",
    "CXXFLAGS_PROGRAM": "-DSTAN_NO_RANGE_CHECKS",
    "PRECOMPILED_HEADERS": "false",
}
_COMPILE = (
    "import cmdstanpy, json, sys; "
    "cmdstanpy.compile_stan_file(sys.argv[1], cpp_options=json.loads(sys.argv[2]))"
)
_HOW_TO_INSTALL = (
    "Install it with `conda install -c conda-forge cmdstan cxx-compiler make` and activate the "
    "environment, or set CMDSTAN to its folder. The backends 'gibbs' and 'nuts' work without it."
)


def source(program: str) -> str:
    """A program's text, with the files that it includes written out."""
    folder = shipped("stan")
    return (
        _INCLUDE.sub(
            lambda found: textwrap.indent((folder / found[2]).read_text("utf-8"), found[1]) + "\n",
            (folder / f"{program}.stan").read_text("utf-8"),
        )
        .replace("\n\n}", "\n}")
        .replace("\n\n\n", "\n\n")
    )


def executable(program: str) -> Path:
    """The compiled program: in the cache or, if that cannot be written, in a folder for this run."""
    text = source(program)
    key = hashlib.sha256(repr((text, _toolchain(), _MAKE_OPTIONS)).encode()).hexdigest()[:16]
    name = f"{program}-{key}{'.exe' if os.name == 'nt' else ''}"
    folder = cache_folder().absolute() / "stan"
    try:
        return _kept(program, text, folder / name)
    except OSError as error:
        problem = (
            f"lavbridge cannot keep its compiled Stan program in {folder}: {error}. "
            "Set LAVBRIDGE_CACHE to a folder that it can write to."
        )
    try:
        spare = Path(_spare_folder().name) / name
        if not spare.exists():
            print(f"{problem} Until then, each run compiles again.", file=sys.stderr)
        return _kept(program, text, spare)
    except OSError as error:
        raise SetupError(problem) from error


@cache
def _spare_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="lavbridge-", ignore_cleanup_errors=True)


def _kept(program: str, text: str, path: Path) -> Path:
    """Of several processes that need a program, one compiles and the others wait."""
    from filelock import FileLock

    if not _whole(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not _whole(path):
                _compile(program, text, path)
                path.with_suffix(".sha256").write_bytes(_digest(path))
    return path


def _whole(path: Path) -> bool:
    """A damaged program could run, and give wrong numbers."""
    try:
        return os.access(path, os.X_OK) and path.with_suffix(".sha256").read_bytes() == _digest(
            path
        )
    except OSError:
        return False


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()


def find_cmdstan() -> tuple[Path, str]:
    """CmdStan's folder and version, or a SetupError."""
    import cmdstanpy

    try:
        folder = Path(cmdstanpy.cmdstan_path())
        # cmdstanpy's own version lacks the patch number, on which an executable depends too.
        (version,) = _VERSION.findall((folder / "makefile").read_text("utf-8"))
    except (ValueError, OSError) as error:
        raise SetupError(
            f"backend='stan' needs CmdStan, which was not found. {_HOW_TO_INSTALL}"
        ) from error
    if tuple(map(int, version.split(".")[:2])) < (2, 37):
        raise SetupError(
            f"backend='stan' needs CmdStan 2.37 or later, and {folder} has {version}. "
            f"{_HOW_TO_INSTALL}"
        )
    return folder, version


def _toolchain() -> tuple[object, ...]:
    """What an executable depends on. It finds CmdStan's libraries by their path."""
    folder, version = find_cmdstan()
    return str(folder.resolve()), [version], platform.machine()


def _compile(program: str, text: str, path: Path) -> None:
    """Build in a scratch folder, so that the cache never holds half an executable."""
    print(
        f"lavbridge is compiling its Stan program '{program}'. This takes about a minute, once.",
        file=sys.stderr,
        flush=True,
    )
    with TemporaryDirectory(dir=path.parent) as scratch:
        stan_file = Path(scratch) / f"{program}.stan"
        stan_file.write_text(text, "utf-8")
        if complaint := _run_compiler(stan_file):
            raise SetupError(
                f"CmdStan could not compile. It needs make and a C++ compiler. {_HOW_TO_INSTALL}\n"
                f"{complaint[-2000:]}"
            )
        os.replace(stan_file.with_suffix(path.suffix), path)


def _run_compiler(stan_file: Path) -> str:
    """Returns what went wrong, if anything.

    cmdstanpy changes the working directory and cannot stop the compiler that it starts, so it gets
    a process group of its own.
    """
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _COMPILE, stan_file, json.dumps(_MAKE_OPTIONS)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        process_group=0 if os.name == "posix" else None,
    ) as process:
        try:
            output = process.communicate()[0]
        except KeyboardInterrupt:
            if os.name == "posix":
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGINT)
            process.communicate()
            raise
    return (output or f"Status {process.returncode}.") if process.returncode else ""
