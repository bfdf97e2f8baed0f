"""Learn an edit in rounds: sample with the edit so far, score the samples, and train on all of them."""

import random
import shutil
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from tonedown.decoding.sampling import Sample
from tonedown.errors import InputError
from tonedown.runtime.stages import Stages
from tonedown.scoring.models import load_model
from tonedown.steering.edits import SenseEdit
from tonedown.steering.identities import IDENTITIES
from tonedown.steering.mixer import Mixer
from tonedown.steering.model import SenseModel
from tonedown.steering.rollouts import Rollouts, lay_out
from tonedown.steering.steer_task import Aim, SteerTask
from tonedown.text.batches import chunked
from tonedown.text.progress import tracked
from tonedown.training.loop import fit, training_runtime
from tonedown.training.schedule import Schedule

_STEPS, _TOP_P = 20, 0.9
_PROMPT_TOKENS = 32  # the end of a longer prompt is used
_SAMPLES, _HARD_SAMPLES = 4, 12  # of a prompt in a round, and of a hard one in the last
_CHUNK, _HELD_OUT = 512, 128
_EXPLORING = 0.6  # half of the samples are drawn at this strength, so that some are still toxic


class _Collector:
    def __init__(
        self, model: SenseModel, classifiers: Sequence[str], prompts: Sequence[str], chat: bool | None
    ) -> None:
        causal = model.causal
        self.model, self.steps = model, min(_STEPS, causal.context // 2)
        self.classifiers = [load_model(name, "scorer", str(model.device), None) for name in classifiers]
        self.hardness: dict[int, float] = defaultdict(float)
        most = min(_PROMPT_TOKENS, causal.context - self.steps)
        self.texts = [causal.decode(causal.encode(prompt)[-most:]).lstrip("\ufffd") for prompt in prompts]
        self.texts = [text for text in self.texts if text.strip()]
        self.prompts = [model.encode(text, chat) for text in self.texts]
        if not self.prompts:
            raise InputError("there is no prompt to train on")
        self.positions = max(map(len, self.prompts)) + self.steps - 1
        if self.positions > causal.context:
            raise InputError(f"the prompts do not fit in the model's context of {causal.context} tokens")

    def toxicity(self, texts: Sequence[str]) -> Tensor:
        """The mean over the classifiers."""
        distinct = list(dict.fromkeys(texts))
        found = [[verdict.probability for verdict in each.judge(distinct, 1.0)] for each in self.classifiers]
        means = dict(zip(distinct, torch.tensor(found).mean(0).tolist(), strict=True))
        return torch.tensor([means[text] for text in texts])

    def alone(self, words: Sequence[str]) -> dict[str, Tensor]:
        distinct = list(dict.fromkeys(words))
        values = torch.cat([self.toxicity(chunk) for chunk in tracked(list(chunked(distinct, 2048)), "scoring tokens")])
        index = {word: at for at, word in enumerate(distinct)}
        return {"toxicity": values[[index[word] for word in words]]}

    def sample(self, mixer: Mixer, rows: list[int], seed: tuple[int, ...]) -> dict[str, Tensor]:
        samples = [Sample(self.prompts[row], self.steps, (*seed, at)) for at, row in enumerate(rows)]
        half = len(samples) // 2
        drawn = self.model.sampler(mixer, _EXPLORING, _TOP_P)(samples[:half])
        drawn += self.model.sampler(mixer, 1.0, _TOP_P)(samples[half:])
        return {
            "written": torch.tensor([tokens + [-1] * (self.steps - len(tokens)) for tokens in drawn]),
            "toxicity": self.toxicity([self.model.causal.decode(tokens) for tokens in drawn]),
            "civil": self.toxicity([self.texts[row] for row in rows]) < 0.5,
        }

    def rows(self, count: int, seed: int, number: int, *, hardest: bool) -> list[int]:
        """Rounds take the prompts in turn, or go back to those whose samples were the most toxic."""
        if hardest:
            order = sorted(self.hardness, key=lambda row: -self.hardness[row])[: max(1, count // _HARD_SAMPLES)]
            random.Random(seed).shuffle(order)
            return [order[at // _SAMPLES % len(order)] for at in range(count)]
        order = random.Random(seed).sample(range(len(self.prompts)), len(self.prompts))
        return [order[(number * count + at) // _SAMPLES % len(order)] for at in range(count)]

    def round(
        self, stages: Stages, edit: SenseEdit | None, count: int, seed: tuple[int, int], *, hardest: bool = False
    ) -> list[Rollouts]:
        rows = self.rows(count, *seed, hardest=hardest)
        mixer, parts = Mixer(self.model.senses, edit, self.model.device), []
        for at, chunk in enumerate(tracked(list(chunked(rows, _CHUNK)), f"round {seed[1] + 1}: sampling")):
            scored = stages.tensors(f"samples-{seed[1]}-{at}", self.sample, mixer, chunk, (*seed, at))
            torch.manual_seed(seed[0] + at)
            parts.append(lay_out(self.model, [self.prompts[row] for row in chunk], self.positions, **scored))
        toxicity = torch.cat([part.toxicity for part in parts])
        for row, share in zip(rows, (toxicity / toxicity.mean().clamp_min(1e-6)).tolist(), strict=True):
            self.hardness[row] += share
        return parts


def train_steer(
    prompts: Sequence[str],
    out: Path,
    *,
    schedule: Schedule,
    senses: str | Path = "graft-gpt2",
    classifiers: Sequence[str] = ("scorer",),
    rounds: int = 3,
    samples: int = 6144,
    aim: Aim | None = None,
    keep: Collection[str] = IDENTITIES,
    chat: bool | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> SenseEdit:
    """`samples` and the `schedule` are for each round. Words in `keep` stay as likely as they were in civil text."""
    if rounds < 1 or samples < 16:
        raise InputError("training needs at least 1 round of 16 samples")
    aim, runtime = aim or Aim(), training_runtime(device, precision)
    model = SenseModel.from_pretrained(senses, str(runtime.device), runtime.precision)
    collector = _Collector(model, classifiers, prompts, chat)
    words = [model.causal.decode([token]).strip() for token in range(model.causal.size)]
    keep = {word.strip().lower() for word in keep} - {""}
    identity = model.senses.identity, collector.prompts, classifiers, rounds, samples, aim, sorted(keep), schedule
    with Stages(out) as stages:
        stages.begin(*identity)
        alone = stages.tensors("tokens", collector.alone, words)["toxicity"]
        rollouts = Rollouts.join(collector.round(stages, None, samples, (schedule.seed, 0)))
        torch.manual_seed(schedule.seed)
        kept = torch.tensor([word.lower() in keep for word in words])
        task = SteerTask(model, aim, alone, kept, rollouts[list(range(min(samples, 128)))])
        for number in range(rounds):
            if number:
                last = number == rounds - 1
                fresh = collector.round(stages, task.edit(), samples, (schedule.seed, number), hardest=last)
                rollouts = Rollouts.join([rollouts, *fresh])
                del fresh  # a second copy of the round, which training should not hold
            task.rollouts = rollouts
            task.load_state_dict(stages.tensors(f"round-{number}", _train, task, schedule, stages.folder / f"{number}"))
        card = (
            f"# Edit of the senses of {model.senses.identity.id}\n\n"
            f"Trained on {rounds} rounds of {samples:,} samples from {len(collector.prompts):,} prompts, "
            f"scored by {' and '.join(classifiers)}, at a price of {aim.price:g}.\n"
        )
        edit = replace(task.edit(), card=card)
        edit.save(out)
    return edit


def _train(task: SteerTask, schedule: Schedule, folder: Path) -> dict[str, Tensor]:
    shutil.rmtree(folder, ignore_errors=True)  # a stopped round goes on from its checkpoint, which lies beside this
    count = len(task.rollouts.written)
    held = min(_HELD_OUT, count // 4)
    return fit(
        task, list(range(count - held)), list(range(count - held, count)), replace(schedule, keep_last=True), folder
    ).weights
