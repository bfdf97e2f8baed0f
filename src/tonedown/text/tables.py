"""A whole table in memory, for training and evaluation, with every cell as the text that was typed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tonedown.errors import InputError
from tonedown.text.formats import open_text
from tonedown.text.sources import Source, as_text, find_column, flatten, key, sound


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, list[str]]
    places: list[str]  # of each row, for messages

    def find(self, name: str | None, usual: Sequence[str], option: str) -> str:
        return find_column(self.path, self.columns, name, usual, option)


def read_table(path: Path, encoding: str = "utf-8") -> Table:
    rows = [sound(row) for row in Source(path, encoding).rows()]
    if not rows:
        raise InputError(f"{path} has no rows")
    names: dict[str, str] = {}  # shards may spell a header in different cases
    records = [
        {names.setdefault(key(name), name.strip()): cell for name, cell in flatten(row.cells).items()} for row in rows
    ]
    columns = {name: [as_text(record.get(name)) for record in records] for name in names.values() if name}
    return Table(path, columns, [row.where for row in rows])


def read_lines(path: Path, encoding: str = "utf-8") -> list[str]:
    with open_text(path, encoding) as file:
        return [line.rstrip("\r\n") for line in file]
