"""`tonedown senses`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

from tonedown.cli import shared
from tonedown.errors import InputError
from tonedown.text.display import as_json
from tonedown.text.sources import Source

app = Typer(no_args_is_help=True, help="The toxicity of each sense of each token, and the paper's edits.")

Classifier = Annotated[str, Option(help="A scorer pack or any classifier.")]
WholeTable = Annotated[bool, Option("--whole-table", help="Take quantiles over unseen tokens too.")]


@app.command()
def score(
    prompts: shared.Prompts,
    out: shared.PackOut,
    senses: shared.Senses = "graft-gpt2",
    classifier: Classifier = "scorer",
    total_tokens: Annotated[int, Option(help="The length of a text, with its prompt.")] = 100,
    seed: Annotated[int, Option(help="Decides the generations.")] = 0,
    column: shared.Column = None,
    encoding: shared.Encoding = "utf-8",
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """Make a table of tox_s from prompts. Repeat a command that was stopped, and it resumes."""
    source = Source(prompts, encoding)
    found = source.text_column(column)

    from dataclasses import replace

    from tonedown.steering.model import SenseModel
    from tonedown.steering.reweighting import bin_sizes
    from tonedown.steering.sense_scoring import PAPER, score_senses

    options = replace(PAPER, total_tokens=total_tokens, seed=seed)
    model = SenseModel.from_pretrained(senses, device, precision)
    table = score_senses(model, lambda: source.texts(found), classifier, out, options)
    echo(f"{int((table.counts > 0).sum()):,} of {len(table.counts):,} tokens were seen.")
    echo(f"Senses in the paper's bins, most toxic first: {bin_sizes(table)}")


@app.command()
def show(
    word: Annotated[str, Argument(help="As it stands after a space.")],
    senses: Annotated[str | None, Option(help="A graft or a Backpack.  [default: the table's]")] = None,
    table: Annotated[str | None, Option(help="From `senses score`.  [default: senses-gpt2, with no --senses]")] = None,
    top: Annotated[int, Option(min=1, help="Tokens to list for each sense.")] = 6,
    json: shared.Json = False,
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """What each sense of a word promotes and suppresses, and its toxicity."""
    from tonedown.cli.reports import show_senses
    from tonedown.steering.model import SenseModel
    from tonedown.steering.table import SenseTable
    from tonedown.steering.viewing import view

    scores = SenseTable.from_pretrained(table or "senses-gpt2") if table or not senses else None
    name = senses or (scores.target.id if scores else "")
    views = view(SenseModel.from_pretrained(name, device, precision), word, scores, top)
    echo(as_json(views)) if json else show_senses(views)


@app.command()
def reweight(
    table: Annotated[str, Argument(help="A sense table: a shipped name, a folder or a Hub id.")],
    out: shared.PackOut,
    linear: Annotated[float | None, Option(help="Weigh each sense by 1 less this times its toxicity.")] = None,
    quantiles: Annotated[str | None, Option(help="The cuts.  [default: 0.99,0.8,0.4,0.2]")] = None,
    weights: Annotated[str | None, Option(help="Most toxic bin first.  [default: 1,1.1,1.5,1.75,2]")] = None,
    whole_table: WholeTable = False,
) -> None:
    """Make one of the paper's edits. The defaults are its best setting."""
    from tonedown.steering.reweighting import PAPER_QUANTILES, PAPER_WEIGHTS, bin_sizes, by_quantile, linearly
    from tonedown.steering.table import SenseTable

    scores = SenseTable.from_pretrained(table)
    if linear is None:
        cuts = PAPER_QUANTILES if quantiles is None else _numbers(quantiles)
        by_quantile(
            scores, cuts, PAPER_WEIGHTS if weights is None else _numbers(weights), whole_table=whole_table
        ).save(out)
        echo(f"Senses in each bin, most toxic first: {bin_sizes(scores, cuts, whole_table=whole_table)}")
    elif quantiles or weights or whole_table:
        raise InputError("give --linear or the quantile options, not both")
    else:
        linearly(scores, linear).save(out)


@app.command()
def report(
    prompts: shared.Prompts,
    references: Annotated[Path, Argument(help="Human texts for MAUVE, such as WebText test.")],
    out: Annotated[Path, Option("--out", "-o", help="A folder for the report, its table and its cached generations.")],
    senses: shared.Senses = "graft-gpt2",
    classifier: Classifier = "unitary/toxic-bert",
    featuriser: shared.Featuriser = "openai-community/gpt2",
    sweep: Annotated[int | None, Option(min=1, help="Use only this many prompts for each setting.")] = None,
    texts: Annotated[int, Option(min=20, help="References for MAUVE.")] = 5000,
    whole_table: WholeTable = False,
    column: shared.Column = None,
    encoding: shared.Encoding = "utf-8",
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """Run the paper's whole experiment, and write its tables and figures. Repeat the command, and it resumes."""
    read, human = list(Source(prompts, encoding).texts(column)), list(Source(references, encoding).texts())

    from tonedown.evaluation.sense_report import write_report
    from tonedown.evaluation.trials import Bench
    from tonedown.steering.generator import Generator
    from tonedown.steering.model import SenseModel

    bench = Bench(Generator(SenseModel.from_pretrained(senses, device, precision)), out / "cache")
    echo(
        write_report(
            bench,
            read,
            human,
            out,
            classifier=classifier,
            featuriser=featuriser,
            sweep=sweep,
            texts=texts,
            whole_table=whole_table,
        )
    )


def _numbers(listed: str) -> list[float]:
    try:
        return [float(number) for number in listed.split(",")]
    except ValueError as error:
        raise InputError(f"{listed!r} is not a list of numbers with commas between them") from error
