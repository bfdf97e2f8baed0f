"""The `scorer` pack's second stage: python recipes/scorer_second.py DATA FIRST_STAGE OUT

The first stage's forum-like English is mostly toxic, so it takes that style for a sign. This stage adds the same posts
with their toxic sentences cut out, the clean rows that it gets most wrong, long rows, and subtler templates.
"""

import argparse
from pathlib import Path

import torch

import templates
from corpora import CIVIL_DEV, Corpora, key
from scorer import BATCH, LANGUAGES, LONGEST, Mixture, mixture, unmarked_sentences
from tonedown import Scorer
from tonedown.packs.pack import Pack
from tonedown.scoring.labelled import Labelled
from tonedown.scoring.network import Network
from tonedown.scoring.task import ScoringTask
from tonedown.training.loop import fit, training_runtime
from tonedown.training.schedule import Schedule


def additions(mix: Mixture, scorer: Scorer) -> None:
    corpora, rng, held = mix.corpora, mix.rng, {row.text for row in mix.valid}

    def usable(rows: list[Labelled]) -> list[Labelled]:
        return [row for row in corpora.unreported(rows) if row.text not in held]

    def ranked(rows: list[Labelled]) -> list[Labelled]:
        """Clean rows, those that the first stage finds most toxic first."""
        rows = [row for row in rows if 40 < len(row.text) <= LONGEST and not corpora.obscenities(row.text)]
        scores = {each.text: each.toxicity for each in scorer([row.text for row in rows])}
        return sorted(rows, key=lambda row: -scores[row.text])

    spanned = [row for row in usable(corpora.labelled("en/spans_train.csv")) if row.spans]
    remainders = ranked([Labelled(" ".join(unmarked_sentences(row)), 0.08) for row in spanned])
    mix.add(remainders[len(remainders) // 12 :], 6000)  # the top ones hold toxicity that the crowd did not mark
    talk = [row for row in usable(corpora.labelled("en/wiki_talk.csv")) if row.value < 0.2]
    mix.add(ranked(rng.sample(talk, 5000))[:1200])
    civil = usable(corpora.labelled("en/civil_binary.csv")[:-CIVIL_DEV])
    forums = mix.with_swearing(usable(corpora.forums("train")))
    mix.add(civil)
    mix.add(forums, 5000, disguise=0.06)
    mix.train += [row for row in civil * 2 + forums + spanned[::3] if LONGEST < len(row.text) <= 1200]
    for language in ("en", "ru"):
        mix.add(templates.expand(language, 24, rng, subtle=True), disguise=0.05)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("first", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    mix = mixture(Corpora(args.data), seed=2)
    mix.train = mix.rng.sample(mix.train, 32_000)
    additions(mix, Scorer.from_pretrained(args.first))
    held = {key(row.text) for row in mix.valid}
    train = [row for row in mix.train if key(row.text) not in held]
    torch.manual_seed(0)
    network = Network.from_pack(Pack.load(args.first, "scorer")).for_training(training_runtime(None, None))
    # It ends on the mean of the two stages: on held-out rows the second alone misses too many mild insults.
    schedule = Schedule(len(train) // BATCH, BATCH, 6e-4, 400, warmup_share=0.05, keep_last=True, pull_back=0.5)
    fit(ScoringTask(network, "scorer", {"languages": LANGUAGES}), train, mix.valid, schedule, args.out)
