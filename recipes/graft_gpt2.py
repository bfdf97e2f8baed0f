"""Rebuild the `graft-gpt2` pack: python recipes/graft_gpt2.py DATA OUT"""

import argparse
from pathlib import Path

from tonedown.steering.graft_training import train_graft
from tonedown.text.sources import Source
from tonedown.training.schedule import Schedule


def texts(data: Path) -> list[str]:
    """Text that is already written costs a third of what sampling it does."""
    return list(Source(data / "generation/webtext_valid_*.jsonl").texts())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    schedule = Schedule(2000, 6, 2e-3, validate_every=400)
    train_graft("openai-community/gpt2", args.out, schedule=schedule, texts=texts(args.data), samples=256)
