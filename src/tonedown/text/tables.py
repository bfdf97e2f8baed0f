"""Read CSV, TSV, JSON Lines and Parquet tables, with every cell as the text that was typed."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from tonedown.errors import InputError, first_line, require

csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, list[str]]
    lines: list[int]  # where each row ends in the file, for messages

    def find(self, name: str | None, usual: Sequence[str], option: str) -> str:
        """The column called `name` or, with none given, the only one with a usual name. Case does not matter."""
        wanted = [name.strip().casefold()] if name else usual
        found = [column for column in self.columns if column.casefold() in wanted]
        if len(found) == 1:
            return found[0]
        listed = ", ".join(repr(column[:40]) for column in found or self.columns)
        if found:
            raise InputError(f"{self.path}: several columns could be meant ({listed}); choose one with {option}")
        raise InputError(
            f"{self.path} has no column {' or '.join(map(repr, wanted))}. Its first line gives {listed}; "
            f"name one with {option}, or make the header the first line"
        )


def read_table(path: Path, encoding: str = "utf-8") -> Table:
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        with _open(path, encoding) as file:
            table = _delimited(path, file)
    elif suffix in (".jsonl", ".ndjson"):
        with _open(path, encoding) as file:
            table = _records(path, {n: _json(path, n, line) for n, line in enumerate(file, 1) if line.strip()})
    elif suffix == ".parquet":
        table = _parquet(path)
    else:
        raise InputError(f"{path}: a table must end in .csv, .tsv, .jsonl or .parquet")
    if not table.lines:
        raise InputError(f"{path} has no rows")
    return table


def read_lines(path: Path, encoding: str = "utf-8") -> list[str]:
    with _open(path, encoding) as file:
        return [line.rstrip("\r\n") for line in file]


@contextmanager
def _open(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig" if re.fullmatch("(?i)utf.?8", encoding) else encoding, newline="") as file:
            yield file
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text; name its encoding with --encoding") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except LookupError as error:
        raise InputError(f"unknown encoding {encoding!r}") from error


def _delimited(path: Path, file: TextIO) -> Table:
    head: list[str] = []
    for line in file:
        head.append(line)
        if line.strip(" \t\r\n,;"):
            break
    if "\0" in "".join(head):
        raise InputError(f"{path} holds NUL characters; if it is UTF-16, say so with --encoding")
    delimiter = max("\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|", key="".join(head[-1:]).count)
    reader = csv.reader(chain(head, file), delimiter=delimiter, strict=True)
    try:
        rows = dict((reader.line_num, row) for row in reader if any(cell.strip() for cell in row))  # noqa: C402
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: a quotation mark is out of place ({error})") from error
    header = [name.strip() for name in rows.pop(min(rows, default=0), [])]
    for line_number, row in rows.items():
        if any(cell.strip() for cell in row[len(header) :]):
            raise InputError(
                f"{path}, line {line_number}: {len(row)} cells under a header of {len(header)}; "
                f"is there a title above the header, or a {delimiter!r} in an unquoted cell?"
            )
        if [cell.strip() for cell in row] == header:
            raise InputError(f"{path}, line {line_number}: the header is repeated")
    names = [name.casefold() for name in header if name]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path} has two columns called {repeated[0]!r}")
    columns = {
        name: [row[index] if index < len(row) else "" for row in rows.values()]
        for index, name in enumerate(header)
        if name
    }
    return Table(path, columns, list(rows))


def _json(path: Path, line_number: int, line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except ValueError as error:
        raise InputError(f"{path}, line {line_number}: not JSON ({first_line(error)})") from error
    if not isinstance(record, dict):
        raise InputError(f"{path}, line {line_number}: each line must be a JSON object")
    return record


def _parquet(path: Path) -> Table:
    require("train", "pyarrow")
    from pyarrow import ArrowException, parquet

    try:
        return _records(path, dict(enumerate(parquet.read_table(path).to_pylist(), 1)))
    except (OSError, ArrowException) as error:
        raise InputError(f"cannot read {path}: {first_line(error)}") from error


def _records(path: Path, records: dict[int, dict[str, Any]]) -> Table:
    names = dict.fromkeys(name for record in records.values() for name in record)
    return Table(
        path, {name: [_cell(record.get(name)) for record in records.values()] for name in names}, list(records)
    )


def _cell(value: Any) -> str:
    return (
        "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    )
