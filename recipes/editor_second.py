"""The `editor` pack's second stage: python recipes/editor_second.py DATA FIRST_STAGE OUT

Read as edits, the crowd's references often break the grammar, so the first stage deletes too much and fills vaguely.
This stage learns model-labelled edits that follow one guide, also of sentences from ordinary forum posts.
"""

import argparse
import csv
import hashlib
import random
from pathlib import Path

from corpora import ROOT, Corpora, key, removal_rates, sentences
from editor import BATCH, civil, unchanged
from tonedown.rewriting.editor.alignment import Change
from tonedown.rewriting.editor.splice import splice
from tonedown.rewriting.editor.training import train_editor
from tonedown.text.pairs import Pair
from tonedown.text.spelling import UNIT
from tonedown.training.schedule import Schedule

POSTS = {"en": ["en/spans_train.csv"], "ru": ["ru/forums_train.csv", "ru/vk_disguised.csv"]}
CLEAN_SHARE, LOWER_SHARE = 0.03, 0.3


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def read_labels(language: str) -> dict[str, list[Change] | None]:
    """By the digest of a text: its first unit, last unit and fill for each change. None if no small edit would do."""
    labels: dict[str, list[Change] | None] = {}
    with (ROOT / f"recipes/labels/{language}_edits.csv").open(encoding="utf-8") as file:
        for text, *cells in csv.reader(file):
            triples = zip(cells[::3], cells[1::3], cells[2::3], strict=False)
            labels[text] = (
                None if cells == ["-"] else [Change(int(first), int(last), new) for first, last, new in triples]
            )
    return labels


def labelled(texts: list[str], labels: dict[str, list[Change] | None]) -> list[Pair]:
    return [
        Pair(text, [splice(text, [unit.span() for unit in UNIT.finditer(text)], changes)])
        for text in dict.fromkeys(texts)
        if (changes := labels.get(digest(text))) is not None
    ]


def rows(corpora: Corpora, language: str) -> tuple[list[Pair], list[Pair]]:
    """For training and validation. Rows that only lose a swear word were not labelled, and keep the crowd's edit."""
    pairs, labels = corpora.pairs(language), read_labels(language)
    held = [pair.text for pair in corpora.held_pairs(language)]
    posts = [row.text for name in POSTS[language] for row in corpora.labelled(name)]
    texts = [pair.text for pair in pairs] + [" ".join(text.split()) for text in sentences(posts)]
    unused = corpora.reported | set(map(key, held))
    train = labelled(texts, labels)
    train += civil([pair for pair in pairs if digest(pair.text) not in labels], corpora, removal_rates(pairs))
    return [pair for pair in train if key(pair.text) not in unused], labelled(held, labels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("first", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=2100)
    args = parser.parse_args()
    corpora, rng = Corpora(args.data), random.Random(0)
    train: list[Pair] = []
    valid: list[Pair] = []
    for language, times in {"en": 1, "ru": 2}.items():
        pairs, held = rows(corpora, language)
        train += pairs * times + unchanged(pairs, CLEAN_SHARE, rng)
        valid += held
    train = [Pair(pair.text.lower(), pair.references) if rng.random() < LOWER_SHARE else pair for pair in train]
    # Pulled back a little: on held-out rows the second stage alone overlooks more of what the scorer flags.
    schedule = Schedule(args.steps, BATCH, 7e-4, 300, warmup_share=0.04, keep_last=True, pull_back=0.25)
    train_editor(train, args.out, schedule=schedule, base=args.first, valid=valid, languages=["en", "ru"])
