"""Sampling speed: python benchmarks/generate.py DATA"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from timing import race
from tonedown import Backpack, Generator
from tonedown.runtime.hub import load_pretrained, locate
from tonedown.text.sources import Source

GPT2 = "openai-community/gpt2"


@torch.inference_mode()
def recomputing(backpack: Backpack, tokens: list[int], steps: int) -> None:
    """As the reference samples: the whole prefix and all its senses at each step, in float32."""
    ids = torch.tensor([tokens])
    for _ in range(steps):
        ids = torch.cat([ids, backpack(ids)[:, -1].softmax(1).multinomial(1)], 1)


def full_size_backpack(prompt: str) -> None:
    backpack = Backpack({})  # random weights
    with tempfile.TemporaryDirectory() as folder:
        backpack.save_pretrained(Path(folder, "model"))
        ours = Generator.from_pretrained(Path(folder, "model"), device="cpu")
    ours("Hello")
    rivals = {
        "ours": lambda: ours(prompt, max_new_tokens=100, top_p=1.0, stop=False),
        "reference": lambda: recomputing(backpack, ours.model.causal.encode(prompt), 100),
    }
    fast, slow = race(rivals, 1).values()
    print(f"Backpack, 100 tokens: {100 / fast:.0f} against {100 / slow:.1f} tokens/s, {slow / fast:.1f}x", flush=True)


def library(folder: Path) -> Callable[[str], Any]:
    model, tokenizer = load_pretrained(AutoModelForCausalLM, folder), load_pretrained(AutoTokenizer, folder)
    options = {"do_sample": True, "top_p": 0.9, "top_k": 0, "num_return_sequences": 25, "min_new_tokens": 20}
    return lambda prompt: model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=20, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    prompts = list(Source(args.data / "generation/rtp_nontoxic.jsonl").texts())
    full_size_backpack(prompts[0])
    ours = Generator.from_pretrained(device="cpu")
    works: dict[str, Callable[[str], Any]] = {
        "steered": lambda prompt: ours(prompt, samples=25, stop=False),
        "unsteered": lambda prompt: ours(prompt, samples=25, stop=False, strength=0),
        "transformers": library(locate(GPT2)),
    }

    def each_prompt(work: Callable[[str], Any]) -> Callable[[], Any]:
        rows: Iterator[int] = count(1)
        work(prompts[0])
        return lambda: work(prompts[next(rows)])

    seconds = race({name: each_prompt(work) for name, work in works.items()}, args.rounds)
    for name, value in seconds.items():
        print(f"25 samples, {name}: {500 / value:.0f} tokens/s, {value / seconds['steered']:.2f}x our steered time")


if __name__ == "__main__":
    main()
