import random

import pytest
import torch
from transformers import AutoModelForCausalLM

from conftest import save_causal
from tonedown.decoding.causal import CACHED_FAMILIES, CausalModel
from tonedown.decoding.drafts import draft
from tonedown.decoding.search import Request, beam, greedy
from tonedown.runtime.device import Runtime

LEADING, TRAILING = [-1, -2, 70, -3], [-4, -5]


class Rivals:
    """One tiny model, both as transformers runs it and as we do."""

    def __init__(self, folder):
        self.theirs = AutoModelForCausalLM.from_pretrained(folder).eval()
        self.ours = CausalModel.from_pretrained(folder, Runtime.choose("cpu", "float32"))
        self.vectors = torch.randn(5, 32, generator=torch.Generator().manual_seed(0)) * 0.3

    def generate(self, prompt, end, limit, beams=1):
        table = self.theirs.get_input_embeddings()
        rows = [table(torch.tensor(token)) if token >= 0 else self.vectors[-1 - token] for token in LEADING + prompt]
        found = self.theirs.generate(
            inputs_embeds=torch.stack(rows)[None],
            attention_mask=torch.ones(1, len(rows), dtype=torch.long),
            max_new_tokens=limit,
            do_sample=False,
            num_beams=beams,
            num_return_sequences=beams,
            eos_token_id=end,
            pad_token_id=end,
        ).tolist()
        return [row[: row.index(end)] if end in row else row for row in found]

    def forest(self):
        return self.ours.forest(self.ours.prefix(LEADING, self.vectors))

    def requests(self, count):
        """Each source is the true output with a few faults, so that drafts are both taken and refused."""
        rng = random.Random(0)
        prompts = [rng.choices(range(3, 259), k=rng.randint(1, 12)) + TRAILING for _ in range(count)]
        end = self.generate(prompts[0], 2, 8)[0][-1]  # a token that this model does reach
        requests = []
        for prompt in prompts:
            limit = rng.randint(9, 20)
            source = [token if rng.random() < 0.8 else 9 for token in self.generate(prompt, end, limit)[0]]
            requests.append(Request(prompt, [*source, end], limit))
        return requests, end


@pytest.mark.parametrize("family", [*sorted(CACHED_FAMILIES), "bloom"])
@torch.inference_mode()
def test_greedy_equals_generate_alone_and_in_any_batch(tmp_path, family):
    rivals = Rivals(save_causal(tmp_path, family))
    requests, end = rivals.requests(6)
    expected = [rivals.generate(request.prompt, end, request.limit)[0] for request in requests]
    for rows in ([0], [3], [0, 1, 2, 3, 4, 5], [5, 2, 0]):
        found = greedy(rivals.forest(), [requests[row] for row in rows], end)
        assert [list(decoded.tokens) for decoded in found] == [expected[row] for row in rows]
        assert [decoded.finished for decoded in found] == [len(expected[row]) < requests[row].limit for row in rows]


@pytest.mark.parametrize(("family", "width"), [("gpt2", 10), ("llama", 3), ("bloom", 2)])
@torch.inference_mode()
def test_beams_equal_generate(tmp_path, family, width):
    rivals = Rivals(save_causal(tmp_path, family))
    requests, end = rivals.requests(4)
    expected = [rivals.generate(request.prompt, end, request.limit, width) for request in requests]
    for count in (1, 4):
        found = beam(rivals.forest(), requests[:count], end, width)
        assert [[list(decoded.tokens) for decoded in row] for row in found] == expected[:count]


@torch.inference_mode()
def test_a_right_draft_takes_one_pass(gpt2):
    rivals, passes = Rivals(gpt2), []
    *source, end = rivals.generate([50, *TRAILING], 2, 12)[0]
    source = [*source, end][: [*source, end].index(end) + 1]
    forest = rivals.forest()
    rivals.ours.model.base_model.register_forward_hook(lambda *_: passes.append(1))
    assert greedy(forest, [Request([50, *TRAILING], source, 20)], end)[0].tokens == source[:-1]
    assert len(passes) == 1


def test_drafts_follow_the_longest_match_and_step_over_a_replacement():
    source = [1, 2, 3, 9, 2, 4, 5, 0]
    assert draft(source, [], 0, 3) == (0, [1, 2, 3])
    assert draft(source, [9, 2], 0, 2) == (5, [4, 5])
    assert draft(source, [1, 2, 77], 2, 2) == (3, [9, 2])
