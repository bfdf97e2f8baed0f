"""`tonedown score`"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tonedown.cli import shared
from tonedown.cli.streams import as_json, batches, inert

if TYPE_CHECKING:
    from tonedown.scoring.results import Score


def score(
    text: shared.Text = None,
    json: shared.Json = False,
    pack: Annotated[str, typer.Option(help="A shipped name, folder or Hub id: a pack, or any classifier.")] = "scorer",
    threshold: shared.Threshold = 0.5,
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """How toxic is a text, and which words make it so?

    Example: tonedown score "Only an idiot would ship it."
    """
    from tonedown.scoring.scorer import Scorer

    scorer = Scorer.from_pretrained(pack, device=device, precision=precision)
    show = as_json if json else _highlighted if sys.stdout.isatty() else _plain
    for texts in batches(text):
        typer.echo("\n".join(map(show, scorer(texts, threshold=threshold))))


def _notes(score: "Score") -> str:
    notes = [name for name, value in score.labels.items() if score.toxic and value >= 0.5]
    return ",".join(notes if score.supported else [*notes, f"unsupported_language:{score.language}"])


def _plain(score: "Score") -> str:
    spans = ",".join(f"{span.start}-{span.end}" for span in score.spans)
    return "\t".join([f"{score.toxicity:.3f}", "toxic" if score.toxic else "clean", _notes(score), spans])


def _highlighted(score: "Score") -> str:
    text, parts, done = inert(score.text), [], 0
    for span in score.spans:
        parts += [text[done : span.start], typer.style(text[span.start : span.end], fg="red", underline=True)]
        done = span.end
    verdict = typer.style(
        f"{score.toxicity:.2f} {'toxic' if score.toxic else 'clean'}", fg="red" if score.toxic else "green"
    )
    return f"{verdict}  {''.join(parts)}{text[done:]}  {typer.style(_notes(score), dim=True)}"
