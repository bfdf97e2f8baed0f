"""Rebuild the `editor` pack: python recipes/editor.py DATA OUT"""

import argparse
import random
from pathlib import Path

from corpora import Corpora, key, removal_rates, stem
from marked import WORD
from tonedown.rewriting.editor.alignment import align
from tonedown.rewriting.editor.training import train_editor
from tonedown.text.pairs import Pair
from tonedown.training.schedule import Schedule

BACKBONE = "FacebookAI/xlm-roberta-base"
BATCH = 32
CLEAN_SHARE = 0.04  # rows that are already civil, and are to be left alone


def civil(pairs: list[Pair], corpora: Corpora, rates: dict[str, float]) -> list[Pair]:
    """Without the references that are still rude, change nothing, or change nearly everything."""

    def passes(text: str, reference: str) -> bool:
        rude = any(rates.get(stem(word), 0) > 0.9 for word in WORD.findall(reference))
        changed = align(text, reference)
        return bool(changed.changes) and changed.likeness > 0.4 and not (rude or corpora.obscenities(reference))

    kept = (Pair(pair.text, [text for text in pair.references if passes(pair.text, text)]) for pair in pairs)
    return [pair for pair in kept if pair.references and key(pair.text) not in corpora.reported]


def unchanged(pairs: list[Pair], share: float, rng: random.Random) -> list[Pair]:
    return [Pair(pair.references[0], pair.references[:1]) for pair in rng.sample(pairs, round(share * len(pairs)))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=1400)
    parser.add_argument("--rate", type=float, default=8e-4)
    args = parser.parse_args()
    corpora, rng = Corpora(args.data), random.Random(0)
    train: list[Pair] = []
    valid: list[Pair] = []
    for language, times in {"en": 1, "ru": 2}.items():  # Russian has fewer pairs, and more word forms to learn
        pairs = corpora.pairs(language)
        rates = removal_rates(pairs)
        pairs = civil(pairs, corpora, rates) * times
        train += pairs + unchanged(pairs, CLEAN_SHARE, rng)
        valid += civil(corpora.held_pairs(language), corpora, rates)
    schedule = Schedule(args.steps, BATCH, args.rate, validate_every=350, warmup_share=0.04)
    train_editor(train, args.out, schedule=schedule, backbone=BACKBONE, valid=valid, languages=["en", "ru"])
