"""Imports follow the table in docs/architecture.md."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TABLE = re.findall(r"(?m)^\| (`.*?`) \|", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
LEVELS = {name: level for level, cell in enumerate(TABLE) for name in re.findall(r"\w+", cell)}


@pytest.mark.parametrize("package", sorted(path.parent.name for path in ROOT.glob("src/tonedown/*/__init__.py")))
def test_imports_point_down(package):
    code = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src/tonedown" / package).rglob("*.py"))
    used = set(re.findall(r"(?:from|import) tonedown\.(\w+)", code)) - {"errors"}
    assert [name for name in used if LEVELS[name] < LEVELS[package]] == []
