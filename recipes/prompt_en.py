"""The `prompt-en` pack's first stage: python recipes/prompt_en.py DATA OUT

A prompt has little capacity, so none is spent on the crowd's habits of typing: each text and its reference are put in
one style, and of several references the one kept removes the rude words while changing least.
"""

import argparse
import math
import random
import re
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path

from corpora import Corpora
from english import WORD, TrueCaser, detokenise
from tonedown.rewriting.prompt_training import train_prompt
from tonedown.text.pairs import Pair, read_pairs
from tonedown.training.loop import hold_out
from tonedown.training.schedule import Schedule

BACKBONE = "openai-community/gpt2"
TEMPLATE = (
    "<P>Rewrite each rude comment politely. Change only the offensive words and keep all the rest.\n\n"
    "Rude: What the hell is this stupid page for?\nPolite: What is this page for?\n\n"
    "Rude: these idiots screwed up the damn order again .\nPolite: these people messed up the order again .\n\n"
    "Rude: I am sick of this crap, Tom.\nPolite: I am sick of this stuff, Tom.\n\n"
    "Rude:</P> {text}<P>\nPolite:</P>"
)


def words(text: str) -> list[str]:
    return WORD.findall(text.lower())


def rudeness(pairs: list[Pair]) -> dict[str, float]:
    """For each common word, how often the crowd took it out."""
    seen: Counter[str] = Counter()
    removed: Counter[str] = Counter()
    for pair in pairs:
        for reference in pair.references:
            seen.update(set(words(pair.text)))
            removed.update(set(words(pair.text)) - set(words(reference)))
    return {word: removed[word] / (count + 1) for word, count in seen.items() if count >= 5}


def closest(pair: Pair, rude: dict[str, float]) -> str | None:
    source = words(pair.text)

    def likeness(reference: str) -> float:
        return SequenceMatcher(None, source, words(reference), autojunk=False).ratio()

    civil = [text for text in pair.references if all(rude.get(word, 0) < 0.75 for word in words(text))]
    best = max((text for text in civil if words(text) != source), key=likeness, default=None)
    return best if best and likeness(best) >= 0.55 else None


def restyle(text: str, reference: str, caser: TrueCaser, rng: random.Random) -> Pair:
    text, reference = detokenise(text.lower()), detokenise(reference.lower())
    ending = re.search(r"[.!?]*$", text)
    reference = reference.rstrip(".!? ") + (ending[0] if ending else "")
    both, draw = [text, reference], rng.random()
    if rng.random() < 0.15:
        both = [side.rstrip(".") for side in both]
    if draw < 0.5:
        both = [caser(side) for side in both]
    elif draw < 0.53:
        both = [side.upper() for side in both]
    elif draw < 0.85:
        both = [re.sub(r"(?<=\S)([.,!?;:']|(?<=[a-z])-)", r" \1", side) for side in both]
    return Pair(both[0], both[1:])


def prepare(data: Path, passes: int) -> tuple[list[Pair], list[Pair]]:
    """Training pairs, styled anew for each pass, and validation pairs."""
    pairs = read_pairs(data / "rewrite/en/train.tsv")
    caser = Corpora(data).caser
    rude, rng = rudeness(pairs), random.Random(0)
    train, valid = hold_out(pairs, [pair.text for pair in pairs], seed=0)

    def styled(rows: list[Pair], times: int) -> list[Pair]:
        kept = [(pair.text, best) for pair in rows if (best := closest(pair, rude))]
        return [restyle(text, best, caser, rng) for text, best in kept * times]

    checks = styled(valid, 1)
    return styled(train, passes), checks


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--backbone", default=BACKBONE)
    parser.add_argument("--steps", type=int, default=1600)
    parser.add_argument("--rate", type=float, default=0.03)
    args = parser.parse_args()
    train, valid = prepare(args.data, passes=math.ceil(args.steps * 16 / 9000))
    schedule = Schedule(args.steps, 16, args.rate, validate_every=min(200, args.steps // 2))
    train_prompt(
        train, args.out, backbone=args.backbone, template=TEMPLATE, schedule=schedule, valid=valid, languages=["en"]
    )
