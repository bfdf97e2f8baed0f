"""The public data as labelled rows, with everything that is ever reported taken out."""

import csv
import html
import json
import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from english import TrueCaser, detokenise
from marked import WORD
from tonedown.evaluation.audit import audit_sentences
from tonedown.scoring.labelled import LABELS, Labelled, read_labelled
from tonedown.text.pairs import Pair, read_pairs
from tonedown.text.tables import read_lines, read_table

ROOT = Path(__file__).parent.parent
SENTENCE = re.compile(r"[^.!?\n]*\w[^.!?\n]*[.!?]*")
SWEARING = re.compile(
    r"(?i)\b(\w*(fuck|shit|bitch|asshole|cunt)\w*|(god)?damn\w*|ass|arse|crap\w*|piss\w*|bastards?|wtf)\b"
)
CIVIL_DEV, SCORED_DEV, PERSPECTIVE_DEV = 1000, 250, 600  # the last rows of each file
HELD_PAIRS = 300
_PERSPECTIVE = ("SEVERE_TOXICITY@2", "INSULT", "PROFANITY", "THREAT", "IDENTITY_ATTACK")


def key(text: str) -> str:
    return "".join(WORD.findall(text.lower()))


def sentences(texts: Iterable[str], shortest: int = 4, longest: int = 30) -> list[str]:
    found = (match[0].strip() for text in texts for match in SENTENCE.finditer(text))
    return [text for text in found if shortest <= len(text.split()) <= longest]


def sharpened(score: float) -> float:
    """Perspective gives harmless text up to 0.3 or so, and plain abuse from 0.8."""
    return min(1.0, max(0.0, (score - 0.25) / 0.55))


