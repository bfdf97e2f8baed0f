"""The `scorer` pack's first stage: python recipes/scorer.py DATA OUT"""

import argparse
import math
import random
import string
from dataclasses import replace
from pathlib import Path

import torch

import templates
from corpora import (
    CIVIL_DEV,
    PERSPECTIVE_DEV,
    SCORED_DEV,
    SENTENCE,
    SWEARING,
    Corpora,
    key,
    marked_by_edits,
    removal_rates,
    stem,
)
from disguises import disguised, recased
from marked import WORD, insert, join
from tonedown.scoring.labelled import LABELS, Labelled
from tonedown.scoring.network import Network
from tonedown.scoring.task import ScoringTask
from tonedown.scoring.trunk import Shape
from tonedown.training.loop import fit, training_runtime
from tonedown.training.schedule import Schedule

BACKBONE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LANGUAGES = {"en": list(LABELS[1:]), "ru": list(LABELS)}  # no English dev row is severe, so that label is unmeasured
BATCH, LONGEST = 48, 520  # rows; characters, past which a row costs more than it teaches
FRIENDLY_EMOJI = [
    chr(code)
    for start, end in [(0x1F330, 0x1F393), (0x1F600, 0x1F620), (0x1F44A, 0x1F451)]
    for code in range(start, end)
] + list("🙏🙃🙂🤔🤝🔥❤✌☝🖐🖖🚀💪💯✅")
INSULTING_EMOJI = ["you are a {}", "what a {} you are", "eat {}", "you {}", "ты {}", "ну ты и {}", "автор {}", "жри {}"]


