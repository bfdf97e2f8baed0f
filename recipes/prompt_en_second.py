"""The `prompt-en` pack's second stage: python recipes/prompt_en_second.py DATA FIRST_STAGE OUT

Most target tokens are copies, so the first stage copies when in doubt, and leaves milder insults in. This stage counts
the first token of each edit several times, and sees fewer rows of plain swearing, which is already learned.
"""

import argparse
import random
from difflib import SequenceMatcher
from pathlib import Path

from torch import Tensor

from corpora import SWEARING
from prompt_en import prepare
from tonedown.decoding.causal import CausalModel
from tonedown.packs.pack import Pack
from tonedown.rewriting.layout import PromptLayout
from tonedown.rewriting.prompt_training import Encoded, PromptTask
from tonedown.rewriting.template import Template
from tonedown.training.loop import fit, training_runtime
from tonedown.training.schedule import Schedule

EDIT_WEIGHT = 4.0


class EditsFirst(PromptTask):
    def forward(self, batch: list[Encoded]) -> Tensor:
        weights: list[float] = []
        for example in batch:
            for target in example.targets:
                blocks = SequenceMatcher(None, example.source, target[:-1], autojunk=False).get_opcodes()
                starts = {begin for tag, _, _, begin, _ in blocks if tag in ("replace", "delete")}
                weights += [EDIT_WEIGHT if at in starts else 1.0 for at in range(len(target))]
        losses = self.losses(batch)
        return losses @ losses.new_tensor(weights) / sum(weights)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("first", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    first, rng = Pack.load(args.first, "prompt"), random.Random(0)
    train, valid = prepare(args.data, passes=1)
    train = [pair for pair in train if not SWEARING.search(pair.text) or rng.random() < 0.4]
    model = CausalModel.from_pretrained(first.backbone.id, training_runtime(None, None), training=True)
    task = EditsFirst(PromptLayout(model, Template.parse(first.settings["template"])), ["en"], seed=0)
    task.vectors.data.copy_(first.weights["vectors"])
    # It ends halfway between the stages: on held-out rows the second alone changes too much.
    schedule = Schedule(300, 16, 0.012, validate_every=300, warmup_share=0.05, pull_back=0.5)
    fit(task, list(map(task.encode, train)), list(map(task.encode, valid)), schedule, args.out)