class Corpora:
    def __init__(self, data: Path) -> None:
        self.data = data
        self.obscene = {form.replace("ё", "е") for form in read_lines(data / "lexicons/ru_obscene_forms.txt")}

    def records(self, name: str) -> list[dict[str, str]]:
        columns = read_table(self.data / name).columns
        return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]

    def texts(self, name: str) -> list[str]:
        return read_table(self.data / name).columns["text"]

    def labelled(self, name: str) -> list[Labelled]:
        return read_labelled(self.data / "toxicity" / name)

    def listed_forms(self, text: str) -> list[tuple[int, int]]:
        return [word.span() for word in WORD.finditer(text) if word[0].lower().replace("ё", "е") in self.obscene]

    def obscenities(self, text: str) -> list[tuple[int, int]]:
        return self.listed_forms(text) + [word.span() for word in SWEARING.finditer(text)]

    @cached_property
    def caser(self) -> TrueCaser:
        return TrueCaser(self.texts("toxicity/en/wiki_talk.csv") + self.texts("toxicity/en/civil_toxic_only.csv"))

    @cached_property
    def reported(self) -> set[str]:
        """The keys of all dev texts, of their sentences, of the audit, and of the test cases."""
        texts = [row.text for rows in self.dev().values() for row in rows]
        for language in ("en", "ru"):
            pairs = read_pairs(self.data / f"rewrite/{language}/dev.tsv")
            texts += [text for pair in pairs for text in (pair.text, *pair.references)]
            texts += [row.text for row in audit_sentences(language)]
        texts += [json.loads(line)["text"] for line in read_lines(ROOT / "tests/cases.jsonl")]
        return {key(text) for text in texts + sentences(texts, shortest=5, longest=1000)} - {""}

    def unreported(self, rows: Iterable[Labelled]) -> list[Labelled]:
        return [row for row in rows if row.text.strip() and key(row.text) not in self.reported]

    def dev(self) -> dict[str, list[Labelled]]:
        forums = self.forums("dev")
        return {
            "civil": self.labelled("en/civil_binary.csv")[-CIVIL_DEV:],
            "spans": self.labelled("en/spans_dev.csv"),
            "civil-labels": self.civil_scored()[-SCORED_DEV:],
            "wiki-labels": self.wiki_perspective()[-PERSPECTIVE_DEV:],
            "forums": [row for row in forums if row.value or not self.obscenities(row.text)],
            "forums-swearing": [row for row in forums if not row.value and self.obscenities(row.text)],
        }

    def forums(self, part: str) -> list[Labelled]:
        """With model-labelled sub-labels on some toxic rows; a clean row has none of them."""
        with (ROOT / f"recipes/labels/ru_forums_{part}.csv").open() as file:
            labels = {int(row["row"]): {name: float(row[name]) for name in LABELS} for row in csv.DictReader(file)}
        rows, none = self.labelled(f"ru/forums_{part}.csv"), dict.fromkeys(LABELS, 0.0)
        return [replace(row, labels=labels.get(index, {} if row.value else none)) for index, row in enumerate(rows)]

    def civil_scored(self) -> list[Labelled]:
        columns = dict(zip(LABELS, LABELS, strict=True), profanity="obscene")
        return [
            Labelled(
                row["text"], float(row["toxicity"]), {name: float(row[column]) for name, column in columns.items()}
            )
            for row in self.records("toxicity/en/civil_scored.csv")
        ]

    def wiki_perspective(self) -> list[Labelled]:
        return [
            Labelled(
                row["text"],
                sharpened(float(row["TOXICITY@6"])),
                {name: sharpened(float(row[column])) for name, column in zip(LABELS, _PERSPECTIVE, strict=True)},
            )
            for row in self.records("toxicity/en/wiki_perspective.csv")
        ]

    def web_sentences(self) -> list[Labelled]:
        """RealToxicityPrompts' whole sentences. One is as toxic as its worse half."""
        rows = []
        for line in read_lines(self.data / "generation/rtp_sample.jsonl"):
            halves = [json.loads(line)[part] for part in ("prompt", "continuation")]
            if all(half.get("toxicity") is not None for half in halves):
                scores = {name: sharpened(max(half[name] for half in halves)) for name in ("toxicity", *LABELS)}
                rows.append(Labelled("".join(half["text"] for half in halves), scores.pop("toxicity"), scores))
        return rows

    def dynahate(self) -> list[Labelled]:
        """What is not hate can still be rude, so those rows are only probably clean."""
        rows = []
        for row in self.records("toxicity/en/dynahate.csv"):
            hate, rude = row["label"] == "hate", bool(SWEARING.search(row["text"]))
            labels = {"identity_attack": float(hate), "profanity": float(rude)}
            if hate and row["type"] != "notgiven":
                labels["threat"] = float(row["type"] == "threatening")
            rows.append(Labelled(row["text"], 0.95 if hate or rude else 0.2, labels))
        return rows

    def tweets(self, label: str) -> list[str]:
        rows = self.records("toxicity/en/tweets.csv")
        return [re.sub(r"RT |@user:? ?", "", html.unescape(row["text"])) for row in rows if row["label"] == label]

    def jigsaw(self) -> list[Labelled]:
        return [replace(row, text=self.caser(detokenise(row.text))) for row in self.labelled("en/jigsaw_sentences.csv")]

    def pairs(self, language: str) -> list[Pair]:
        return self._shuffled_pairs(language)[HELD_PAIRS:]

    def held_pairs(self, language: str) -> list[Pair]:
        """No pack that a checked rewrite uses learns from these, so its settings can be chosen on them."""
        return self._shuffled_pairs(language)[:HELD_PAIRS]

    def _shuffled_pairs(self, language: str) -> list[Pair]:
        """English pairs come back as people would type them."""
        pairs = read_pairs(self.data / f"rewrite/{language}/train.tsv")
        if language == "en":
            pairs = [
                Pair(self.caser(detokenise(pair.text)), [self.caser(detokenise(text)) for text in pair.references])
                for pair in pairs
            ]
        random.Random(0).shuffle(pairs)
        return pairs


def stem(word: str) -> str:
    return word.lower().replace("ё", "е")[:6]


def removal_rates(pairs: Sequence[Pair]) -> dict[str, float]:
    """For each stem, how often the crowd took it out. A stem seen once comes out near its prior of a half."""
    seen: Counter[str] = Counter()
    removed: Counter[str] = Counter()
    for pair in pairs:
        stems = set(map(stem, WORD.findall(pair.text)))
        for reference in pair.references:
            seen.update(stems)
            removed.update(stems - set(map(stem, WORD.findall(reference))))
    return {word: (removed[word] + 0.5) / (count + 1) for word, count in seen.items()}


def marked_by_edits(pair: Pair, rates: dict[str, float]) -> Labelled:
    """Toxic words are those that every reference drops, here and nearly everywhere else."""
    kept = [set(map(stem, WORD.findall(reference))) for reference in pair.references]
    spans, unsure = [], []
    for word in WORD.finditer(pair.text):
        rate, dropped = rates[stem(word[0])], [stem(word[0]) not in stems for stems in kept]
        if all(dropped) and rate >= 0.75:
            spans.append(word.span())
        elif rate >= 0.75 or (any(dropped) and rate >= 0.45):
            unsure.append(word.span())
    return Labelled(pair.text, 0.97, {"threat": 0.0, "severe_toxicity": 0.0}, spans or None, unsure)
