import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from tonedown.cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = "".join(page.read_text(encoding="utf-8") for page in PAGES)
EXAMPLES = re.findall(r"(?s)```python\n(.*?)```", TEXT)
TRANSCRIPTS = re.findall(r"(?m)^\$ tonedown (.*)\n((?:[^$`].*\n)+)", TEXT)
COMMANDS = re.findall(r"(?m)(?:^|`)tonedown ([a-z][^`<\n]*)", TEXT)


@pytest.mark.real
@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_does_what_it_asserts(code):
    assert "assert" in code
    exec(code, {})


@pytest.mark.real
@pytest.mark.parametrize(("command", "output"), TRANSCRIPTS, ids=range(len(TRANSCRIPTS)))
def test_a_command_prints_what_is_shown(run, command, output):
    """Figures may differ in their last digits with the processor."""
    status, out, err = run(*shlex.split(command))
    assert (status, err) == (0, "")
    for printed, shown in zip(out.split(), output.split(), strict=True):
        assert printed == shown or float(printed) == pytest.approx(float(shown), abs=0.03)


@pytest.mark.parametrize("line", COMMANDS, ids=range(len(COMMANDS)))
def test_commands_and_their_options_exist(line):
    command, words = get_command(app), shlex.split(line)
    while words and hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    known = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
    assert {word for word in words if word.startswith("-")} <= known


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
