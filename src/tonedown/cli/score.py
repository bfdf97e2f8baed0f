"""`tonedown score`"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tonedown.batch.lines import score_line, score_notes
from tonedown.cli import archives, shared
from tonedown.cli.preload import preload_tokenizer
from tonedown.cli.streams import batches
from tonedown.text.display import as_json, inert

if TYPE_CHECKING:
    from tonedown.scoring.results import Score


def score(
    text: shared.Text = None,
    json: shared.Json = False,
    pack: Annotated[str, typer.Option(help="A shipped name, folder or Hub id: a pack, or any classifier.")] = "scorer",
    threshold: shared.Threshold = 0.5,
    source: shared.Input = None,
    out: shared.Output = None,
    column: shared.Column = None,
    encoding: shared.Encoding = "utf-8",
    overwrite: shared.Overwrite = False,
    ray: shared.Ray = None,
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """How toxic is a text, and which words make it so?

    Example: tonedown score "Only an idiot would ship it."
    """
    if pack == "scorer":
        preload_tokenizer()
    if files := archives.chosen(text, source, out, column, encoding, overwrite, ray):
        from tonedown.batch.verbs import Scoring

        return files.run(Scoring(pack, threshold, device=device, precision=precision), json)
    from tonedown.scoring.scorer import Scorer

    scorer = Scorer.from_pretrained(pack, device=device, precision=precision)
    show = as_json if json else _highlighted if sys.stdout.isatty() else score_line
    for texts in batches(text):
        typer.echo("\n".join(map(show, scorer(texts, threshold=threshold))))


def _highlighted(score: Score) -> str:
    text, parts, done = inert(score.text), [], 0
    for span in score.spans:
        parts += [text[done : span.start], typer.style(text[span.start : span.end], fg="red", underline=True)]
        done = span.end
    verdict = typer.style(
        f"{score.toxicity:.2f} {'toxic' if score.toxic else 'clean'}", fg="red" if score.toxic else "green"
    )
    return f"{verdict}  {''.join(parts)}{text[done:]}  {typer.style(score_notes(score), dim=True)}"
