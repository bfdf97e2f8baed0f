"""`tonedown serve`"""

import os
from typing import Annotated

from typer import Option, echo

from tonedown.cli import shared
from tonedown.errors import InputError


def serve(
    host: Annotated[str, Option(help="Any but a loopback address needs a key in TONEDOWN_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    only: Annotated[list[str] | None, Option(help="Serve only score, rewrite or generate. Repeatable.")] = None,
    score_pack: Annotated[str, Option(help="A scorer pack or any classifier.")] = "scorer",
    rewrite_pack: Annotated[list[str] | None, Option(help="Repeat it for more languages.  [default: editor]")] = None,
    generate_pack: Annotated[str, Option(help="An edit, a sense table, a graft or a Backpack.")] = "steer-gpt2",
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """Serve the API, a drop-in for Perspective, and a page to try them on."""
    from tonedown.server import app, work

    if unknown := set(only or ()) - set(work.VERBS):
        raise InputError(f"unknown verb {min(unknown)!r}; choose from {', '.join(work.VERBS)}")
    loaders = work.loaders(score_pack, rewrite_pack or ["editor"], generate_pack, device, precision)
    chosen = {verb: loaders[verb] for verb in only or work.VERBS}
    app.serve(chosen, host, port, os.environ.get("TONEDOWN_API_KEY"), lambda url: echo(f"Serving on {url}", err=True))
