import csv
import datetime
import gzip
import json
import resource
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

import tonedown
from tonedown import InputError
from tonedown.batch.job import Summary, run_job
from tonedown.batch.verbs import Generating, Verb
from tonedown.runtime.stages import Stages
from tonedown.text.sources import Source
from tonedown.text.tables import read_table

CLEAN = 'id,text\n007,"a, café\nb"\nNA,=1+1\n'
WANTED = [["007", "a, café\nb", "A, CAFÉ\nB", "", "v1"], ["NA", "=1+1", "'=1+1", "", "v1"]]
# The command, with chunks small enough that a short job has many.
COMMAND = (
    "from tonedown.batch.verbs import Scoring; Scoring.chunk_rows = 40; from tonedown.cli.main import main; main()"
)


@dataclass(frozen=True)
class Shouting(Verb):
    name, chunk_rows = "shout", 2
    mark: str = ""

    @property
    def columns(self):
        return {"loud": str}

    def version(self):
        return "v1"

    def load(self):
        def work(texts, rows):
            if "stop" in texts and not RESUMED:
                raise KeyboardInterrupt
            if "bad" in texts:
                raise InputError("a bad text")
            return [{"loud": text.upper(), "line": text.upper()} for text in texts]

        return work


RESUMED = []


def rows_of(path):
    with xopen(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))[1:]


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.csv", CLEAN, "utf-8"),
        ("a.CSV", '\ufeff\r\nid;TEXT \r\n007;"a, café\nb"\r\n;\r\nNA;=1+1', "utf-8"),
        ("a.csv", 'sep=;\nid;"text"\n007;"a, café\nb"\nNA;=1+1', "cp1252"),
        ("a.tsv.gz", 'id\ttext\n007\t"a, café\nb"\nNA\t=1+1\n', "utf-16"),
        ("a.jsonl.zst", '{"id":"007","text":"a, café\\nb"}\n\n{"id":"NA","text":"=1+1"}', "utf-8"),
        ("a.csv.xz", CLEAN.replace("text", "remark"), "utf-8"),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text, encoding):
    with xopen(tmp_path / name, "wb") as file:
        file.write(text.encode(encoding))
    assert run_job(Shouting(), tmp_path / name, tmp_path / "out.csv.gz", encoding=encoding) == Summary(2, 0)
    assert rows_of(tmp_path / "out.csv.gz") == WANTED
    assert len(list(tmp_path.iterdir())) == 2


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "text"], ["007", "a, café\nb"], [], [12, 3.5]):
        book.active.append(row)
    book.create_sheet("notes", 0).append(["Exported in May"])
    book.save(tmp_path / "a.xlsx")
    run_job(Shouting(), tmp_path / "a.xlsx", tmp_path / "out.csv")
    assert rows_of(tmp_path / "out.csv") == [WANTED[0], ["12", "3.5", "3.5", "", "v1"]]
    book["notes"].append(["id", "more"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        run_job(Shouting(), tmp_path / "a.xlsx", tmp_path / "other.csv")


@pytest.mark.parametrize("source", ["shards", "shards/part-*.txt"])
def test_shards_come_in_natural_order(tmp_path, source):
    (tmp_path / "shards").mkdir()
    for name, text in {"part-10.txt": "c\n \n\n", "part-2.txt": "a\n\nb", "_SUCCESS": "", ".hidden.txt": "x"}.items():
        (tmp_path / "shards" / name).write_text(text)
    run_job(Shouting(), tmp_path / source, tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text() == "A\n\nB\nC\n"


def test_parquet_keeps_its_types_and_json_its_spelling(tmp_path):
    columns = {
        "text": ["a", "b"],
        "at": pyarrow.array([1, None], pyarrow.timestamp("ns")),
        "n": pyarrow.array([1, 2], "int8"),
    }
    table = pyarrow.table(columns | {"day": [datetime.date(2020, 1, 2)] * 2})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    run_job(Shouting(), tmp_path / "a.parquet", tmp_path / "out.parquet")
    written = pyarrow.parquet.read_table(tmp_path / "out.parquet")
    assert written.select(table.column_names).equals(table)
    assert written["tonedown_loud"].to_pylist() == ["A", "B"]
    run_job(Shouting(), tmp_path / "a.parquet", tmp_path / "out.csv")
    assert rows_of(tmp_path / "out.csv")[0][:4] == ["a", "1970-01-01 00:00:00.000000001", "1", "2020-01-02"]
    (tmp_path / "a.jsonl").write_text(
        '{"prompt": {"text": "a"}, "x": 1.10, "y": 1}\n{"prompt": {"text": "b"}, "y": "z"}\n'
    )
    run_job(Shouting(), tmp_path / "a.jsonl", tmp_path / "out.jsonl")
    assert (
        (tmp_path / "out.jsonl")
        .read_text()
        .startswith('{"prompt": {"text": "a"}, "x": 1.10, "y": 1, "tonedown_loud": "A"')
    )
    run_job(Shouting(), tmp_path / "a.jsonl", tmp_path / "nested.parquet")
    found = pyarrow.parquet.read_table(tmp_path / "nested.parquet").to_pydict()
    assert (found["prompt"], found["x"], found["y"]) == ([{"text": "a"}, {"text": "b"}], [1.1, None], ["1", "z"])


@settings(max_examples=40)
@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1, max_size=5),
    st.sampled_from(["csv", "tsv", "jsonl", "parquet"]),
)
def test_every_cell_comes_out_as_it_went_in(tmp_path_factory, cells, kind):
    folder = tmp_path_factory.mktemp("cells")
    (folder / "a.jsonl").write_text("".join(json.dumps({"id": "0", "text": cell}) + "\n" for cell in cells))
    run_job(Shouting(), folder / "a.jsonl", folder / f"out.{kind}")
    columns = read_table(folder / f"out.{kind}").columns
    assert columns["text"] == cells
    assert kind not in ("csv", "tsv") or not any(
        cell.lstrip().startswith(tuple("=+-@")) for cell in columns["tonedown_loud"]
    )


def test_a_bad_row_gets_its_own_error(tmp_path):
    lines = [
        '{"text": "a"}',
        '{"text": "bad"}',
        "{oops",
        '{"text": null}',
        json.dumps({"text": "x" * 200_001}),
        '{"text": "b"}',
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    assert run_job(Shouting(), tmp_path / "a.jsonl", tmp_path / "out.jsonl") == Summary(6, 4)
    columns = read_table(tmp_path / "out.jsonl").columns
    assert columns["tonedown_loud"] == ["A", "", "", "", "", "B"]
    for error, part in zip(
        columns["tonedown_error"][1:5], ["a bad text", "{oops", "no text", "the limit"], strict=True
    ):
        assert part in error


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"Export\nid,text\n1,a b\n", "title above the header"),
        (b"Export,\nid,text\n1,a b\n", "remove the title"),
        (b"a,b\nsome words,more words\n", "several columns.*'a', 'b'"),
        (b"this is a comment\nand so is this\n", "not a header"),
        (b"text\n" + b"a\n" * 9000 + b"caf\xe9\n", "--encoding"),
        (b"text,tonedown_loud\na,b\n", "already has a column"),
        (b"text\n", "no rows"),
    ],
    ids=range(7),
)
def test_an_ambiguous_file_is_named_and_nothing_is_left(tmp_path, data, message):
    (tmp_path / "a.csv").write_bytes(data)
    with pytest.raises(InputError, match=message):
        run_job(Shouting(), tmp_path / "a.csv", tmp_path / "out.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_a_cut_archive_is_an_error(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-9])
    with pytest.raises(InputError, match="cannot read"):
        run_job(Shouting(), tmp_path / "a.csv.gz", tmp_path / "out.csv")


def test_nothing_is_overwritten_by_accident(tmp_path):
    source, out = tmp_path / "a.csv", tmp_path / "out.csv"
    source.write_text(CLEAN, encoding="utf-8"), out.write_text("mine"), (tmp_path / "link.csv").hardlink_to(source)
    for target, message in {
        source: "is the input",
        tmp_path / "link.csv": "is the input",
        tmp_path / "o.txt": "columns",
    }.items():
        with pytest.raises(InputError, match=message):
            run_job(Shouting(), source, target, overwrite=True)
    with pytest.raises(InputError, match="--overwrite"):
        run_job(Shouting(), source, out)
    with Stages(out), pytest.raises(InputError, match="another process"):
        run_job(Shouting(), source, out, overwrite=True)
    assert out.read_text() == "mine"
    run_job(Shouting(), source, out, overwrite=True)
    assert rows_of(out) == WANTED


def test_changed_input_or_settings_are_refused(tmp_path, monkeypatch):
    source, out = tmp_path / "a.txt", tmp_path / "out.txt"
    source.write_text("a\nb\nstop\n")
    with pytest.raises(KeyboardInterrupt):
        run_job(Shouting(), source, out)
    for verb, text in ((Shouting("!"), "a\nb\nstop\n"), (Shouting(), "c\nb\nstop\n")):
        source.write_text(text)
        with pytest.raises(InputError, match="other data or settings"):
            run_job(verb, source, out)
    source.write_text("a\nb\nstop\n")
    monkeypatch.setattr(sys.modules[__name__], "RESUMED", [True])
    run_job(Shouting(), source, out)
    assert out.read_text() == "A\nB\nSTOP\n"


def test_generations_depend_on_the_seed_and_the_row_alone(graft, tmp_path, monkeypatch):
    monkeypatch.setattr(Generating, "chunk_rows", 2)
    (tmp_path / "a.txt").write_text("a\na\n\nb\n")
    verb = Generating(str(graft), None, {"seed": 5}, precision="float32")
    assert run_job(verb, tmp_path / "a.txt", tmp_path / "out.jsonl") == Summary(4, 1)
    wanted = tonedown.Generator.from_pretrained(graft, precision="float32")(["a", "a", "-", "b"], seed=5)
    assert read_table(tmp_path / "out.jsonl").columns["tonedown_output"] == [
        row[0].text * (at != 2) for at, row in enumerate(wanted)
    ]


def test_a_dataset_by_name(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/test.jsonl").write_text('{"text": "a b"}\n')
    assert list(Source(Path(f"hf:{tmp_path}/set:test")).texts()) == ["a b"]


@pytest.mark.real
def test_one_verb_follows_another_and_errors_show_in_the_status(run, tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1,Fix the damn build.\n2,Thanks.\n3,a,b\n")
    status, _, error = run("score", "-i", tmp_path / "a.csv", "-o", tmp_path / "b.csv")
    assert (status, error.split(" rows")[0]) == (3, "1 of 3")
    assert run("rewrite", "-i", tmp_path / "b.csv", "-o", tmp_path / "c.parquet") == (0, "", "")
    found = pyarrow.parquet.read_table(tmp_path / "c.parquet").to_pydict()
    assert (found["tonedown_toxic"], found["tonedown_output"][0]) == (["true", "false", ""], "Fix the build.")
    assert found["tonedown_pack"][0].startswith("scorer@")
    assert found["tonedown_rewrite_pack"][0].startswith("editor@")


@pytest.mark.real
def test_a_job_survives_ctrl_c_a_kill_and_a_full_disk(tmp_path):
    (tmp_path / "a.txt").write_text(
        "".join(f"comment {number}, you {number % 7 * 'big '}fool\n" for number in range(2400))
    )

    def start(out, **options):
        words = [sys.executable, "-c", COMMAND, "score", "-i", "a.txt", "-o", out]
        return subprocess.Popen(words, cwd=tmp_path, stderr=subprocess.PIPE, **options)

    def parts():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob(".out.csv.unfinished/results-*")}

    done = {}
    for stop in (signal.SIGINT, signal.SIGKILL):
        with start("out.csv", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)) as job:
            while len(parts()) < len(done) + 2 and job.poll() is None:
                time.sleep(0.005)
            job.send_signal(stop)
        assert job.returncode and not (tmp_path / "out.csv").exists()
        assert done.items() < parts().items()
        done = parts()
    with start("out.csv", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5))) as job:
        assert job.stderr.read().startswith(b"error: ")
    assert len(parts()) == 60 and not (tmp_path / "out.csv").exists()
    for out in ("out.csv", "whole.csv"):
        with start(out) as job:
            assert job.wait() == 0
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
