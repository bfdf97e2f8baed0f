"""Labelled text: what scorers and fluency models learn from and are measured on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from tonedown.errors import InputError
from tonedown.text.tables import Table, read_table

LABELS = ("severe_toxicity", "insult", "profanity", "threat", "identity_attack")
Stretch = tuple[int, int]

_WORDS = {"true": 1.0, "yes": 1.0, "toxic": 1.0, "false": 0.0, "no": 0.0, "clean": 0.0}


@dataclass(frozen=True)
class Labelled:
    text: str
    value: float  # from 0 to 1: how toxic, or for a fluency model how broken
    labels: Mapping[str, float] = field(default_factory=dict)  # one that is left out is unknown
    spans: Sequence[Stretch] | None = None  # None is unknown
    unsure: Sequence[Stretch] = ()  # neither in a span nor outside one


def read_labelled(
    path: Path, column: str | None = None, label: str | None = None, encoding: str = "utf-8"
) -> list[Labelled]:
    """Optional columns: the names in `LABELS`, and `spans`. With `spans` and no label column, every row is toxic."""
    table = read_table(path, encoding)
    texts = table.columns[table.find(column, ("text", "comment", "comment_text"), "--column")]
    optional = {name.casefold(): name for name in table.columns}
    usual = ("toxic", "toxicity", "label")
    if label is None and "spans" in optional and not optional.keys() & usual:
        values: list[float | None] = [1.0] * len(texts)
    else:
        values = _shares(table, table.find(label, usual, "--label"))
    labels = {name: _shares(table, optional[name]) for name in LABELS if name in optional}
    rows = []
    for index, (where, text, value) in enumerate(zip(table.places, texts, values, strict=True)):
        if value is None:
            raise InputError(f"{where}: the row has no label")
        known = {name: share for name, shares in labels.items() if (share := shares[index]) is not None}
        spans = _spans(table.columns[optional["spans"]][index], len(text), where) if "spans" in optional else None
        rows.append(Labelled(text, value, known, spans))
    return rows


def _shares(table: Table, name: str) -> list[float | None]:
    shares: list[float | None] = []
    for where, written in zip(table.places, table.columns[name], strict=True):
        cell = written.strip().casefold()
        try:
            share = _WORDS[cell] if cell in _WORDS else float(cell.replace(",", ".")) if cell else None
        except ValueError:
            share = -1.0
        if share is not None and not 0 <= share <= 1:
            raise InputError(f"{where}: {name} is {written[:40]!r}; write a number from 0 to 1, true or false")
        shares.append(share)
    return shares


def _spans(cell: str, length: int, where: str) -> list[Stretch] | None:
    """Either [start, end] pairs, or every toxic character's offset as in SemEval-2021."""
    if not cell.strip():
        return None
    try:
        items = json.loads(cell)
        if all(isinstance(item, int) for item in items):
            runs = [[*run] for _, run in groupby(enumerate(sorted(set(items))), lambda pair: pair[1] - pair[0])]
            items = [(run[0][1], run[-1][1] + 1) for run in runs]
        spans = [(int(start), int(end)) for start, end in items]
    except (ValueError, TypeError) as error:
        raise InputError(f"{where}: spans must be a JSON list of [start, end] pairs or of offsets") from error
    if not all(0 <= start < end <= length for start, end in spans):
        raise InputError(f"{where}: a span lies outside the text")
    return spans
