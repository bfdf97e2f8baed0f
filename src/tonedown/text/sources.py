"""Rows from a file, a folder or glob of shards, or a Hub dataset; and which column holds the text."""

import base64
import glob
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from tonedown.errors import InputError, first_line, require
from tonedown.text.formats import TEXT_NAMES, Row, format_of, read_rows

_HUB = "hf:"
_LOOKED_AT = 200
_PROSE = re.compile(r"[^\W\d_]{2}\S*\s+\S*[^\W\d_]")


@dataclass(frozen=True)
class Source:
    path: Path
    encoding: str = "utf-8"

    def files(self) -> list[Path]:
        """Shards are in natural order: part-2 comes before part-10."""
        path = self.path
        if path.is_dir():
            found = [each for each in path.rglob("*") if each.is_file() and _is_shard(each.relative_to(path))]
        elif path.exists() or not glob.has_magic(str(path)):
            return [path]
        else:
            found = [each for name in glob.glob(str(path), recursive=True) if (each := Path(name)).is_file()]  # noqa: PTH207
        if not found:
            raise InputError(f"{path} holds no table")
        if len(kinds := sorted({format_of(each) or each.suffix for each in found})) > 1:
            raise InputError(f"{path} holds files of several formats ({', '.join(kinds)}); choose one with a glob")
        return sorted(found, key=lambda each: re.sub(r"\d+", lambda number: number[0].zfill(30), str(each)))

    def rows(self) -> Iterator[Row]:
        if str(self.path).startswith(_HUB):
            yield from _dataset(self.path)
        else:
            for path in self.files():
                yield from read_rows(path, self.encoding)

    def text_column(self, name: str | None = None) -> str:
        """The one called `name`, or else the only one with a usual name, or else the only one that holds prose."""
        head = list(islice(self.rows(), _LOOKED_AT))
        rows = [flatten(row.cells) for row in head]
        columns = list({column: None for row in rows for column in row})
        if not columns:
            raise InputError(
                f"{head[0].where}: {head[0].fault[:200]}" if head and head[0].fault else f"{self.path} has no rows"
            )
        if name or any(key(column) in TEXT_NAMES for column in columns):
            return find_column(self.path, columns, name, TEXT_NAMES, "--column")
        for row in head[:5]:
            if row.raw is None and any(key(str(cell)) in TEXT_NAMES for cell in row.cells.values()):
                raise InputError(f"{row.where} looks like the header; remove the title above it")
        prose = [
            column
            for column in columns
            if 2 * sum(bool(_PROSE.search(row[column])) for row in rows if isinstance(row.get(column), str))
            >= len(rows)
        ]
        if len(found := prose or columns) > 1:
            raise _several(self.path, found, "--column")
        if len(found[0].split()) > 2 or found[0].endswith((".", "!", "?")):
            raise InputError(
                f"{self.path} starts with {found[0][:40]!r}, which looks like a text and not a header; "
                "remove any title above the header, add a header, or name that column with --column"
            )
        return found[0]

    def texts(self, column: str | None = None) -> Iterator[str]:
        """Those that are not blank."""
        found = self.text_column(column)
        return (text for row in self.rows() if (text := as_text(cell_of(sound(row), found))).strip())


def key(name: str) -> str:
    return name.strip().casefold()


def find_column(path: Path, columns: Iterable[str], name: str | None, usual: Sequence[str], option: str) -> str:
    """The column called `name` or, with none given, the only one with a usual name. Case does not matter."""
    wanted, columns = [key(name)] if name else usual, list(columns)
    found = [name] if name in columns else [column for column in columns if key(column) in wanted]
    if len({key(column) for column in found}) > 1:
        raise _several(path, found, option)
    if not found:
        raise InputError(
            f"{path} has no column {' or '.join(map(repr, wanted))}. Its first line gives {_listed(columns)}; "
            f"name one with {option}, or make the header the first line"
        )
    return found[0]


def cell_of(row: Row, column: str) -> Any:
    """Shards may spell a header in different cases."""
    if column in row.cells:
        return row.cells[column]
    cells = flatten(row.cells)
    return cells[column] if column in cells else {key(name): cell for name, cell in cells.items()}.get(key(column))


def sound(row: Row) -> Row:
    if row.fault:
        raise InputError(f"{row.where}: {row.fault[:200]}")
    return row


def flatten(cells: Mapping[str, Any]) -> dict[str, Any]:
    """A nested field is called `outer.inner`."""
    flat: dict[str, Any] = {}
    for name, cell in cells.items():
        flat |= (
            {f"{name}.{inner}": each for inner, each in flatten(cell).items()}
            if isinstance(cell, dict)
            else {name: cell}
        )
    return flat


def as_text(cell: Any) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    if isinstance(cell, bytes):
        return base64.b64encode(cell).decode()
    return (
        json.dumps(cell, ensure_ascii=False, default=as_text)
        if isinstance(cell, dict | list | tuple | bool)
        else str(cell)
    )


def _is_shard(relative: Path) -> bool:
    return format_of(relative) is not None and not any(
        part.startswith((".", "_", "~$")) and "=" not in part for part in relative.parts
    )


def _listed(columns: Iterable[str]) -> str:
    return ", ".join(repr(column[:40]) for column in columns)


def _several(path: Path, columns: Iterable[str], option: str) -> InputError:
    return InputError(f"{path}: several columns could be meant ({_listed(columns)}); choose one with {option}")


def _dataset(path: Path) -> Iterator[Row]:
    """`hf:NAME`, `hf:NAME:SPLIT` or `hf:NAME:CONFIG:SPLIT`."""
    require("train", "datasets")
    import datasets

    name, *parts = path.as_posix().removeprefix(_HUB).split(":", 2)
    datasets.disable_progress_bars()
    try:
        rows = datasets.load_dataset(name, parts[0] if len(parts) == 2 else None, split=parts[-1] if parts else "train")
    except (OSError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"cannot load the dataset {name}: {first_line(error)}") from error
    return (Row(path, number, cells) for number, cells in enumerate(rows, 1))
