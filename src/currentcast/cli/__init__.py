"""The command line. Its imports are lazy, so that --help is quick."""

import logging
import os
import sys
from typing import Annotated

import typer

from currentcast.cli import decisions, files, mending, operate, results, stages, tracking, waves
from currentcast.core.errors import CurrentcastError
from currentcast.core.log import log
from currentcast.core.process import ONE_BLAS_THREAD, collect_seldom
lazy from currentcast.core.files import redact
lazy from currentcast.core.progress import console
lazy from currentcast.core.version import VERSION

app = typer.Typer(
    help="Forecast coastal surface currents for 72 hours from HF radar and wind. Times are UTC.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (files, stages, operate, decisions, results, tracking, mending):
    app.add_typer(group.app)
app.add_typer(waves.app, name="waves")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"currentcast {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            console.print(f"warning: {record.getMessage()}", style="yellow")
        else:
            print(record.getMessage(), flush=True)


_PRINTER = _Printer()


def main() -> None:
    """Run a command. A failure is one line and a non-zero exit, unless CURRENTCAST_DEBUG is set."""
    collect_seldom()
    os.environ.update(ONE_BLAS_THREAD)
    log.addHandler(_PRINTER)
    log.propagate = False
    try:
        app()
    except Exception as error:
        if os.environ.get("CURRENTCAST_DEBUG"):
            raise

        cause = str(error)
        if not isinstance(error, CurrentcastError | OSError):
            cause = f"{type(error).__name__}: {cause} (CURRENTCAST_DEBUG=1 shows where)"
        sys.exit(f"error: {' '.join(redact(cause).split())}")
