"""Exit statuses, and how errors and warnings reach the terminal."""

import warnings
from enum import IntEnum
from typing import Any

import click

from lavbridge.errors import LavbridgeError, SetupError


class Status(IntEnum):
    """What a run tells its caller. Python itself exits with 1 on an error that nobody foresaw."""

    BAD_INPUT = 2  # click's status for a wrong flag, too
    NOT_CONVERGED = 3
    NOT_SET_UP = 4
    INTERRUPTED = 130


class Commands(click.Group):
    """Commands whose errors and warnings are plain lines on standard error."""

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except LavbridgeError as error:
                click.echo(f"Error: {error}", err=True)
                ctx.exit(Status.NOT_SET_UP if isinstance(error, SetupError) else Status.BAD_INPUT)
            except KeyboardInterrupt:
                click.echo("Interrupted.", err=True)
                ctx.exit(Status.INTERRUPTED)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)
