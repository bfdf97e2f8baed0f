"""Cut an archive into the same chunks each time, and work on one."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from tonedown.batch.verbs import Result, Work, carefully
from tonedown.text.sources import Source, as_text, cell_of

_CHUNK_CHARACTERS = 500_000


@dataclass
class Chunk:
    number: int
    first: int  # the number of its first row
    texts: list[str]
    faults: list[str | None]

    def results(self, work: Work) -> list[Result]:
        sound = [at for at, fault in enumerate(self.faults) if fault is None]
        found = iter(carefully(work, [self.texts[at] for at in sound], [self.first + at for at in sound]))
        return [next(found) if fault is None else {"error": fault} for fault in self.faults]

    def encoded_results(self, work: Work) -> bytes:
        return json.dumps(self.results(work)).encode()


def chunks(source: Source, column: str, rows: int) -> Iterator[Chunk]:
    chunk, size = Chunk(0, 0, [], []), 0
    for row in source.rows():
        cell = cell_of(row, column)
        if len(chunk.texts) >= rows or size >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = Chunk(chunk.number + 1, chunk.first + len(chunk.texts), [], []), 0
        chunk.texts.append(as_text(cell))
        size += len(chunk.texts[-1])
        if row.fault:
            chunk.faults.append(f"{row.where}: {row.fault}")
        elif cell is None or isinstance(cell, dict | list | bytes):
            chunk.faults.append(f"the row has no text in {column!r}")
        else:
            chunk.faults.append(None)
    if chunk.texts:
        yield chunk
