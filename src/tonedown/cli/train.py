"""`tonedown train`"""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from tonedown.cli import shared
from tonedown.errors import InputError, require

app = Typer(no_args_is_help=True, help="Train a pack. Repeat a command that was stopped, and it resumes.")

Out = Annotated[Path, Option("--out", "-o", help="A new folder for the pack.")]
Valid = Annotated[Path | None, Option(help="A table to validate on.  [default: a tenth of the rows, at most 300]")]
BatchSize = Annotated[int, Option(help="Rows in a step, on each device.")]
Rate = Annotated[float, Option(help="The peak, between a linear warm-up and a linear decay.")]
Every = Annotated[int, Option(help="Steps between validations, each with a checkpoint.")]
Seed = Annotated[int, Option(help="Decides the starting weights, the held-out rows and the order.")]
Languages = Annotated[list[str] | None, Option(help="What the pack is for. Repeatable.  [default: detected]")]


def _one_start(base: str | None, backbone: str | None) -> None:
    if base and backbone:
        raise InputError("give --base or --backbone, not both")


def _passes(count: int, rows: int, batch_size: int) -> int:
    return max(20, count * rows // max(1, batch_size))


@app.command()
def prompt(
    table: shared.Table,
    out: Out,
    backbone: Annotated[str, Option(help="A causal model: a Hub id or a folder.")] = "openai-community/gpt2",
    template: Annotated[
        str, Option(help="<P*N> is N vectors; <P>words</P> starts them from words.")
    ] = "<P*100>{text}<P*20>",
    end_token: Annotated[str | None, Option(help="What ends a rewrite.  [default: the tokenizer's]")] = None,
    language: Languages = None,
    valid: Valid = None,
    steps: Annotated[int, Option(help="How long to train.")] = 2000,
    batch_size: BatchSize = 8,
    learning_rate: Rate = 0.03,
    validate_every: Every = 100,
    seed: Seed = 0,
    column: shared.Column = None,
    reference: shared.References = None,
    encoding: shared.Encoding = "utf-8",
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """Tune a soft prompt on toxic texts and their civil references."""
    require("train", "accelerate")
    from tonedown.text.pairs import read_pairs
    from tonedown.training.schedule import Schedule

    schedule = Schedule(steps, batch_size, learning_rate, validate_every, seed=seed)
    pairs = read_pairs(table, column, reference or (), encoding)
    held = read_pairs(valid, column, reference or (), encoding) if valid else None

    from tonedown.rewriting.prompt_training import train_prompt

    train_prompt(
        pairs,
        out,
        backbone=backbone,
        template=template,
        schedule=schedule,
        valid=held,
        languages=language or (),
        end_token=end_token,
        device=device,
        precision=precision,
    )


@app.command()
def rewriter(
    table: shared.Table,
    out: Out,
    base: Annotated[str | None, Option(help="The pack to start from.  [default: editor]")] = None,
    backbone: Annotated[str | None, Option(help="Start from nothing instead, on this XLM-R model.")] = None,
    language: Languages = None,
    valid: Valid = None,
    steps: Annotated[int | None, Option(help="How long to train.  [default: four passes over the rows]")] = None,
    batch_size: BatchSize = 16,
    learning_rate: Rate = 4e-4,
    validate_every: Every = 25,
    seed: Seed = 0,
    column: shared.Column = None,
    reference: shared.References = None,
    encoding: shared.Encoding = "utf-8",
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """Teach the default rewriter your own pairs, or a new language."""
    require("train", "accelerate")
    from tonedown.text.pairs import read_pairs
    from tonedown.training.schedule import Schedule

    _one_start(base, backbone)
    pairs = read_pairs(table, column, reference or (), encoding)
    held = read_pairs(valid, column, reference or (), encoding) if valid else None
    steps = _passes(4, len(pairs), batch_size) if steps is None else steps
    schedule = Schedule(steps, batch_size, learning_rate, validate_every, warmup_share=0.1, seed=seed)

    from tonedown.rewriting.editor.training import train_editor

    train_editor(
        pairs,
        out,
        schedule=schedule,
        base=base or "editor",
        backbone=backbone,
        valid=held,
        languages=language or (),
        device=device,
        precision=precision,
    )


@app.command()
def scorer(
    table: shared.Table,
    out: Out,
    base: Annotated[str | None, Option(help="The pack to start from.  [default: scorer]")] = None,
    backbone: Annotated[str | None, Option(help="Start from nothing instead, on this BERT or XLM-R model.")] = None,
    valid: Valid = None,
    steps: Annotated[int | None, Option(help="How long to train.  [default: three passes over the rows]")] = None,
    batch_size: BatchSize = 32,
    learning_rate: Rate = 5e-4,
    validate_every: Every = 50,
    seed: Seed = 0,
    column: shared.Column = None,
    label: shared.Label = None,
    encoding: shared.Encoding = "utf-8",
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """Tune the scorer on your own labelled texts."""
    require("train", "accelerate")
    from tonedown.scoring.labelled import read_labelled
    from tonedown.training.schedule import Schedule

    _one_start(base, backbone)
    rows = read_labelled(table, column, label, encoding)
    held = read_labelled(valid, column, label, encoding) if valid else None
    steps = _passes(3, len(rows), batch_size) if steps is None else steps
    schedule = Schedule(steps, batch_size, learning_rate, validate_every, warmup_share=0.1, seed=seed)

    from tonedown.scoring.tuning import train_scorer

    train_scorer(
        rows,
        out,
        schedule=schedule,
        base=base or "scorer",
        backbone=backbone,
        valid=held,
        device=device,
        precision=precision,
    )
