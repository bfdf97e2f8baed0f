"""The `tonedown` command."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated, cast

import typer

import tonedown
from tonedown.cli import convert, evaluate, generate, rewrite, score, senses, serve, train
from tonedown.errors import TonedownError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(score.score)
app.command()(rewrite.rewrite)
app.command()(generate.generate)
app.command()(serve.serve)
app.command()(convert.convert)
app.add_typer(train.app, name="train")
app.add_typer(senses.app, name="senses")
app.add_typer(evaluate.app, name="eval")


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(tonedown.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Score toxic text, rewrite it civilly and steer language models away from it, on your own hardware."""


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # its bindings would print what was skipped as leaks
        gc.freeze()


def main() -> None:
    """An error that a user can act on is one line. TONEDOWN_DEBUG=1 brings back its traceback."""
    cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")  # as standard input is, whatever the locale
    # PyTorch's import makes a million objects and no garbage. Searching them, then and at the exit, slows a cold start.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    try:
        app(prog_name="tonedown")
    except (TonedownError, OSError) as error:
        if os.environ.get("TONEDOWN_DEBUG"):
            raise
        typer.echo(f"error: {error}", err=True)
        sys.exit(1)
