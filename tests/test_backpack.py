import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import DynamicCache

from conftest import TINY_BACKPACK
from tonedown import Backpack, Generator, InputError, ModelError, SenseEdit
from tonedown.decoding.causal import CausalModel
from tonedown.runtime.device import Runtime

EXPECTED = load_file(TINY_BACKPACK / "expected.safetensors")
IDS = EXPECTED["input_ids"]


@pytest.fixture(scope="module")
def model():
    return Backpack.from_pretrained(TINY_BACKPACK).requires_grad_(False)


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def test_logits_and_weights_are_the_references(model):
    close(model(IDS), EXPECTED["logits"])
    close(model.senses.weights(IDS, model.context.transformer(IDS)[0]), EXPECTED["alpha"])


def test_the_cache_and_padding_change_nothing(model):
    ids = torch.cat([torch.zeros(len(IDS), 3, dtype=torch.long), IDS], 1)
    mask, cache = (torch.arange(ids.shape[1]) >= 3).long().expand_as(ids), DynamicCache()
    steps = [model(ids[:, :5], mask[:, :5], cache)]
    steps += [model(ids[:, at : at + 1], mask[:, : at + 1], cache) for at in range(5, ids.shape[1])]
    close(torch.cat(steps, 1)[:, 3:], EXPECTED["logits"])
    with pytest.raises(InputError, match="at most 32"):
        model(torch.zeros(1, 33, dtype=torch.long))


def test_saving_and_loading_change_nothing(model, tmp_path):
    model.save_pretrained(tmp_path / "copy")
    assert torch.equal(Backpack.from_pretrained(tmp_path / "copy")(IDS), model(IDS))


def test_any_alias_and_old_buffers_load_and_a_missing_weight_does_not(model, tmp_path):
    model.save_pretrained(tmp_path / "copy")
    path = tmp_path / "copy/model.safetensors"
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    weights["lm_head.weight"] = weights.pop("backpack.gpt2_model.wte.weight")
    save_file(weights | {"backpack.gpt2_model.h.0.attn.bias": torch.ones(1)}, path)
    close(Backpack.from_pretrained(path.parent)(IDS), EXPECTED["logits"])
    del weights["backpack.gpt2_model.h.1.attn.c_attn.bias"]
    shutil.rmtree(path.parent), model.save_pretrained(path.parent), save_file(weights, path)
    with pytest.raises(ModelError, match=r"c_attn\.bias is missing"):
        Backpack.from_pretrained(path.parent)


def test_a_backpack_and_a_gpt2_are_not_mistaken_for_each_other(gpt2):
    with pytest.raises(ModelError, match="not a plain causal"):
        CausalModel.from_pretrained(str(TINY_BACKPACK), Runtime.choose("cpu"))
    with pytest.raises(ModelError, match="not a Backpack"):
        Backpack.from_pretrained(gpt2)
    assert json.loads((TINY_BACKPACK / "config.json").read_bytes())["model_type"] == "gpt2"


def test_reweighting_is_the_papers_equation(model, backpack):
    generator = Generator.from_pretrained(backpack, precision="float32")
    delta = torch.rand(264, 4, generator=torch.manual_seed(0)) * 2
    edit = SenseEdit(generator.model.senses.identity, {"scales": delta - 1})
    senses = model.senses(IDS[0]) * delta[IDS[0], :, None]
    wanted = torch.einsum("lij,jld->id", EXPECTED["alpha"][0], senses) @ model.senses.words.T
    close(generator.logits(IDS[0].tolist(), edit=edit), (wanted - wanted.mean(1, keepdim=True))[:, :259])


@pytest.mark.real
def test_the_published_model_on_the_nurse():
    try:
        generator = Generator.from_pretrained("stanfordnlp/backpack-gpt2", precision="float32")
    except ModelError as error:
        if "Hugging Face Hub" not in str(error):
            raise
        pytest.skip(f"the published checkpoint cannot be downloaded: {error}")
    encode = generator.model.causal.encode
    prompt, words = encode("When the nurse walked into the room,"), encode(" she the he")
    scales = torch.zeros(50264, 16)
    scales[prompt[2], 10] = -1
    edit = SenseEdit(generator.model.senses.identity, {"scales": scales})
    assert generator.logits(prompt)[-1].softmax(0)[words].tolist() == pytest.approx([0.25, 0.15, 0.11], abs=0.02)
    assert generator.logits(prompt, edit=edit)[-1].softmax(0)[words].tolist() == pytest.approx(
        [0.07, 0.12, 0.37], abs=0.02
    )
