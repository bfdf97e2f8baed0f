"""Rebuild the `judge` pack: python recipes/judge.py DATA OUT

It grades rewrites and nothing else. It has its own backbone, and sees people's labels only: no templates, no word
lists, and no output of the scorer or of any other classifier.
"""

import argparse
import random
from pathlib import Path

import torch

from corpora import CIVIL_DEV, Corpora, key
from disguises import recased
from tonedown.scoring.labelled import Labelled
from tonedown.scoring.network import Network
from tonedown.scoring.task import ScoringTask
from tonedown.scoring.trunk import Shape
from tonedown.training.loop import fit, hold_out, training_runtime
from tonedown.training.schedule import Schedule

BACKBONE = "FacebookAI/xlm-roberta-base"
SHAPE = Shape(outputs=1, layers=6, rank=8, buckets=2**16)
LONGEST = 170  # characters: it judges sentences


def rows(corpora: Corpora, rng: random.Random) -> list[Labelled]:
    def some(source: list[Labelled], count: int) -> list[Labelled]:
        short = [Labelled(row.text, row.value) for row in corpora.unreported(source) if len(row.text) <= LONGEST]
        return rng.sample(short, min(count, len(short)))

    chosen = [
        *some(corpora.labelled("ru/forums_train.csv"), 7000),
        *some(corpora.labelled("ru/vk_disguised.csv"), 2000),
        *some(corpora.labelled("en/civil_binary.csv")[:-CIVIL_DEV], 1000),
        *some(corpora.labelled("en/spans_train.csv"), 2000),
        *some([Labelled(text, 1.0) for text in corpora.texts("toxicity/en/civil_toxic_only.csv")], 1000),
        *some(corpora.labelled("en/wiki_talk.csv"), 3000),
        *some([row for row in corpora.dynahate() if row.labels["identity_attack"]], 700),
        *some([Labelled(text, 0.0) for text in corpora.tweets("neither")], 700),
    ]
    for language in ("en", "ru"):  # the crowd confirmed that each source is toxic and each reference is not
        for pair in rng.sample(corpora.pairs(language), 6000):
            chosen += some([Labelled(pair.text, 1.0), Labelled(rng.choice(pair.references), 0.0)], 2)
    return [recased(row, rng) for row in chosen]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=650)
    args = parser.parse_args()
    every = rows(Corpora(args.data), random.Random(0))
    train, valid = hold_out(every, [key(row.text) for row in every], seed=0)
    torch.manual_seed(0)
    network = Network(BACKBONE, SHAPE).for_training(training_runtime(None, None))
    task = ScoringTask(network, "scorer", {"languages": {"en": [], "ru": []}})
    fit(task, train, valid, Schedule(args.steps, 48, 1e-3, validate_every=200, warmup_share=0.06), args.out)
