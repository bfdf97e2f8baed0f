"""Stream the rows of one file, in any of the formats, with each cell as it was saved."""

import csv
import io
import json
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, TextIO
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from xopen import xopen

from tonedown.errors import InputError, first_line

csv.field_size_limit(2**31 - 1)

FORMATS = {".txt": "txt", ".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
FORMATS |= {".xlsx": "xlsx", ".xlsm": "xlsx"}
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
TEXT_NAMES = ("text", "comment", "comment_text", "body", "content", "message", "prompt", "prompt.text")
_PARQUET_ROWS, _NOTES = 2048, 20


class Row(NamedTuple):
    path: Path
    line: int  # where it ends in the file, for messages
    cells: dict[str, Any]
    fault: str | None = None  # why it is no proper row, with whatever of it is not in `cells`
    raw: str | None = None  # a line of JSON as it was written

    @property
    def where(self) -> str:
        return f"{self.path}, line {self.line}"


def format_of(path: Path) -> str | None:
    packed = path.suffix.lower() in COMPRESSIONS
    return FORMATS.get((path.with_suffix("") if packed else path).suffix.lower())


def read_rows(path: Path, encoding: str) -> Iterator[Row]:
    kind = format_of(path)
    if kind is None:
        raise InputError(f"{path}: a table must end in {', '.join(FORMATS)}, perhaps followed by .gz or the like")
    if kind == "parquet":
        yield from _parquet(path)
    elif kind == "xlsx":
        yield from _workbook(path)
    else:
        with open_text(path, encoding) as file:
            lines = _checked(path, file)
            if kind == "txt":
                yield from _lines(path, lines)
            elif kind == "jsonl":
                yield from (_json(path, n, line.strip()) for n, line in enumerate(lines, 1) if line.strip())
            else:
                yield from _delimited(path, lines, "\t,;|" if kind == "tsv" else ",;\t|")


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    codec = "utf-8-sig" if re.fullmatch("(?i)utf.?8", encoding) else encoding
    try:
        with open_bytes(path) as file:
            yield io.TextIOWrapper(file, codec, newline="")
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text; name its encoding with --encoding") from error
    except LookupError as error:
        raise InputError(f"unknown encoding {encoding!r}") from error


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    try:
        with xopen(path, "rb", threads=0) as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or first_line(error)}") from error


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    try:
        with open_bytes(path) as file:
            yield parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    except ArrowException as error:
        raise InputError(f"cannot read {path}: {first_line(error)}") from error


def _checked(path: Path, file: TextIO) -> Iterator[str]:
    first = file.readline()
    if "\0" in first:
        raise InputError(f"{path} holds NUL characters; if it is UTF-16, say so with --encoding")
    return chain([first] if first else [], file)


def _lines(path: Path, lines: Iterator[str]) -> Iterator[Row]:
    """A blank line is a row, so that the output stays in step, unless only blank ones follow."""
    held: list[Row] = []
    for number, line in enumerate(lines, 1):
        held.append(Row(path, number, {"text": line.rstrip("\r\n")}))
        if line.strip():
            yield from held
            held.clear()


def _json(path: Path, number: int, line: str) -> Row:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        return Row(path, number, {}, f"not JSON ({first_line(error)}): {line}")
    if not isinstance(record, dict):
        return Row(path, number, {}, f"each line must be a JSON object: {line}")
    return Row(path, number, record, raw=line)


def _delimited(path: Path, lines: Iterator[str], delimiters: str) -> Iterator[Row]:
    head: list[str] = []
    for line in lines:
        head.append(line)
        if line.strip(" \t\r\n,;"):
            break
    header = re.sub('"[^"]*"', "", "".join(head[-1:]))
    if hint := re.fullmatch(r"sep=(.)\r?\n?", header):  # Excel's way to name the delimiter
        head[-1], header = "\n", hint[1]
    reader = csv.reader(chain(head, lines), delimiter=max(delimiters, key=header.count), strict=True)
    try:
        yield from _under_header(path, ((reader.line_num, cells) for cells in reader))
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: a quotation mark is out of place ({error})") from error


def _under_header(path: Path, lines: Iterable[tuple[int, Sequence[Any]]]) -> Iterator[Row]:
    def filled(cells: Iterable[Any]) -> bool:
        return any(cell is not None and str(cell).strip() for cell in cells)

    rows = ((number, cells) for number, cells in lines if filled(cells))
    header = ["" if cell is None else str(cell) for cell in next(rows, (0, ()))[1]]
    keys = [name.strip().casefold() for name in header]
    if repeated := [key for key in keys if key and keys.count(key) > 1]:
        raise InputError(f"{path} has two columns called {repeated[0]!r}")
    names = [
        name if key or keys.index(key) == at else f"column_{at + 1}"
        for at, (name, key) in enumerate(zip(header, keys, strict=True))
    ]
    for index, (number, cells) in enumerate(rows):
        fault = None
        if len(cells) > len(names) and filled(cells[len(names) :]):
            fault = f"{len(cells)} cells under a header of {len(names)}; "
            if not index:
                raise InputError(
                    f"{path}, line {number}: {fault}is there a title above the header, or an unquoted delimiter?"
                )
            fault += f"is a delimiter unquoted? The others are {list(cells[len(names) :])}"
        elif (
            str(cells[0]).strip().casefold() == keys[0]
            and len(keys) > 1
            and [str(c).strip().casefold() for c in cells] == keys
        ):
            raise InputError(f"{path}, line {number}: the header is repeated")
        yield Row(path, number, dict(zip_longest(names, cells[: len(names)], fillvalue="")), fault)


def _workbook(path: Path) -> Iterator[Row]:
    from openpyxl import load_workbook

    try:
        with open_bytes(path) as file:
            book = load_workbook(file, read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs write a wrong size, which would cut rows off
            sheets = [sheet for sheet in book.worksheets if any(map(any, sheet.values))]
            sheets = [sheet for sheet in sheets if len(sheets) == 1 or not _is_notes(sheet)] or sheets
            if len(sheets) > 1:
                titles = ", ".join(sheet.title for sheet in sheets)
                raise InputError(f"{path} has several sheets with data ({titles}); save one alone")
            for sheet in sheets:
                yield from _under_header(path, enumerate(([*map(_unescaped, row)] for row in sheet.values), 1))
    except (BadZipFile, KeyError, ParseError) as error:
        raise InputError(f"cannot read {path} as an Excel workbook: {first_line(error)}") from error


def _is_notes(sheet: Any) -> bool:
    """A few lines in one column, with no header of a usual name."""
    rows = [
        [str(cell).strip().casefold() for cell in row if cell is not None] for row in islice(sheet.values, _NOTES + 1)
    ]
    return len(rows) <= _NOTES and all(len(row) < 2 and not set(row) & set(TEXT_NAMES) for row in rows)


def _unescaped(cell: Any) -> Any:
    """Excel escapes a carriage return, and openpyxl leaves that in."""
    return cell.replace("_x000D_", "\r") if isinstance(cell, str) else cell


def _parquet(path: Path) -> Iterator[Row]:
    def values(column: Any) -> list[Any]:
        finer = getattr(column.type, "unit", None) == "ns"  # than Python's own types can hold
        return (column.cast("string") if finer else column).to_pylist()

    number = 0
    with open_parquet(path) as file:
        for batch in file.iter_batches(_PARQUET_ROWS):
            names = batch.schema.names
            for cells in zip(*map(values, batch.columns), strict=True):
                number += 1
                yield Row(path, number, dict(zip(names, cells, strict=True)))
