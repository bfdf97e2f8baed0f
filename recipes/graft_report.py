"""Perplexity of a graft's Backpack part alone, beside its backbone's: python recipes/graft_report.py DATA [PACK]"""

import sys
from pathlib import Path

import torch
import torch.nn.functional as F

from tonedown.decoding.causal import CausalModel
from tonedown.packs.pack import Pack, find_pack
from tonedown.runtime.device import Runtime
from tonedown.steering.graft import Graft
from tonedown.text.sources import Source

SETS = {"documents": (150, 512), "openings": (300, 512)}  # the first so many texts, and the tokens read of each


@torch.inference_mode()
def main(data: str, name: str = "graft-gpt2") -> None:
    pack = Pack.load(find_pack(name), "graft")
    causal = CausalModel.from_pretrained(pack.backbone.id, Runtime.choose("cpu"))
    graft, head = Graft.from_pack(pack, causal.words), causal.model.get_output_embeddings()
    for kind, (count, longest) in SETS.items():
        losses, tokens = torch.zeros(2), 0
        for text in list(Source(Path(data, f"generation/webtext_test_{kind}.jsonl")).texts())[:count]:
            ids = causal.pad([causal.encode(text)[:longest]])
            states = causal.states(ids)
            for at, each in enumerate((states, graft.output(ids, states).to(states.dtype))):
                losses[at] += F.cross_entropy(head(each[0, :-1]).float(), ids[0, 1:], reduction="sum")
            tokens += ids.shape[1] - 1
        base, alone = (losses / tokens).exp().tolist()
        print(f"{kind}, {tokens:,} tokens: backbone {base:.1f}, senses alone {alone:.1f}, {alone / base:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
