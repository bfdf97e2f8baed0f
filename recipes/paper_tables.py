"""The prompt-tuning paper's tables, at a short and equal budget: python recipes/paper_tables.py DATA OUT

Each prompt starts from random vocabulary rows and learns from first references, as in the paper. Finished prompts in
OUT are reused. For the paper's own set-up:

    --language ru --backbones ai-forever/rugpt3large_based_on_gpt2 --end-token '<pad>' --steps 100000 --batch-size 2
"""

import argparse
from pathlib import Path

from tonedown import Rewriter
from tonedown.decoding.causal import CausalModel
from tonedown.evaluation.rewrites import Judges
from tonedown.rewriting.prompt_training import train_prompt
from tonedown.runtime.device import Runtime
from tonedown.text.pairs import Pair, read_pairs
from tonedown.training.schedule import Schedule

LENGTHS, USUAL_LENGTH, SUFFIX = (40, 80, 120, 255), 120, 20


def trained(args: argparse.Namespace, backbone: str, length: int) -> Path:
    out = args.out / f"{backbone.rpartition('/')[2]}-{length}"
    if not out.exists() or out.with_name(out.name + ".checkpoint").exists():
        pairs = read_pairs(args.data / f"rewrite/{args.language}/train.tsv")
        first = [Pair(pair.text, pair.references[:1]) for pair in pairs]
        train_prompt(
            first[64:],
            out,
            valid=first[:64],
            backbone=backbone,
            template=f"<P*{length - SUFFIX}>{{text}}<P*{SUFFIX}>",
            schedule=Schedule(
                args.steps, args.batch_size, args.rate, validate_every=max(120, args.steps // 50), seed=1
            ),
            end_token=args.end_token,
        )
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--language", default="en")
    parser.add_argument(
        "--backbones", nargs="+", default=["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
    )
    parser.add_argument("--end-token")
    parser.add_argument("--steps", type=int, default=120)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--rate", type=float, default=0.1)
    args = parser.parse_args()
    first, *others = args.backbones
    runs = [(first, length, "greedy") for length in LENGTHS] + [(other, USUAL_LENGTH, "greedy") for other in others]
    runs += [(first, USUAL_LENGTH, decoding) for decoding in ("beam", "beam-longest")]
    folders = [trained(args, backbone, length) for backbone, length, _ in runs]
    dev = read_pairs(args.data / f"rewrite/{args.language}/dev.tsv")
    judges = Judges(dev)
    for index, ((backbone, length, decoding), folder) in enumerate(zip(runs, folders, strict=True)):
        model = CausalModel.from_pretrained(backbone, Runtime.choose("cpu", "float32"), training=True)
        rewrites = Rewriter.from_pretrained(folder)([pair.text for pair in dev], check=False, decoding=decoding)
        measures = judges.grade_rewrites(folder.name, rewrites, checked=False).measures
        if index == 0:
            print("| Backbone | Length | Share trained | Decoding |", " | ".join(measures), "|")
        cells = " | ".join(f"{estimate.value:.3f}" for estimate in measures.values())
        share = length * model.width / model.parameter_count
        print(f"| {backbone} | {length} | {share:.3%} | {decoding} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
