"""`-i` and `-o`, for all three verbs."""

from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from tonedown.errors import InputError

if TYPE_CHECKING:
    from tonedown.batch.verbs import Verb

ROW_ERRORS = 3  # the exit status of a job that finished with rows that it could not process


@dataclass(frozen=True)
class Files:
    source: Path
    out: Path | None
    column: str | None
    encoding: str
    overwrite: bool
    ray: str | None

    def run(self, verb: Verb, json: bool) -> None:
        from tonedown.batch.job import run_job

        if self.out:
            rows, errors = astuple(run_job(verb, **vars(self)))
        elif self.ray:
            raise InputError("--ray needs an output; name it with -o")
        else:
            rows, errors = _print(verb, self.source, json, self.column, self.encoding)
        if errors:
            typer.echo(
                f"{errors:,} of {rows:,} rows could not be processed; each has its error in the output", err=True
            )
            raise typer.Exit(ROW_ERRORS)


def chosen(
    text: str | None,
    source: Path | None,
    out: Path | None,
    column: str | None,
    encoding: str,
    overwrite: bool,
    ray: str | None,
) -> Files | None:
    """None with no input file."""
    if source and text is not None:
        raise InputError("give a text or -i, not both")
    if not source and any((out, column, overwrite, ray)):
        raise InputError("-o, --column, --overwrite and --ray need an input file; name it with -i")
    return Files(source, out, column, encoding, overwrite, ray) if source else None


def _print(verb: Verb, path: Path, json: bool, column: str | None, encoding: str) -> tuple[int, int]:
    """With no output file, a line for each row goes to standard output."""
    from tonedown.batch.chunks import chunks
    from tonedown.batch.job import layout_of
    from tonedown.batch.writers import json_line, text_line
    from tonedown.text.display import one_line
    from tonedown.text.sources import Source

    source, version = Source(path, encoding), verb.version()
    column, work, rows, total, errors = source.text_column(column), verb.load(), source.rows(), 0, 0
    for chunk in chunks(source, column, verb.chunk_rows):
        for result, row in zip(chunk.results(work), rows, strict=False):
            if json:
                line = json_line(row, layout_of(verb, list(row.cells)).cells(result | {"pack": version}))
            else:
                line = "\t".join(map(one_line, text_line(result).split("\t")))
            typer.echo(line)
            total, errors = total + 1, errors + ("error" in result)
    return total, errors
