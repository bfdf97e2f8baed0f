"""Parallel tables: a toxic text and one or more civil references a row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tonedown.errors import InputError
from tonedown.text.tables import read_lines, read_table

_SOURCES = ("toxic", "toxic_comment", "toxic_sentence", "en_toxic_comment", "ru_toxic_comment", "source", "text")
_REFERENCE = re.compile(r"(?i)(\w\w_)?(neutral|reference|target)(_comment|_sentence)?[_ ]?\d*")


@dataclass(frozen=True)
class Pair:
    text: str
    references: Sequence[str]


def read_pairs(
    path: Path, column: str | None = None, references: Sequence[str] = (), encoding: str = "utf-8"
) -> list[Pair]:
    """Every row needs a text and at least one reference; other empty cells are references that it lacks."""
    table = read_table(path, encoding)
    source = table.find(column, _SOURCES, "--column")
    usual = sorted(name for name in table.columns if _REFERENCE.fullmatch(name) and name != source)
    targets = [table.columns[table.find(name, (), "--reference")] for name in references or usual or ["neutral"]]
    pairs = []
    for place, text, *cells in zip(table.places, table.columns[source], *targets, strict=True):
        pair = Pair(text.strip(), [cell.strip() for cell in cells if cell.strip()])
        if not (pair.text and pair.references):
            raise InputError(f"{place}: the row has no {'reference' if pair.text else 'text'}")
        pairs.append(pair)
    return pairs


def read_outputs(path: Path, rows: int, encoding: str = "utf-8") -> list[str]:
    """A line for each row of a parallel table. Blank lines past the last row are ignored."""
    lines = [line.strip() for line in read_lines(path, encoding)]
    if len(lines) < rows or any(lines[rows:]):
        raise InputError(f"{path} has {len(lines)} lines, and the table has {rows} rows")
    return lines[:rows]
