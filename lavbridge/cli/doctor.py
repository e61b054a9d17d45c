"""`lavbridge doctor`: whether the programs that lavbridge calls are there and recent enough."""

import os
import shutil
from collections.abc import Callable
from importlib import metadata
from platform import python_version

import click

from lavbridge.bridge import lavaan, session
from lavbridge.cli.status import Status
from lavbridge.errors import LavbridgeError, SetupError
from lavbridge.resources import cache_folder

_GET_CMDSTAN = "For --backend stan, run: conda install -c conda-forge cmdstan cxx-compiler make"


@click.command()
def doctor() -> None:
    """Check R, lavaan and CmdStan. Only R and lavaan are needed for a fit."""
    click.echo(f"lavbridge {metadata.version('lavbridge')}, Python {python_version()}")
    ready = _check("R and lavaan", _r_and_lavaan, "MISSING")
    _check("CmdStan", _cmdstan, "optional")
    _check("Graphviz", _graphviz, "optional")
    click.echo(f"Compiled code is kept in {cache_folder()}.")
    if not ready:
        raise click.exceptions.Exit(Status.NOT_SET_UP)


def _check(name: str, look: Callable[[], str], failure: str) -> bool:
    try:
        verdict, text = "ok", look()
    except LavbridgeError as error:
        verdict, text = failure, str(error)
    click.echo(f"{verdict:<9}{name}: {text}")
    return verdict == "ok"


def _r_and_lavaan() -> str:
    found = session.versions()
    lavaan.variables("f =~ a + b + c")
    return f"R {found['r']}, lavaan {found['lavaan']}"


def _cmdstan() -> str:
    from lavbridge.backends.stan.programs import find_cmdstan

    folder, version = find_cmdstan()
    if not any(shutil.which(name) for name in (os.environ.get("MAKE", "make"), "mingw32-make")):
        raise SetupError(f"found in {folder}, but make is not on the PATH. {_GET_CMDSTAN}")
    return f"{version} in {folder}"


def _graphviz() -> str:
    if found := shutil.which("dot"):
        return found
    raise SetupError("not found. Path diagrams need its program dot: install Graphviz.")