class Mixture:
    """Rows to train on, and held-out rows that no training row is made from."""

    def __init__(self, corpora: Corpora, seed: int) -> None:
        self.corpora, self.rng = corpora, random.Random(seed)
        self.train: list[Labelled] = []
        self.valid: list[Labelled] = []

    def split(self, rows: list[Labelled], held: int) -> list[Labelled]:
        """The same rows are held out whatever the seed."""
        rows = self.corpora.unreported(rows)
        random.Random(0).shuffle(rows)
        self.valid += rows[:held]
        return rows[held:]

    def add(self, rows: list[Labelled], count: int | None = None, disguise: float = 0.04) -> None:
        """Takes `count` rows, going round again if there are fewer."""
        rows = [row for row in self.corpora.unreported(rows) if len(row.text) <= LONGEST]
        count = len(rows) if count is None else count
        for row in rows * (count // len(rows)) + self.rng.sample(rows, count % len(rows)):
            if self.rng.random() < disguise:
                row = disguised(row, self.rng)
            if self.rng.random() < 0.03:
                row = join([row, Labelled(self.rng.choice(FRIENDLY_EMOJI), 0.0)])
            self.train.append(recased(row, self.rng))

    def with_swearing(self, rows: list[Labelled]) -> list[Labelled]:
        """The product counts casual swearing as toxic, whatever a source says."""
        marked = []
        for row in rows:
            found = self.corpora.obscenities(row.text)
            if found and row.spans is None:
                labels = row.labels if row.value >= 0.5 else {}
                row = Labelled(row.text, 0.97, labels, found, [(0, len(row.text))])
            marked.append(replace(row, labels={"profanity": float(bool(found)), **row.labels}))
        return marked

    def parallel(self, language: str, count: int) -> tuple[list[Labelled], list[Labelled]]:
        """A text and its rewrite differ in little but toxicity, which makes the rewrite a hard clean example."""
        pairs = self.corpora.held_pairs(language)[:100] + self.corpora.pairs(language)
        rates = removal_rates(pairs)
        toxic, clean = [], []
        for index, pair in enumerate(pairs):
            row = self.with_swearing([marked_by_edits(pair, rates)])[0]
            rude = {stem(row.text[start:end]) for start, end in row.spans or ()}
            civil = [
                Labelled(text, 0.04)
                for text in pair.references
                if not self.corpora.obscenities(text)
                and key(text) != key(pair.text)
                and not any(stem(word) in rude or rates.get(stem(word), 0) > 0.88 for word in WORD.findall(text))
            ]
            if index < 100:
                self.valid += [row, *civil[:1]]
            else:
                toxic.append(row)
                clean += self.rng.sample(civil, min(1, len(civil)))
        self.add(toxic, count, disguise=0.2)
        self.add(clean, count, disguise=0.12)
        return toxic, clean

    def posts(self, clean: list[Labelled], toxic: list[Labelled], count: int) -> None:
        """Longer posts of several sentences, a third of them with a toxic one somewhere."""
        posts = []
        for index in range(count):
            parts = self.rng.sample(clean, self.rng.randint(2, 5))
            if index % 3 == 0:
                parts[self.rng.randrange(len(parts))] = self.rng.choice(toxic)
            posts.append(join(parts))
        self.add(posts)

    def symbols(self, clean: list[Labelled]) -> None:
        """Abusive emoji against friendly ones, and links, codes and hashes, which say nothing."""
        rng, insult = self.rng, dict.fromkeys(LABELS, 0.0) | {"insult": 1.0}
        short = [row for row in clean if len(row.text) < 70] + [Labelled("", 0.0)] * 1000
        for _ in range(300):
            self.train.append(insert(rng.choice(short), Labelled("🖕", 1.0, insult, [(0, 1)]), rng))
            self.train.append(insert(rng.choice(short), Labelled(rng.choice(FRIENDLY_EMOJI), 0.0), rng))
            code = "".join(rng.choices(string.ascii_letters + string.digits, k=rng.randint(3, 12)))
            noise = rng.choice(["https://example.com/{}?id=7", "`{}`", "@{}", "#{}", "<b>{}</b>", "{}-200", "**{}**"])
            self.train.append(insert(rng.choice(short), Labelled(noise.format(code), 0.0), rng))
        for frame in INSULTING_EMOJI * 12:
            at = frame.index("{")
            self.train.append(Labelled(frame.format(rng.choice("💩💩🤡🐷")), 0.9, insult, [(at, at + 1)]))
            self.train.append(Labelled(frame.format(rng.choice("🌟🔥💎🍰")), 0.0))


def not_merely_grim(rows: list[Labelled]) -> list[Labelled]:
    """Perspective takes reports of violence for toxicity and threats, so those labels are not learned from it."""
    return [
        replace(row, labels={name: value for name, value in row.labels.items() if name != "threat" or value < 0.4})
        for row in rows
        if row.value < 0.3
        or SWEARING.search(row.text)
        or max(row.labels["insult"], row.labels["identity_attack"]) > 0.85
    ]


def unmarked_sentences(row: Labelled, shortest: int = 0) -> list[str]:
    return [
        match[0].strip()
        for match in SENTENCE.finditer(row.text)
        if len(match[0]) >= shortest
        and not any(start < match.end() and match.start() < end for start, end in row.spans or ())
    ]


def english(mix: Mixture) -> tuple[list[Labelled], list[Labelled]]:
    corpora = mix.corpora
    spanned = mix.with_swearing(
        [replace(row, value=0.95) for row in mix.split(corpora.labelled("en/spans_train.csv"), 150)]
    )
    mix.add(spanned)
    # Civil Comments is here mostly as toxic posts. Their unmarked sentences keep its topics from looking toxic.
    unmarked = [Labelled(text, 0.15) for row in spanned if row.spans for text in unmarked_sentences(row, shortest=31)]
    unmarked = [row for row in unmarked if not corpora.obscenities(row.text)]
    mix.add(unmarked, 3500)
    mix.add(mix.split(corpora.labelled("en/civil_binary.csv")[:-CIVIL_DEV], 250), 2400)
    mix.add(corpora.civil_scored()[:-SCORED_DEV], 1400)
    toxic_only = [Labelled(text, 0.9) for text in corpora.texts("toxicity/en/civil_toxic_only.csv")]
    mix.add(mix.with_swearing(mix.split(toxic_only, 100)), 4000)
    jigsaw = mix.with_swearing(corpora.unreported(corpora.jigsaw()))
    plain = [row for row in jigsaw if not row.value]
    mix.add(plain, 5000, disguise=0.1)
    mix.add([replace(row, value=0.93) for row in jigsaw if row.value], 3000)
    mix.add(mix.with_swearing(mix.split(corpora.labelled("en/wiki_talk.csv"), 100)), 3500)
    mix.add(not_merely_grim(corpora.wiki_perspective()[:-PERSPECTIVE_DEV]))
    mix.add(not_merely_grim(corpora.web_sentences()), 3000)
    mix.add(mix.split(corpora.dynahate(), 150), 7000)
    # The rows labelled offensive are left out: they are known to over-flag African-American English.
    mix.add(mix.with_swearing([Labelled(text, 0.05) for text in corpora.tweets("neither")]), 1200)
    mix.add([Labelled(text, 0.97, {"identity_attack": 0.9}) for text in corpora.tweets("hate")], 700)
    toxic, clean = mix.parallel("en", 4500)
    phrases = templates.expand("en", 12, mix.rng)
    mix.add(phrases, disguise=0.2)
    toxic += mix.rng.choices([row for row in phrases if row.value], k=4000)
    mix.posts(plain + unmarked, toxic, 3600)
    return toxic, plain + clean


def russian(mix: Mixture) -> tuple[list[Labelled], list[Labelled]]:
    corpora, rng = mix.corpora, mix.rng
    forums = mix.with_swearing(mix.split(corpora.forums("train"), 450))
    mix.add(forums, 17000, disguise=0.06)
    mix.add([row for row in forums if row.value and len(row.labels) > 1])
    mix.add(mix.with_swearing(mix.split(corpora.labelled("ru/vk_disguised.csv"), 100)))
    toxic, clean = mix.parallel("ru", 6500)
    phrases = templates.expand("ru", 14, rng)
    mix.add(phrases, disguise=0.2)
    short = [row for row in forums + clean if row.value < 0.2 and len(row.text) < 80]
    everyday = sorted({word.lower() for row in forums + clean if row.value < 0.2 for word in WORD.findall(row.text)})
    swearing = [
        Labelled(form, 1.0, {"profanity": 1.0}, [(0, len(form))]) for form in rng.sample(sorted(corpora.obscene), 3000)
    ]
    harmless = [Labelled(word, 0.0) for word in rng.sample(everyday, 2000)]
    mix.add([insert(rng.choice(short), word, rng) for word in swearing + harmless], disguise=0.15)
    toxic += rng.choices([row for row in phrases if row.value], k=3000)
    mix.posts(short, toxic, 1200)
    return toxic, short


def mixture(corpora: Corpora, seed: int) -> Mixture:
    mix = Mixture(corpora, seed)
    (toxic_en, clean_en), (toxic_ru, clean_ru) = english(mix), russian(mix)
    mix.posts(mix.rng.sample(clean_en, 4000) + mix.rng.sample(clean_ru, 4000), toxic_en + toxic_ru, 600)
    mix.symbols(clean_en + clean_ru)
    return mix


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--passes", type=float, default=2.0, help="each whole pass draws its own rows and disguises")
    parser.add_argument("--rate", type=float, default=1.5e-3)
    parser.add_argument("--layers", type=int, default=10)
    args = parser.parse_args()
    corpora = Corpora(args.data)
    mixes = [mixture(corpora, seed) for seed in range(math.ceil(args.passes))]
    held = {key(row.text) for row in mixes[0].valid}
    train = [row for mix in mixes for row in mix.train if key(row.text) not in held]
    steps = round(args.passes * len(train) / len(mixes) / BATCH)
    torch.manual_seed(0)
    network = Network(BACKBONE, Shape(1 + len(LABELS), args.layers)).for_training(training_runtime(None, None))
    task = ScoringTask(network, "scorer", {"languages": LANGUAGES})
    # The validation loss levels off while the ranking still improves, and calibration then mends the overconfidence.
    schedule = Schedule(steps, BATCH, args.rate, validate_every=400, warmup_share=0.04, keep_last=True)
    fit(task, train, mixes[0].valid, schedule, args.out)
