"""The scorer against unitary/toxic-bert in float32 through transformers: python benchmarks/score.py DATA"""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from timing import compare
from tonedown import Scorer
from tonedown.runtime.hub import load_pretrained, locate
from tonedown.text.tables import read_lines, read_table

PEER_BATCH = 16


@torch.inference_mode()
def peer(model: Any, tokenizer: Any, texts: list[str]) -> None:
    """Sorted by length, which is its best case, and cut at 512 tokens, which we never do."""
    texts = sorted(texts, key=len)
    for start in range(0, len(texts), PEER_BATCH):
        batch = tokenizer(
            texts[start : start + PEER_BATCH], padding=True, truncation=True, max_length=512, return_tensors="pt"
        )
        model(**batch).logits.sigmoid().tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--precision")
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    folder = locate("unitary/toxic-bert")
    theirs = partial(
        peer, load_pretrained(AutoModelForSequenceClassification, folder), load_pretrained(AutoTokenizer, folder)
    )
    ours = Scorer.from_pretrained(device="cpu", precision=args.precision)
    comments = read_table(args.data / "toxicity/en/civil_binary.csv").columns["text"][-1000:]
    short = [text for text in comments if len(text) < 120]
    documents = read_lines(args.data / "generation/webtext_test_documents.jsonl")
    jobs = {
        "One short text a call": [[text] for text in short[:100]],
        "Short texts": [short[100:]],
        "Comments of all lengths": [comments[:160]],
        "Long posts, 2,000 characters": [[json.loads(line)["text"][:2000] for line in documents[:24]]],
        "Russian comments": [read_table(args.data / "toxicity/ru/forums_dev.csv").columns["text"][:64]],
    }
    for run in (ours, theirs):
        for text in comments[-20:]:
            run([text])
    compare(ours, theirs, jobs, args.rounds)


if __name__ == "__main__":
    main()
