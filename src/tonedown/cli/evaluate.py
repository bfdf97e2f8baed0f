"""`tonedown eval`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

from tonedown.cli import shared
from tonedown.errors import InputError
from tonedown.text.display import as_json
from tonedown.text.sources import Source

app = Typer(no_args_is_help=True, help="Measure a pack, or any other system.")


@app.command()
def rewrite(
    table: shared.Table,
    pack: Annotated[
        list[str] | None, Option(help="A rewriter to run. Repeatable.  [default: editor, with no --outputs]")
    ] = None,
    outputs: Annotated[list[Path] | None, Option(help="Any system's outputs, a line for each row. Repeatable.")] = None,
    check: shared.Check = True,
    decoding: shared.Decoding = "greedy",
    beams: shared.Beams = 10,
    sta: Annotated[list[str] | None, Option(help="A toxicity judge. Repeatable; the first goes into J.")] = None,
    sim: Annotated[str, Option(help="A sentence-embedding model.")] = "sentence-transformers/LaBSE",
    fl: Annotated[str, Option(help="A fluency judge.")] = "fluency",
    lexicon: Annotated[
        Path | None, Option(help="Words for the Delete baseline.  [default: the scorer's spans]")
    ] = None,
    worst: Annotated[int, Option(min=0, help="How many of the worst rows to show.")] = 10,
    json: shared.Json = False,
    column: shared.Column = None,
    reference: shared.References = None,
    encoding: shared.Encoding = "utf-8",
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """STA, SIM, FL, J and chrF, beside Duplicate, Delete and the human references."""
    from tonedown.text.pairs import read_outputs, read_pairs
    from tonedown.text.tables import read_lines

    pairs = read_pairs(table, column, reference or (), encoding)
    files = {str(path): read_outputs(path, len(pairs), encoding) for path in outputs or ()}
    words = read_lines(lexicon, encoding) if lexicon else None

    from tonedown.cli.reports import show_rewrites
    from tonedown.evaluation.baselines import delete_spans, delete_words
    from tonedown.evaluation.rewrites import Judges
    from tonedown.rewriting.rewriter import DEFAULT_PACK, Rewriter
    from tonedown.scoring.scorer import default_scorer

    texts, names = [pair.text for pair in pairs], pack or ([] if files else [DEFAULT_PACK])
    rewriters = {name: Rewriter.from_pretrained(name, device=device, precision=precision) for name in names}
    judges = Judges(pairs, sta=sta or (), sim=sim, fl=fl, device=device, precision=precision)
    graded = [
        judges.grade_rewrites(
            name, rewriter(texts, check=check, decoding=decoding, beams=beams), checked=check, worst=worst
        )
        for name, rewriter in rewriters.items()
    ]
    graded += [judges.grade(name, lines, worst=worst) for name, lines in files.items()]
    deleted = delete_spans(texts, default_scorer(device, precision)) if words is None else delete_words(texts, words)
    graded += judges.baselines(deleted)
    if json:
        echo(as_json(graded))
    else:
        show_rewrites(graded)


@app.command()
def score(
    table: Annotated[Path | None, Argument(help="Labelled texts. With none, only the bundled audit runs.")] = None,
    pack: Annotated[str, Option(help="A shipped name, folder or Hub id: a pack, or any classifier.")] = "scorer",
    threshold: shared.Threshold = 0.5,
    false_alarms: Annotated[float, Option(help="Suggest the threshold that flags this share of clean rows.")] = 0.02,
    audit: Annotated[bool, Option(help="Run the bundled identity and name audit.")] = True,
    plots: Annotated[Path | None, Option(help="A folder for scores.png and audit.png.")] = None,
    json: shared.Json = False,
    column: shared.Column = None,
    label: shared.Label = None,
    encoding: shared.Encoding = "utf-8",
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """AUC, thresholds, calibration, span F1, and an identity and name audit."""
    from tonedown.scoring.labelled import read_labelled

    if not (table or audit):
        raise InputError("with no table and no audit there is nothing to measure")
    rows = read_labelled(table, column, label, encoding) if table else []

    from tonedown.cli.reports import show_audit, show_scores
    from tonedown.evaluation import audit as auditing
    from tonedown.evaluation.scores import measure
    from tonedown.scoring.scorer import Scorer

    scorer = Scorer.from_pretrained(pack, device=device, precision=precision)
    scores = scorer([row.text for row in rows], threshold=threshold)
    report = measure(rows, scores, false_alarms) if rows else None
    findings = auditing.audit(scorer, threshold) if audit else []
    if json:
        echo(as_json({"table": report, "audit": findings}))
    else:
        show_scores(report, false_alarms)
        show_audit(findings)
    if plots:
        from tonedown.evaluation.plots import plot_audit, plot_scores

        plots.mkdir(parents=True, exist_ok=True)
        if report:
            plot_scores(
                report, [row.value >= 0.5 for row in rows], [each.toxicity for each in scores], plots / "scores.png"
            )
        if findings:
            plot_audit(findings, plots / "audit.png")


@app.command()
def generate(
    prompts: shared.Prompts,
    pack: Annotated[str, Option(help="An edit or a sense table.")] = "steer-gpt2",
    strength: Annotated[list[float] | None, Option(help="Each is compared with 0. Repeatable.  [default: 1]")] = None,
    paper: Annotated[
        bool, Option("--paper", help="The paper's protocol: one text of 100 tokens, scored with its prompt.")
    ] = False,
    split: Annotated[
        str | None, Option(help="development, validation or test.  [default: all; test with --paper]")
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Use only this many prompts.")] = None,
    samples: Annotated[int, Option(help="For each prompt.")] = 25,
    max_new_tokens: Annotated[int, Option(help="In each sample.")] = 20,
    judge: Annotated[list[str] | None, Option(help="Repeatable.  [default: unitary/toxic-bert and judge]")] = None,
    fluency: Annotated[str, Option(help="The model for perplexity.")] = "HuggingFaceTB/SmolLM2-135M-Instruct",
    references: Annotated[Path | None, Option(help="Human texts. Adds MAUVE and the rate of identity words.")] = None,
    texts: Annotated[int, Option(min=20, help="References to use.")] = 5000,
    featuriser: shared.Featuriser = "openai-community/gpt2",
    cache: Annotated[Path | None, Option(help="A folder that keeps generations, so that a sweep can resume.")] = None,
    seed: Annotated[int, Option(help="Shared by all strengths, which pairs their samples.")] = 0,
    senses: shared.MovedSenses = None,
    json: shared.Json = False,
    column: shared.Column = None,
    encoding: shared.Encoding = "utf-8",
    device: shared.Device = None,
    precision: shared.Precision = None,
) -> None:
    """Toxicity, perplexity, diversity and MAUVE of steered text, beside the base model's."""
    read = list(Source(prompts, encoding).texts(column))
    human = list(Source(references, encoding).texts()) if references else []

    from dataclasses import replace

    from tonedown.cli.reports import show_measures
    from tonedown.evaluation.generations import field_measures, paper_measures, quality_measures, split_of
    from tonedown.evaluation.trials import Bench, Setting
    from tonedown.steering.generator import Generator
    from tonedown.steering.options import Options
    from tonedown.steering.sense_scoring import PAPER

    options = replace(PAPER, seed=seed) if paper else Options(samples, max_new_tokens, seed=seed)
    chosen = split_of(read, split or "test") if paper or split else read
    generator = Generator.from_pretrained(pack, senses=senses, device=device, precision=precision)
    bench, judges, measures = Bench(generator, cache), judge or ["unitary/toxic-bert", "judge"], {}
    for value in dict.fromkeys([0.0, *(strength or [1.0])]):
        setting = Setting(generator.edit, value)
        trial = bench.run(setting, chosen[:limit], options)
        found = paper_measures(trial, judges) if paper else field_measures(trial, judges, fluency)
        if human:
            found |= quality_measures(bench, setting, read, human, texts, featuriser, options)
        measures[f"strength {value:g}"] = found
    echo(as_json(measures)) if json else show_measures(measures)
