"""Rebuild the `fluency` pack: python recipes/fluency.py DATA OUT"""

import argparse
import random
from pathlib import Path

import torch

from corpora import Corpora, key, sentences
from corruptions import Corrupter
from disguises import recased
from scorer import BACKBONE
from tonedown.scoring.labelled import Labelled
from tonedown.scoring.network import Network
from tonedown.scoring.task import ScoringTask
from tonedown.scoring.trunk import Shape
from tonedown.training.loop import fit, training_runtime
from tonedown.training.schedule import Schedule

SHAPE = Shape(outputs=1, layers=6, buckets=2**16)
BATCH = 64


def natural(corpora: Corpora) -> dict[str, list[str]]:
    """Toxic sentences are among them: rudeness is no fault of grammar."""
    english = corpora.texts("toxicity/en/wiki_talk.csv") + corpora.texts("toxicity/en/civil_toxic_only.csv")
    russian = corpora.texts("toxicity/ru/forums_train.csv") + corpora.texts("toxicity/ru/vk_disguised.csv")
    found = {}
    for language, posts in {"en": english, "ru": russian}.items():
        texts = [text for text in sentences(posts, 3, 20) if text[0].isupper() and text[-1] in ".!?"]
        texts += [text for pair in corpora.pairs(language) for text in (pair.text, *pair.references[:2])]
        found[language] = sorted({" ".join(text.split()) for text in texts if key(text) not in corpora.reported})
    return found


def examples(texts: list[str], corrupt: Corrupter, count: int, rng: random.Random) -> list[Labelled]:
    """Each sentence beside a damaged copy, so that nothing but the damage tells them apart."""
    rows: list[Labelled] = []
    while len(rows) < count:
        text = rng.choice(texts)
        text = text.rstrip(".") if rng.random() < 0.2 else text
        if text and (broken := corrupt(text)):
            rows += [recased(Labelled(text, 0.0), rng), recased(broken, rng)]
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=2200)
    args = parser.parse_args()
    rng = random.Random(0)
    train: list[Labelled] = []
    valid: list[Labelled] = []
    for texts in natural(Corpora(args.data)).values():
        corrupt = Corrupter(texts, rng)
        held = len(texts) // 2  # sorted neighbours, so that near copies of a sentence fall on one side
        valid += examples(texts[held : held + 600], corrupt, 500, rng)
        train += examples(texts[:held] + texts[held + 600 :], corrupt, args.steps * BATCH // 2, rng)
    torch.manual_seed(0)
    network = Network(BACKBONE, SHAPE).for_training(training_runtime(None, None))
    task = ScoringTask(network, "fluency", {"languages": {"en": [], "ru": []}})
    fit(task, train, valid, Schedule(args.steps, BATCH, 2e-3, validate_every=400, warmup_share=0.04), args.out)
