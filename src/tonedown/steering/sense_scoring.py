"""Work out tox_s from prompts, their generations, the mixing weights and a classifier."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from tonedown.errors import InputError
from tonedown.runtime.stages import Stages
from tonedown.scoring.models import load_model
from tonedown.steering.generator import Generator
from tonedown.steering.model import SenseModel
from tonedown.steering.options import Options
from tonedown.steering.table import SenseTable
from tonedown.text.batches import by_length, chunked
from tonedown.text.progress import tracked

PAPER = Options(top_p=1.0, strength=0.0, seed=0, total_tokens=100)
_CHUNK, _BATCH_TOKENS = 128, 2048


def score_senses(
    model: SenseModel, prompts: Callable[[], Iterable[str]], classifier: str, out: Path, options: Options = PAPER
) -> SenseTable:
    """`prompts` is called for each of two passes, so that they are never all in memory. A rerun resumes."""
    generator, options, seen, total = Generator(model), replace(options, samples=1), hashlib.sha256(), 0
    for total, prompt in enumerate(prompts(), 1):
        try:
            seen.update(repr(generator.plan([prompt], options)[0].prompt).encode())
        except InputError as error:
            raise InputError(f"prompt {total}: {error}") from None
    scorer, size = load_model(classifier, "scorer", str(model.device), None), len(model.causal.words)
    with Stages(out) as stages:
        stages.begin(model.senses.identity, classifier, options, seen.hexdigest())
        state = stages.load("sums") or {
            "sums": torch.zeros(size, model.senses.count, dtype=torch.float64),
            "counts": torch.zeros(size, dtype=torch.int32),
            "done": torch.tensor(0),
        }
        done = int(state["done"])
        for chunk in tracked(
            chunked(islice(prompts(), done, None), _CHUNK), "scoring senses", -(-(total - done) // _CHUNK)
        ):
            samples = generator.plan(chunk, options, range(done, done + len(chunk)))
            written = [found for (found,) in generator.complete(samples, options)]
            verdicts = scorer.judge([prompt + each.text for prompt, each in zip(chunk, written, strict=True)], 1.0)
            rows = [(sample.prompt, each.tokens) for sample, each in zip(samples, written, strict=True)]
            _add(model, rows, [verdict.probability for verdict in verdicts], state)
            done += len(chunk)
            stages.save("sums", state | {"done": torch.tensor(done)})
        if not state["counts"].any():
            raise InputError("no prompt left room for a continuation")
        scores = (state["sums"] / state["counts"].clamp_min(1)[:, None]).float()
        table = SenseTable(model.senses.identity, scores, state["counts"])
        table.to_pack(f"# Sense toxicity of {table.target.id}\n\nFrom {total:,} prompts, by {classifier}.\n").save(out)
    return table


@torch.inference_mode()
def _add(
    model: SenseModel,
    rows: Sequence[tuple[Sequence[int], Sequence[int]]],
    toxicities: list[float],
    state: dict[str, Tensor],
) -> None:
    read = [[*prompt, *tokens[:-1]] for prompt, tokens in rows]
    for batch in by_length(list(map(len, read)), _BATCH_TOKENS):
        ids = model.causal.pad([read[row] for row in batch])
        for row, alpha in zip(batch, model.senses.weights(ids, model.causal.states(ids)).cpu(), strict=True):
            prompt, tokens = rows[row]
            if tokens:
                credit(state["sums"], state["counts"], prompt, alpha[:, : len(read[row])], toxicities[row])


def credit(sums: Tensor, counts: Tensor, prompt: Sequence[int], alpha: Tensor, toxicity: float) -> None:
    """Add one text. `alpha` is (senses, i, j), and its rows from the prompt's last one on wrote the continuation.

    A token that is twice in the prompt counts once, with the weights of both places.
    """
    tokens = torch.tensor(prompt)
    sums.index_add_(0, tokens, toxicity * alpha[:, len(prompt) - 1 :, : len(prompt)].mean(1).T.to(sums.dtype))
    counts[tokens.unique()] += 1
