import csv
import io

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonedown import InputError
from tonedown.scoring.labelled import Labelled, read_labelled
from tonedown.text.pairs import Pair, read_outputs, read_pairs
from tonedown.text.tables import read_table

EXPECTED = [Pair("damn, café", ["café", "NA"]), Pair("007", ["null"])]


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.csv", 'toxic,neutral1,neutral2\n"damn, café",café,NA\n007,null,\n', "utf-8"),
        ("a.CSV", "\ufeffToxic ;neutral1;neutral2\r\ndamn, café;café;NA\r\n\r\n007;null\r\n;;\r\n", "utf-8"),
        ("a.tsv", "toxic\tneutral1\tneutral2\rdamn, café\tcafé\tNA\r007\tnull\t", "utf-16"),
        (
            "a.jsonl",
            '{"toxic":"damn, café","neutral1":"café","neutral2":"NA"}\n\n{"toxic":"007","neutral1":"null"}',
            "cp1252",
        ),
    ],
)
def test_tables_as_people_save_them(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_pairs(tmp_path / name, encoding=encoding) == EXPECTED


def test_parquet(tmp_path):
    columns = {"toxic": ["damn, café", "007"], "neutral1": ["café", "null"], "neutral2": ["NA", None]}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
    assert read_pairs(tmp_path / "a.parquet") == EXPECTED


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no rows"),
        (b"a,b\n1,2\n", "no column"),
        (b"toxic,neutral\nx,\n", "line 2: the row has no reference"),
        (b"toxic,neutral\nx,y,z\n", "line 2: 3 cells"),
        (b'toxic,neutral\n"x,y\nz,w\n', "quotation mark"),
        (b"toxic,neutral\ncaf\xe9,y\n", "--encoding"),
        (b"toxic,toxic\nx,y\n", "two columns"),
    ],
)
def test_bad_tables_are_named(tmp_path, data, message):
    (tmp_path / "a.csv").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_pairs(tmp_path / "a.csv")


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1, max_size=5))
def test_any_cell_comes_back_as_written(tmp_path_factory, cells):
    path, buffer = tmp_path_factory.getbasetemp() / "cells.csv", io.StringIO(newline="")
    csv.writer(buffer).writerows([("id", "text"), *enumerate(cells)])
    path.write_bytes(buffer.getvalue().encode())
    assert read_table(path).columns["text"] == cells


def test_labels_and_both_span_formats(tmp_path):
    (tmp_path / "a.csv").write_text('text,toxic,insult,spans\nab cd,TRUE,"0,5","[0,1,4]"\nab,0,,\nab,0.7,,"[[0,2]]"\n')
    assert read_labelled(tmp_path / "a.csv") == [
        Labelled("ab cd", 1, {"insult": 0.5}, [(0, 2), (4, 5)]),
        Labelled("ab", 0),
        Labelled("ab", 0.7, spans=[(0, 2)]),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [("ab,2,", "from 0 to 1"), ("ab,nan,", "from 0 to 1"), ("ab,,", "no label"), ("ab,1,[5]", "outside")],
)
def test_bad_labels_are_named(tmp_path, row, message):
    (tmp_path / "a.csv").write_text(f"text,toxic,spans\n{row}\n")
    with pytest.raises(InputError, match=f"line 2.*{message}"):
        read_labelled(tmp_path / "a.csv")


def test_outputs_must_match_the_rows(tmp_path):
    (tmp_path / "out.txt").write_text("a\n\nc\n\n")
    assert read_outputs(tmp_path / "out.txt", 3) == ["a", "", "c"]
    with pytest.raises(InputError, match="2 rows"):
        read_outputs(tmp_path / "out.txt", 2)
