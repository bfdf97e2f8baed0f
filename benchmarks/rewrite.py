"""Checked rewriting against flan-t5-base in float32 through `generate`: python benchmarks/rewrite.py DATA

The peer has no adapter here. It is made to write as many tokens as its longest source has, as a rewrite does.
"""

import argparse
import random
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from timing import compare
from tonedown import Rewriter
from tonedown.runtime.hub import load_pretrained, locate
from tonedown.text.pairs import read_pairs

PEER_BATCH = 32


@torch.inference_mode()
def peer(model: Any, tokenizer: Any, texts: list[str]) -> None:
    """Sorted by length, which is its best case."""
    rows = sorted(tokenizer(texts)["input_ids"], key=len)
    for start in range(0, len(rows), PEER_BATCH):
        batch = tokenizer.pad({"input_ids": rows[start : start + PEER_BATCH]}, return_tensors="pt")
        length = batch["input_ids"].shape[1]
        model.generate(**batch, do_sample=False, min_new_tokens=length, max_new_tokens=length)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    folder = locate("google/flan-t5-base")
    theirs = partial(peer, load_pretrained(AutoModelForSeq2SeqLM, folder), load_pretrained(AutoTokenizer, folder))
    ours = Rewriter.from_pretrained(device="cpu")
    pairs = read_pairs(args.data / "rewrite/en/dev.tsv")
    toxic = [pair.text for pair in pairs]
    mix = toxic[:20] + [pair.references[0] for pair in pairs[20:200]]
    random.Random(0).shuffle(mix)
    jobs = {
        "One toxic sentence a call": [[text] for text in toxic[:16]],
        "All toxic": [toxic[:192]],
        "10% toxic": [mix],
    }
    warm = [pair.text for pair in read_pairs(args.data / "rewrite/en/train.tsv")[:64]]
    for run in (ours, theirs):
        run(warm), run(warm[:1])
    compare(ours, theirs, jobs, args.rounds)


if __name__ == "__main__":
    main()
