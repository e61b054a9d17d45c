"""Finds CmdStan, and compiles each program of `stan/` once into the user's cache."""

import hashlib
import os
import platform
import re
import sys
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory

from lavbridge.errors import SetupError
from lavbridge.resources import cache_folder, shipped

_INCLUDE = re.compile(r"^( *)#include (\S+)\n", re.MULTILINE)
# CmdStan's own switch for range checks, like a precompiled header, would write into its folder.
_MAKE_OPTIONS = {
    "O": "2",
    "CXXFLAGS_PROGRAM": "-DSTAN_NO_RANGE_CHECKS",
    "PRECOMPILED_HEADERS": "false",
}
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
    """The compiled program. Of several processes that need it, one compiles and the others wait."""
    from filelock import FileLock

    text = source(program)
    key = hashlib.sha256(repr((text, _toolchain(), _MAKE_OPTIONS)).encode()).hexdigest()[:16]
    path = (
        cache_folder().absolute() / "stan" / f"{program}-{key}{'.exe' if os.name == 'nt' else ''}"
    )
    if path.exists():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _compile(program, text, path)
    except OSError as error:
        raise SetupError(
            f"Cannot keep the compiled Stan program in {path.parent}: {error}. "
            "Set LAVBRIDGE_CACHE to a folder that you can write to."
        ) from error
    return path


def _toolchain() -> tuple[object, ...]:
    """What an executable depends on. It finds CmdStan's libraries by their path."""
    import cmdstanpy

    try:
        folder = Path(cmdstanpy.cmdstan_path())
        makefile = (folder / "makefile").read_text("utf-8")
    except (ValueError, OSError) as error:
        raise SetupError(
            f"backend='stan' needs CmdStan, which was not found. {_HOW_TO_INSTALL}"
        ) from error
    return (
        str(folder.resolve()),
        re.findall(r"CMDSTAN_VERSION := (\S+)", makefile),
        platform.machine(),
    )


def _compile(program: str, text: str, path: Path) -> None:
    """Build in a scratch folder, so that the cache never holds half an executable."""
    import cmdstanpy

    print(
        f"Compiling the Stan program for {program} models. This takes about a minute, once.",
        file=sys.stderr,
        flush=True,
    )
    with TemporaryDirectory(dir=path.parent) as scratch, cmdstanpy.disable_logging():
        stan_file = Path(scratch) / f"{program}.stan"
        stan_file.write_text(text, "utf-8")
        try:
            built = cmdstanpy.compile_stan_file(stan_file, cpp_options=dict(_MAKE_OPTIONS))
        except ValueError as error:
            raise SetupError(
                f"CmdStan could not compile. It needs make and a C++ compiler. {_HOW_TO_INSTALL}\n"
                f"{str(error)[-2000:]}"
            ) from error
        os.replace(built, path)
