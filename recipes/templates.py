"""Expand the model-written templates in `phrases/` into labelled sentences."""

import random
import re
import tomllib
from pathlib import Path
from typing import Any

from tonedown.scoring.labelled import LABELS, Labelled

_CHOICE, _SLOT, _SPAN = re.compile(r"<([^<>]*\|[^<>]*)>"), re.compile(r"\{(\w+)[^}]*\}"), re.compile(r"\[\[(.*?)\]\]")


def load(language: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / "phrases" / f"{language}.toml").read_text(encoding="utf-8"))


def expand(language: str, times: int, rng: random.Random, *, subtle: bool = False) -> list[Labelled]:
    """About `times` sentences from each template: fewer if it has no slot, more if it is one long list."""
    phrases, rows = load(language), []
    if subtle:
        more = load(f"{language}_subtle")
        slots = phrases["slots"] | more["slots"]
        slots["coined"] = [stem + ending for stem in slots["coined_stems"] for ending in slots["coined_endings"]]
        phrases = {"slots": slots, "kinds": more["kinds"]}
    for kind in phrases["kinds"]:
        labels = {name: float(name in kind["labels"]) for name in LABELS}
        if "identity_attack" in kind["labels"] and "insult" not in kind["labels"]:
            del labels["insult"]
        for template in kind["templates"]:
            longest = max((len(phrases["slots"][name]) for name in _SLOT.findall(template)), default=0)
            count = times // 2 if not longest else times * 2 if longest >= 70 else times
            count = (4 * times if "{coined}" in template else 3 * times // 2) if subtle else count
            count = 3 * longest if _SLOT.fullmatch(template) else count
            for _ in range(count):
                text, spans = _fill(template, phrases["slots"], rng)
                rows.append(Labelled(text, float(kind["toxic"]), labels, spans))
    return rows


def _fill(template: str, slots: dict[str, list[Any]], rng: random.Random) -> tuple[str, list[tuple[int, int]]]:
    text = _CHOICE.sub(lambda match: rng.choice(match[1].split("|")), template)
    text = text.format(**{name: rng.choice(slots[name]) for name in _SLOT.findall(text)})
    text = re.sub(r"\b([Aa]) (?=(\[\[)?[aeio])", r"\1n ", text)
    text = re.sub(r"(^|[.!?] )(\[\[)?(\w)", lambda match: match[0][:-1] + match[3].upper(), text)
    if rng.random() < 0.3:
        text = text.removesuffix(".")
    spans = [
        (match.start() - 4 * index, match.end() - 4 * index - 4) for index, match in enumerate(_SPAN.finditer(text))
    ]
    return _SPAN.sub(r"\1", text), spans
