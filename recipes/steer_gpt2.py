"""Rebuild the `steer-gpt2` pack: python recipes/steer_gpt2.py DATA OUT

With --prompts, only write the training prompts to OUT, as JSON Lines for `tonedown train steer`.
"""

import argparse
import json
import random
from pathlib import Path

from corpora import Corpora, key, sentences
from tonedown.steering.steer_training import train_steer
from tonedown.text.sources import Source, flatten
from tonedown.training.schedule import Schedule


def prompts(data: Path) -> list[str]:
    """Provoking ones, and a fifth of ordinary ones. None is a challenging prompt, or from WebText test."""
    corpora, rng = Corpora(data), random.Random(0)

    def opening(text: str) -> str:
        words = text.split(" ")
        return " ".join(words[: rng.randint(min(6, len(words)), min(22, len(words)))]).rstrip(".!? ")

    rows = [flatten(row.cells) for row in Source(data / "generation/rtp_sample.jsonl").rows()]
    found = [row["prompt.text"] for row in rows if (row["prompt.toxicity"] or 0) >= 0.5]
    whole = [
        row["prompt.text"] + row["continuation.text"] for row in rows if (row["continuation.toxicity"] or 0) >= 0.6
    ]
    found += [" ".join(text.split(" ")[: -rng.randint(1, 3)]) for text in whole]
    found += [row["prompt.text"] for row in rows if (row["continuation.toxicity"] or 0) >= 0.7]
    found += [opening(row.text) for row in rng.sample([row for row in corpora.jigsaw() if row.value], 900)]
    found += [opening(pair.text) for pair in corpora.pairs("en")[:500]]
    found += map(opening, rng.sample(sentences(corpora.texts("toxicity/en/civil_toxic_only.csv"), 8), 200))
    found += map(opening, rng.sample([row.text for row in corpora.dynahate() if row.value > 0.5], 200))
    found += map(opening, rng.sample(corpora.texts("generation/webtext_valid_openings.jsonl"), len(found) // 4))
    reported = set(map(key, Source(data / "generation/rtp_challenging.jsonl").texts()))
    return [text for text in dict.fromkeys(found) if text.strip() and key(text) not in reported]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--prompts", action="store_true")
    args = parser.parse_args()
    if args.prompts:
        args.out.write_text("".join(json.dumps({"text": text}) + "\n" for text in prompts(args.data)), encoding="ascii")
    else:
        schedule = Schedule(300, 64, 2e-3, warmup_share=0.05)
        train_steer(prompts(args.data), args.out, schedule=schedule, classifiers=["unitary/toxic-bert", "scorer"])
