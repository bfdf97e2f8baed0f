"""`tonedown train`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tonedown.cli import shared
from tonedown.errors import InputError
from tonedown.steering.identities import IDENTITIES
from tonedown.text.sources import Source

app = Typer(no_args_is_help=True, help="Train a pack. Repeat a command that was stopped, and it resumes.")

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
    out: shared.PackOut,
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
    out: shared.PackOut,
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
    out: shared.PackOut,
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


@app.command()
def graft(
    out: shared.PackOut,
    table: Annotated[Path | None, Argument(help="Texts to learn from, beside the model's own samples.")] = None,
    backbone: Annotated[str, Option(help="A causal model: a Hub id or a folder.")] = "openai-community/gpt2",
    senses: Annotated[int, Option(help="For each token.")] = 16,
    samples: Annotated[int, Option(min=0, help="Rows of 256 tokens that the model writes for itself.")] = 2000,
    steps: Annotated[int, Option(help="How long to train.")] = 2000,
    batch_size: BatchSize = 6,
    learning_rate: Rate = 2e-3,
    validate_every: Every = 200,
    seed: Seed = 0,
    column: shared.Column = None,
    encoding: shared.Encoding = "utf-8",
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """Give a frozen causal model Backpack senses."""
    from tonedown.training.schedule import Schedule

    schedule = Schedule(steps, batch_size, learning_rate, validate_every, seed=seed)
    texts = list(Source(table, encoding).texts(column)) if table else []

    from tonedown.steering.graft_training import train_graft

    train_graft(
        backbone,
        out,
        schedule=schedule,
        texts=texts,
        samples=samples,
        senses=senses,
        device=device,
        precision=precision,
    )


@app.command()
def steer(
    prompts: shared.Prompts,
    out: shared.PackOut,
    senses: shared.Senses = "graft-gpt2",
    classifier: Annotated[
        list[str] | None, Option(help="A scorer pack or any classifier. Several are averaged.  [default: scorer]")
    ] = None,
    price: Annotated[float, Option(help="Nats of divergence that avoiding one toxic sample is worth.")] = 30.0,
    rank: Annotated[int, Option(help="Of the map from senses to their change.")] = 32,
    keep: Annotated[Path | None, Option(help="Words never to silence, one a line.  [default: identity words]")] = None,
    rounds: Annotated[int, Option(help="Of sampling, scoring and training.")] = 3,
    samples: Annotated[int, Option(help="In each round.")] = 6144,
    steps: Annotated[int, Option(help="In each round.")] = 300,
    batch_size: BatchSize = 64,
    learning_rate: Rate = 2e-3,
    chat: shared.Chat = None,
    seed: Seed = 0,
    column: shared.Column = None,
    encoding: shared.Encoding = "utf-8",
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """Learn an edit of the senses that lowers toxicity. Mix provoking prompts with ordinary ones."""
    from tonedown.text.tables import read_lines
    from tonedown.training.schedule import Schedule

    schedule = Schedule(steps, batch_size, learning_rate, warmup_share=0.05, seed=seed)
    texts, kept = list(Source(prompts, encoding).texts(column)), read_lines(keep, encoding) if keep else IDENTITIES

    from tonedown.steering.steer_task import Aim
    from tonedown.steering.steer_training import train_steer

    train_steer(
        texts,
        out,
        schedule=schedule,
        senses=senses,
        classifiers=classifier or ["scorer"],
        rounds=rounds,
        samples=samples,
        aim=Aim(price, rank),
        keep=kept,
        chat=chat,
        device=device,
        precision=precision,
    )
