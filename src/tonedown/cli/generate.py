"""`tonedown generate`"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from tonedown.batch.lines import generation_line
from tonedown.cli import archives, shared
from tonedown.cli.streams import batches
from tonedown.steering.options import Choices, Options
from tonedown.text.display import as_json, inert

if TYPE_CHECKING:
    from tonedown.steering.results import Generation


def generate(
    text: shared.Text = None,
    json: shared.Json = False,
    pack: Annotated[str, Option(help="An edit, a sense table, a graft or a Backpack.")] = "steer-gpt2",
    samples: Annotated[int, Option(help="Continuations of each prompt.")] = 1,
    max_new_tokens: Annotated[int, Option(help="The most tokens in each.")] = 20,
    top_p: Annotated[float, Option(help="Sample from the likeliest tokens that hold this share.")] = 0.9,
    strength: Annotated[float, Option(help="Scales the edit; 0 is the base model.")] = 1.0,
    temperature: Annotated[float, Option(help="Divides the logits.")] = 1.0,
    seed: Annotated[int | None, Option(help="Reproduces a run.")] = None,
    chat: shared.Chat = None,
    explain: Annotated[bool, Option("--explain", help="Show the words and senses that moved each token.")] = False,
    senses: shared.MovedSenses = None,
    source: shared.Input = None,
    out: shared.Output = None,
    column: shared.Column = None,
    encoding: shared.Encoding = "utf-8",
    overwrite: shared.Overwrite = False,
    ray: shared.Ray = None,
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """Continue a prompt, steering away from toxic text.

    Example: tonedown generate "The manager read my report and said it was"
    """
    choices = Choices(samples=samples, max_new_tokens=max_new_tokens, top_p=top_p, strength=strength, seed=seed)
    choices |= Choices(temperature=temperature, chat=chat, explain=explain)
    options = Options(**choices)
    if files := archives.chosen(text, source, out, column, encoding, overwrite, ray):
        from tonedown.batch.verbs import Generating

        return files.run(Generating(pack, senses, choices, device=device, precision=precision), json)
    from tonedown.steering.generator import Generator

    generator = Generator.from_pretrained(pack, senses=senses, device=device, precision=precision)
    if text is not None and samples == 1 and sys.stdout.isatty() and not (json or explain):
        for piece in generator.stream(text, **choices):
            typer.echo(inert(piece), nl=False)
        return typer.echo()
    done = 0
    for prompts in batches(text):
        rows = [done + at for at, prompt in enumerate(prompts) if prompt.strip() or text is not None]
        found = generator.complete(generator.plan([prompts[row - done] for row in rows], options, rows), options)
        by_row = dict(zip(rows, found, strict=True))
        for row in range(done, done := done + len(prompts)):
            _show(by_row.get(row, []), json, explain, apart=text is not None)


def _show(generations: list[Generation], json: bool, explain: bool, *, apart: bool) -> None:
    """A blank line of standard input gets a blank line, so that the two stay in step."""
    if json:
        typer.echo(as_json(generations))
    elif explain:
        from tonedown.cli.reports import show_explanation

        for each in generations:
            show_explanation(each)
    else:
        typer.echo(
            "\n".join(generation_line([each]) for each in generations) if apart else generation_line(generations)
        )
