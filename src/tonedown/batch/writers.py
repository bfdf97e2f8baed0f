"""Write the input's rows again, unchanged, each followed by its results."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from xopen import xopen

from tonedown.batch.verbs import Result
from tonedown.text.batches import chunked
from tonedown.text.display import as_json, one_line
from tonedown.text.formats import Row, format_of, open_parquet
from tonedown.text.sources import Source, as_text

_FORMULA = tuple("=+-@\t\r\n＝＋－＠")
_GROUP_ROWS = 8192


@dataclass(frozen=True)
class Layout:
    inputs: Sequence[str]
    added: dict[str, tuple[str, type]]  # by the key in a result: the column's name and type

    def cells(self, result: Result) -> dict[str, Any]:
        return {name: result.get(key) for key, (name, _) in self.added.items()}


class Writer:
    """Each call to `write` goes on where the last one ended, so one input can fill several files."""

    def __init__(self, source: Source, layout: Layout, results: Iterator[Result]) -> None:
        self.source, self.layout, self.results = source, layout, results
        self.rows = zip(source.rows(), results, strict=True)
        self.groups: Iterator[Any] | None = None

    def write(self, path: Path, count: int) -> int:
        """Returns the rows written: `count`, or fewer at the end. Parquet rounds it up to whole groups."""
        kind = format_of(path)
        if kind == "parquet":
            return self._parquet(path, count)
        written = 0
        # A lone surrogate, which only JSON can bring in, is written as JSON writes it.
        with io.TextIOWrapper(xopen(path, "wb", threads=0), "utf-8", "backslashreplace", newline="") as file:
            table = csv.writer(file, delimiter="\t" if kind == "tsv" else ",")
            if kind in ("csv", "tsv"):
                table.writerow([*self.layout.inputs, *self.layout.cells({})])
            for row, result in islice(self.rows, count):
                if kind == "txt":
                    file.write(text_line(result) + "\n")
                elif kind == "jsonl":
                    file.write(json_line(row, self.layout.cells(result)) + "\n")
                else:
                    own = [as_text(row.cells.get(name)) for name in self.layout.inputs]
                    table.writerow(own + [_inert_cell(cell) for cell in self.layout.cells(result).values()])
                written += 1
        return written

    def _parquet(self, path: Path, count: int) -> int:
        from pyarrow import parquet

        self.groups = self.groups or self._groups()
        written, file = 0, None
        for group in self.groups:
            file = file or parquet.ParquetWriter(path, group.schema, compression="zstd")
            file.write_table(group)
            if (written := written + len(group)) >= count:
                break
        if file:
            file.close()
        return written

    def _groups(self) -> Iterator[Any]:
        import pyarrow

        types = {float: pyarrow.float64(), bool: pyarrow.bool_(), int: pyarrow.int64()}
        for group in _arrow_input(self.source, self.layout.inputs):
            results = list(islice(self.results, len(group)))
            for key, (name, kind) in self.layout.added.items():
                group = group.append_column(name, _array([result.get(key) for result in results], types.get(kind)))
            yield group


def text_line(result: Result) -> str:
    return f"[error: {one_line(result['error'])}]" if result.get("error") else result["line"]


def json_line(row: Row, added: dict[str, Any]) -> str:
    """A line of JSON keeps its own spelling, so 1.10 stays 1.10."""
    return f"{row.raw[:-1]}, {as_json(added)[1:]}" if row.raw and row.cells else as_json(row.cells | added)


def _inert_cell(cell: Any) -> str:
    text = as_text(cell)
    return (
        f"'{text}"
        if isinstance(cell, str) and (text.startswith(_FORMULA) or text.lstrip().startswith(_FORMULA))
        else text
    )


def _array(cells: list[Any], kind: Any) -> Any:
    """As text, if there is no `kind`."""
    import pyarrow

    if kind is not None:
        return pyarrow.array(cells, kind)
    texts = [None if cell is None else as_text(cell).encode(errors="backslashreplace") for cell in cells]
    return pyarrow.array(texts, pyarrow.string())


def _arrow_input(source: Source, names: Sequence[str]) -> Iterator[Any]:
    """Parquet keeps its own types. Other columns get the type that all their values share, or else become text."""
    import pyarrow

    paths = source.files()
    if format_of(paths[0]) == "parquet":
        schemas = []
        for path in paths:
            with open_parquet(path) as file:
                schemas.append(file.schema_arrow)
        if all(schema.equals(schemas[0]) for schema in schemas):
            for path in paths:
                with open_parquet(path) as file:
                    yield from (pyarrow.Table.from_batches([batch]) for batch in file.iter_batches(_GROUP_ROWS))
            return
    kinds = dict.fromkeys(names, pyarrow.null())
    for rows in chunked(source.rows(), _GROUP_ROWS):
        kinds = {name: _shared_type(kind, [row.cells.get(name) for row in rows]) for name, kind in kinds.items()}
    for rows in chunked(source.rows(), _GROUP_ROWS):
        yield pyarrow.table({name: _array([row.cells.get(name) for row in rows], kind) for name, kind in kinds.items()})


def _shared_type(known: Any, cells: list[Any]) -> Any:
    import pyarrow

    if known is None:
        return None
    try:
        array = pyarrow.array(cells)
        schemas = [pyarrow.schema([("cell", kind)]) for kind in (known, array.type)]
        kind = pyarrow.unify_schemas(schemas, promote_options="permissive")[0].type
    except pyarrow.ArrowException, OverflowError, UnicodeError, TypeError:
        return None
    inexact = kind == pyarrow.float64() and known == pyarrow.int64()  # an earlier number may be too large for a float
    return None if inexact or "struct<>" in str(kind) else kind
