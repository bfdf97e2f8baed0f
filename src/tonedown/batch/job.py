"""Each chunk's results are saved as they are made, and the output appears only when it is whole."""

import hashlib
import json
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import tonedown
from tonedown.batch.chunks import Chunk, chunks
from tonedown.batch.verbs import Result, Verb
from tonedown.batch.writers import Layout, Writer
from tonedown.errors import InputError, require
from tonedown.runtime.stages import Stages
from tonedown.text.files import write_whole
from tonedown.text.formats import COMPRESSIONS, format_of
from tonedown.text.progress import Advance, row_progress
from tonedown.text.sources import Source, key

SHARD_ROWS = 2**20
_ASSEMBLED = "assembled"


@dataclass(frozen=True)
class Summary:
    rows: int
    errors: int


def run_job(
    verb: Verb,
    source: str | Path,
    out: str | Path,
    *,
    column: str | None = None,
    encoding: str = "utf-8",
    overwrite: bool = False,
    ray: str | None = None,
) -> Summary:
    """Called again after a stop, it goes on. With `ray`, the address of a cluster, `out` is a folder of shards."""
    table, out = Source(Path(source), encoding), Path(out)
    if ray:
        require("ray", "ray")
    _check_paths(table, out)
    version, column = verb.version(), table.text_column(column)
    with Stages(out) as stages:
        if out.exists() and not (overwrite or (stages.folder / _ASSEMBLED).exists()):
            raise InputError(f"{out} already exists; choose another output, or replace it with --overwrite")
        contents, (total, inputs) = _digest(table), _survey(table)
        layout = layout_of(verb, inputs, numbered=bool(ray))
        identity = verb.name, replace(verb, device=None), version, tonedown.__version__, contents, column, encoding
        stages.begin(*identity, replace=True)
        with row_progress(verb.name, total) as advance:
            waiting = _waiting(chunks(table, column, verb.chunk_rows), stages, advance)
            for number, rows, results in _on_ray(ray, verb, waiting, stages) if ray else _here(verb, waiting):
                write_whole(_part(stages, number), results)
                advance(rows, True)
        counts: Counter[str] = Counter()
        draft = _assemble(
            Writer(table, layout, _results(stages, version, counts)), stages, out, total, sharded=bool(ray)
        )
        if _digest(table) != contents:
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()
            for part in stages.folder.glob("results-*"):
                part.unlink()
            raise InputError(f"{source} changed while the job ran; run it again")
        (stages.folder / _ASSEMBLED).touch()
        if out.is_dir() or (out.exists() and draft.is_dir()):
            shutil.rmtree(stages.folder / "replaced", ignore_errors=True)
            stages.out.rename(stages.folder / "replaced")
        draft.replace(stages.out)
    return Summary(total, counts["errors"])


def layout_of(verb: Verb, inputs: list[str], *, numbered: bool = False) -> Layout:
    """One verb can follow another on the same table: its own bookkeeping columns then carry its name."""
    taken = set(map(key, inputs))
    added = {name: (f"tonedown_{name}", kind) for name, kind in verb.columns.items()}
    for name, kind in {"error": str, "pack": str, **({"row": int} if numbered else {})}.items():
        added[name] = f"tonedown_{verb.name}_{name}" if f"tonedown_{name}" in taken else f"tonedown_{name}", kind
    if clash := [name for name, _ in added.values() if name in taken]:
        raise InputError(f"the input already has a column {clash[0]}; rename or drop the earlier results")
    return Layout(inputs, added)


def _check_paths(table: Source, out: Path) -> None:
    kind, files = format_of(out), table.files()
    if not files[0].is_file():
        raise InputError(f"{files[0]} is not a file, a folder or a glob of files")
    if kind in (None, "xlsx") or (kind == "parquet" and out.suffix.lower() in COMPRESSIONS):
        raise InputError(f"{out}: the output must end in .parquet, or in .txt, .csv, .tsv or .jsonl and perhaps .gz")
    if kind == "txt" and format_of(files[0]) != "txt":
        raise InputError(f"{out} could not hold the input's columns; write .csv, .tsv, .jsonl or .parquet")
    place = out.resolve()
    if any(
        path.resolve().is_relative_to(place) or (out.exists() and path.exists() and path.samefile(out))
        for path in files
    ):
        raise InputError(f"{out} is the input; choose another output")
    if table.path.is_dir() and place.is_relative_to(table.path.resolve()):
        raise InputError(f"{out} lies in the input folder, and would be read as a shard next time; put it elsewhere")
    if out.is_dir() and any(not path.name.startswith("part-") for path in out.iterdir()):
        raise InputError(f"{out} is a folder that holds other files; choose another output")


def _digest(table: Source) -> list[str]:
    found = []
    for path in table.files():
        with path.open("rb") as file:
            found.append(hashlib.file_digest(file, "sha256").hexdigest())
    return found


def _survey(table: Source) -> tuple[int, list[str]]:
    """The rows and the columns. Whatever makes the file unreadable shows now, and not hours in."""
    total, columns = 0, dict[str, object]()
    for row in table.rows():
        columns |= row.cells
        total += 1
    return total, list(columns)


def _part(stages: Stages, number: int) -> Path:
    return stages.folder / f"results-{number:08}.json"


def _waiting(every: Iterator[Chunk], stages: Stages, advance: Advance) -> Iterator[Chunk]:
    for chunk in every:
        if _part(stages, chunk.number).exists():
            advance(len(chunk.texts), False)
        else:
            yield chunk


def _here(verb: Verb, waiting: Iterator[Chunk]) -> Iterator[tuple[int, int, bytes]]:
    work = None
    for chunk in waiting:
        work = work or verb.load()
        yield chunk.number, len(chunk.texts), chunk.encoded_results(work)


def _on_ray(address: str, verb: Verb, waiting: Iterator[Chunk], stages: Stages) -> Iterator[tuple[int, int, bytes]]:
    from tonedown.batch.cluster import on_cluster

    return on_cluster(address, verb, waiting, stages.folder / "spool")


def _results(stages: Stages, version: str, counts: Counter[str]) -> Iterator[Result]:
    for part in sorted(stages.folder.glob("results-*.json")):
        for result in json.loads(part.read_bytes()):
            counts["errors"] += "error" in result
            counts["rows"] += 1
            yield result | {"pack": version, "row": counts["rows"] - 1}


def _assemble(writer: Writer, stages: Stages, out: Path, total: int, *, sharded: bool) -> Path:
    """Into a draft, whose data is on the disk before it gets the output's name."""
    folder = stages.folder / "draft"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    suffix = "".join(out.suffixes[-2 if out.suffix.lower() in COMPRESSIONS else -1 :])
    written = number = 0
    while written < total:
        path = folder / f"part-{number:05}{suffix}"
        count = writer.write(path, SHARD_ROWS if sharded else total)
        if not count:
            raise InputError(f"{writer.source.path} changed while the job ran")
        written, number = written + count, number + 1
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    return folder if sharded else path
