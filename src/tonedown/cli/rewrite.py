"""`tonedown rewrite`"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tonedown.cli import shared
from tonedown.cli.streams import as_json, batches, inert
from tonedown.text.inputs import encodable

if TYPE_CHECKING:
    from tonedown.rewriting.results import Rewrite


def rewrite(
    text: shared.Text = None,
    json: shared.Json = False,
    pack: Annotated[
        list[str] | None,
        typer.Option(help="A shipped name, folder or Hub id. Repeat it for more languages.  [default: editor]"),
    ] = None,
    check: shared.Check = True,
    decoding: shared.Decoding = "greedy",
    beams: shared.Beams = 10,
    alternatives: Annotated[int, typer.Option(help="Add up to this many other checked suggestions.")] = 0,
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """Say the same thing civilly, or say why that cannot be done.

    Example: tonedown rewrite "Which idiot wrote this damn manual?"
    """
    from tonedown.rewriting.rewriter import Rewriter

    rewriter = Rewriter.from_pretrained(*pack or (), device=device, precision=precision)
    show = as_json if json else _diff if sys.stdout.isatty() else _plain
    for texts in batches(text):
        results = rewriter(texts, check=check, decoding=decoding, beams=beams, alternatives=alternatives)
        typer.echo("\n".join(map(show, results)), color=True)  # else escape codes in a clean text would be stripped


def _plain(result: "Rewrite") -> str:
    if result.output is None:
        return f"[declined: {result.reason}]"
    return encodable("\t".join([result.output, *result.alternatives]))


def _diff(result: "Rewrite") -> str:
    if result.output is None:
        return typer.style(inert(f"declined: {result.reason}"), fg="yellow")
    text, parts, done = inert(result.text), [], 0
    for edit in result.edits:
        removed = typer.style(text[edit.start : edit.end], fg="red", strikethrough=True)
        parts += [text[done : edit.start], removed, typer.style(inert(edit.replacement), fg="green")]
        done = edit.end
    diff = ["".join(parts) + text[done:]] if result.edits else []
    return "\n".join([*diff, inert(result.output), *(f"or: {inert(other)}" for other in result.alternatives)])
