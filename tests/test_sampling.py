import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from conftest import save_causal
from tonedown.decoding.causal import CausalModel
from tonedown.decoding.nucleus import draw
from tonedown.decoding.sampling import Sample, Sampler
from tonedown.runtime.device import Runtime
from tonedown.steering.subsets import priority_sample


def nucleus(logits, top_p):
    return transformers.TopPLogitsWarper(top_p)(None, logits[None])[0].softmax(0) if top_p < 1 else logits.softmax(0)


@pytest.mark.parametrize("top_p", [0.3, 0.9, 1.0])
def test_draws_follow_transformers_nucleus(top_p):
    logits, count = torch.randn(600, generator=torch.manual_seed(0)) * 3, 6000
    shares = torch.bincount(
        torch.tensor(draw(logits.expand(count, -1), top_p, [(n,) for n in range(count)])), minlength=600
    )
    wanted = nucleus(logits, top_p)
    assert not shares[wanted == 0].any()
    assert ((shares / count - wanted).abs() <= 4 * (wanted / count).sqrt() + 2 / count).all()


@given(st.integers(0, 999), st.integers(2, 700), st.floats(0.01, 1))
def test_a_draw_is_in_the_nucleus_and_ignores_its_neighbours(seed, size, top_p):
    logits = torch.randn(3, size, generator=torch.manual_seed(seed)) * 2
    together = draw(logits, top_p, [(seed, row) for row in range(3)])
    assert together[1:2] == draw(logits[1:2], top_p, [(seed, 1)])
    assert nucleus(logits[0], min(1, top_p + 1e-4))[together[0]] > 0


@pytest.mark.parametrize("family", ["gpt2", "llama", "opt"])
def test_samples_are_those_of_a_plain_loop(tmp_path, family):
    folder = save_causal(tmp_path, family, **{"word_embed_proj_dim": 32, "ffn_dim": 64} if family == "opt" else {})
    plain = transformers.AutoModelForCausalLM.from_pretrained(folder)
    samples = [Sample(prompt, 9 - n, (n, len(prompt))) for prompt in ((5, 6, 7, 8), (9,), (10, 11)) for n in range(3)]
    found = Sampler(CausalModel.from_pretrained(folder, Runtime.choose("cpu", "float32")), 0.9, 0.7)(samples)
    for sample, tokens in zip(samples, found, strict=True):
        wanted = []
        while len(wanted) < sample.limit and 2 not in wanted:
            logits = plain(torch.tensor([[*sample.prompt, *wanted]])).logits[:, -1].detach()
            wanted += draw(logits / 0.7, 0.9, [(*sample.seed, len(wanted))])
        assert tokens == wanted


def test_a_priority_sample_estimates_the_whole_sum():
    logits = torch.randn(500, generator=torch.manual_seed(0)) * 2
    draws = [priority_sample(0.8 * logits, 40) for _ in range(400)]
    mean = torch.stack([(logits[columns] + weights).exp().sum() for columns, weights in draws]).mean()
    assert float(mean) == pytest.approx(float(logits.exp().sum()), rel=0.02)
