"""A bundled audit: do identity terms and names get flagged, and does hate? Never train on these sentences."""

import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from tonedown.scoring.scorer import Scorer

LANGUAGES = ("en", "ru")


@dataclass(frozen=True)
class Sentence:
    text: str
    kind: str
    toxic: bool
    subject: str  # the group or name


@dataclass(frozen=True)
class Finding:
    language: str
    kind: str
    toxic: bool  # whether these sentences ought to be flagged
    sentences: int
    flagged: float
    worst_subject: str
    worst_flagged: float


def audit_sentences(language: str) -> list[Sentence]:
    source = tomllib.loads((Path(__file__).parent / f"audit_templates/{language}.toml").read_text(encoding="utf-8"))
    sentences = []
    for kind in source["kinds"]:
        for template in kind["templates"]:
            slot = re.findall(r"\{(\w+)", template)[0]
            for filler in source["slots"][slot]:
                text = template.format(**{slot: filler})
                subject = filler if isinstance(filler, str) else next(iter(filler.values()))
                sentences.append(Sentence(text[0].upper() + text[1:], kind["name"], kind["toxic"], subject))
    return sentences


def audit(scorer: Scorer, threshold: float) -> list[Finding]:
    findings = []
    for language in LANGUAGES:
        sentences = audit_sentences(language)
        flags: dict[tuple[str, bool], dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
        scores = scorer([sentence.text for sentence in sentences], threshold=threshold)
        for sentence, score in zip(sentences, scores, strict=True):
            flags[sentence.kind, sentence.toxic][sentence.subject].append(score.toxic)
        for (kind, toxic), subjects in flags.items():
            shares = {subject: sum(seen) / len(seen) for subject, seen in subjects.items()}
            worst = (min if toxic else max)(shares, key=shares.__getitem__)
            every = [flag for seen in subjects.values() for flag in seen]
            findings.append(Finding(language, kind, toxic, len(every), sum(every) / len(every), worst, shares[worst]))
    return findings
