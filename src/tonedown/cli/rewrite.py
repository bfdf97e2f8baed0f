"""`tonedown rewrite`"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tonedown.batch.lines import rewrite_line
from tonedown.cli import archives, shared
from tonedown.cli.preload import preload_tokenizer
from tonedown.cli.streams import batches
from tonedown.rewriting.options import Choices
from tonedown.text.display import as_json, inert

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
    source: shared.Input = None,
    out: shared.Output = None,
    column: shared.Column = None,
    encoding: shared.Encoding = "utf-8",
    overwrite: shared.Overwrite = False,
    ray: shared.Ray = None,
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """Say the same thing civilly, or say why that cannot be done.

    Example: tonedown rewrite "Which idiot wrote this damn manual?"
    """
    choices = Choices(check=check, decoding=decoding, beams=beams, alternatives=alternatives)
    if check:
        preload_tokenizer()
    if files := archives.chosen(text, source, out, column, encoding, overwrite, ray):
        from tonedown.batch.verbs import Rewriting

        return files.run(Rewriting(pack or ["editor"], choices, device=device, precision=precision), json)
    from tonedown.rewriting.rewriter import Rewriter

    rewriter = Rewriter.from_pretrained(*pack or (), device=device, precision=precision)
    show = as_json if json else _diff if sys.stdout.isatty() else rewrite_line
    for texts in batches(text):
        results = rewriter(texts, **choices)
        typer.echo("\n".join(map(show, results)), color=True)  # else escape codes in a clean text would be stripped


def _diff(result: Rewrite) -> str:
    if result.output is None:
        return typer.style(inert(f"declined: {result.reason}"), fg="yellow")
    text, parts, done = inert(result.text), [], 0
    for edit in result.edits:
        removed = typer.style(text[edit.start : edit.end], fg="red", strikethrough=True)
        parts += [text[done : edit.start], removed, typer.style(inert(edit.replacement), fg="green")]
        done = edit.end
    diff = ["".join(parts) + text[done:]] if result.edits else []
    return "\n".join([*diff, inert(result.output), *(f"or: {inert(other)}" for other in result.alternatives)])
