"""Our decoding against transformers' `generate`, on the same prompt and backbone: python benchmarks/prompt.py DATA"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM

from timing import race
from tonedown import Rewriter
from tonedown.packs.pack import Pack, find_pack
from tonedown.rewriting.prompt_engine import PromptEngine
from tonedown.runtime.hub import load_pretrained, locate
from tonedown.text.pairs import read_pairs

PEER_BATCH = 16


@torch.inference_mode()
def generate(model: Any, engine: PromptEngine, texts: list[str], beams: int) -> None:
    """The peer gets batches of like length, left-padded, and its usual cache."""
    requests = sorted(map(engine.request, texts), key=lambda request: len(request.prompt))
    table = model.get_input_embeddings().weight
    vectors = engine.prefix.vectors.to(table.dtype)
    for start in range(0, len(requests), PEER_BATCH):
        batch = requests[start : start + PEER_BATCH]
        rows = [
            torch.stack(
                [
                    table[token] if token >= 0 else vectors[-1 - token]
                    for token in [*engine.layout.leading, *request.prompt]
                ]
            )
            for request in batch
        ]
        model.generate(
            inputs_embeds=pad_sequence(rows, batch_first=True, padding_side="left"),
            attention_mask=pad_sequence(
                [torch.ones(len(row), dtype=torch.long) for row in rows], batch_first=True, padding_side="left"
            ),
            max_new_tokens=max(request.limit for request in batch),
            do_sample=False,
            num_beams=beams,
            num_return_sequences=beams,
            eos_token_id=engine.layout.end_token,
            pad_token_id=engine.layout.end_token,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pack", default="prompt-en")
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    texts = [pair.text for pair in read_pairs(args.data / "rewrite/en/dev.tsv")]
    backbone = Pack.load(find_pack(args.pack), "prompt").backbone
    precisions = ("float32", "bfloat16")
    ours = {name: Rewriter.from_pretrained(args.pack, device="cpu", precision=name) for name in precisions}
    ours["default"] = Rewriter.from_pretrained(args.pack, device="cpu")
    folder = locate(backbone.id, backbone.revision)
    peers = {name: load_pretrained(AutoModelForCausalLM, folder, dtype=getattr(torch, name)) for name in precisions}
    engine = ours["float32"].engines[0].engine

    def rivals(calls: list[list[str]], decoding: str) -> dict[str, Any]:
        def run_ours(name: str) -> None:
            for call in calls:
                ours[name](call, check=False, decoding=decoding)

        def run_peer(name: str) -> None:
            for call in calls:
                generate(peers[name], engine, call, 1 if decoding == "greedy" else 10)

        return {name: partial(run_ours, name) for name in ours} | {
            f"peer {name}": partial(run_peer, name) for name in peers
        }

    race(rivals([[text] for text in texts[-3:]], "greedy"), 1)
    print("| Job | float32 | bfloat16 | Default against float32 | Ours, sentences/s |")
    for job, calls, decoding in [
        ("One sentence", [[text] for text in texts[:24]], "greedy"),
        ("64 sentences", [texts[24:88]], "greedy"),
        ("Beam-Longest, one sentence", [[text] for text in texts[88:94]], "beam-longest"),
    ]:
        seconds = race(rivals(calls, decoding), args.rounds)
        ratios = [seconds[f"peer {name}"] / seconds[name] for name in precisions] + [
            seconds["peer float32"] / seconds["default"]
        ]
        print(
            f"| {job} |",
            *(f"{ratio:.1f}x |" for ratio in ratios),
            f"{sum(map(len, calls)) / seconds['default']:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
