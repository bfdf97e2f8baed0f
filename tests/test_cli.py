import json
import shlex
import subprocess
import sys

import pytest

from tonedown import Edit, Rewrite, Score, Span
from tonedown.cli.rewrite import _diff
from tonedown.cli.score import _highlighted


def test_help_loads_no_heavy_library():
    code = "import sys, tonedown.cli.main; print(*{'torch', 'transformers', 'numpy'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["score", "hi", "--pack", "nowhere"], "no such folder or shipped pack"),
        (["score", "hi", "--pack", "prompt-en"], "kind prompt"),
        (["rewrite", "hi", "--device", "toaster"], "unknown device"),
        (["rewrite", "a" * 200_001], "limit"),
        (["train", "prompt", "missing.csv", "-o", "out"], "missing.csv"),
        (["eval", "score", "--no-audit"], "nothing to measure"),
    ],
    ids=range(6),
)
def test_an_error_is_one_line(run, words, cause):
    status, out, err = run(*words)
    assert (status, out, err.count("\n"), cause in err) == (1, "", 1, True)


@pytest.mark.parametrize(
    ("module", "extra", "words"),
    [
        ("accelerate", "train", ["train", "scorer", "posts.csv", "-o", "out"]),
        ("sklearn", "eval", ["eval", "score"]),
        ("uvicorn", "serve", ["serve"]),
        ("ray", "ray", ["score", "-i", "posts.csv", "-o", "out.csv", "--ray", "auto"]),
    ],
)
def test_a_missing_extra_gives_its_install_line(tmp_path, module, extra, words):
    (tmp_path / "posts.csv").write_text("text,toxic\nhello,0\n")
    code = f"import sys; sys.modules[{module!r}] = None; import tonedown.__main__"
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, cwd=tmp_path)
    line = f"{shlex.quote(sys.executable)} -m pip install 'tonedown[{extra}]'"
    assert (done.returncode, done.stderr) == (1, f"error: {module} is not installed; run: {line}\n")


def test_no_network_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    done = subprocess.run([sys.executable, "-m", "tonedown", "score", "hi"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), "is not cached" in done.stderr) == (1, 1, True)


@pytest.mark.parametrize("data", [b"damn cat\n\ndumb bus\n", b"\xef\xbb\xbfdamn cat\r\n\r\ndumb bus"])
def test_each_line_in_gives_one_line_out(run, prompt, data):
    status, out, err = run("rewrite", "--pack", prompt, "--no-check", "--json", stdin=data)
    assert (status, err) == (0, "")
    assert [json.loads(line)["text"] for line in out.splitlines()] == ["damn cat", "", "dumb bus"]


def test_input_that_is_not_utf8_is_named(run, prompt):
    assert "not UTF-8" in run("rewrite", "--pack", prompt, "--no-check", stdin="привет".encode("cp1251"))[2]


def test_a_terminal_shows_spans_and_edits_but_obeys_no_text():
    text = "a daft \x1b[2Jplan"
    marked = _highlighted(Score(text, 0.9, True, {}, [Span(2, 6, 0.9)], "en", True))
    changed = _diff(Rewrite(text, "rewritten", text.replace("daft", "poor"), None, [Edit(2, 6, "poor")]))
    assert "\x1b[31m\x1b[4mdaft" in marked
    assert "\x1b[32mpoor" in changed
    assert "\x1b[2J" not in marked + changed


@pytest.mark.real
@pytest.mark.parametrize("verb", ["score", "rewrite", "generate"])
def test_a_whole_process_leaves_standard_error_empty(run, verb):
    """Libraries also write there as the interpreter ends."""
    words = verb, "Why is this damn printer offline?"
    run(*words)  # a first download is announced
    done = subprocess.run([sys.executable, "-m", "tonedown", *words], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
