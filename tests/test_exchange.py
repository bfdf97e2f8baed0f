import json
import pathlib

import peft
import pytest
import torch
from transformers import AutoModelForCausalLM

from tonedown import InputError, ModelError
from tonedown.packs.pack import Pack
from tonedown.rewriting.exchange import load_prompt, save_prompt
from tonedown.rewriting.prompt_engine import PromptEngine


def write_ruprompts(folder, weights, backbone):
    manifest = {
        "format": {"template": "<P*2>{toxic_comment}<P>", "compiled_template": "<|P|><|P|>{toxic_comment}<|P|>"}
    }
    if backbone:
        manifest["config"] = {
            "embedding_dim": 32,
            "prompt_length": 3,
            "pretrained_model_name": backbone,
            "is_safe": False,
        }
    (folder / "prompt.json").write_text(json.dumps(manifest))
    torch.save(weights, folder / "prompt_provider.bin")


def test_a_peft_prompt_decodes_as_in_peft_and_goes_back(tmp_path, gpt2):
    config = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=5)
    peft.get_peft_model(AutoModelForCausalLM.from_pretrained(gpt2), config).save_pretrained(tmp_path / "theirs")
    pack = load_prompt(tmp_path / "theirs")
    save_prompt(pack, tmp_path / "ours", "peft")
    engine = PromptEngine.load(pack, "cpu", "float32")
    request = engine.request("a damn cat")
    decoded = engine.search([request], 1)[0][0]
    for name in ("theirs", "ours"):
        model = peft.PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(gpt2), tmp_path / name).eval()
        ids = torch.tensor([request.prompt])
        output = model.generate(input_ids=ids, attention_mask=torch.ones_like(ids), max_new_tokens=request.limit)
        assert output[0, ids.shape[1] :].tolist() == [*decoded.tokens, *[2] * decoded.finished]


def test_peft_cannot_hold_a_suffix(tmp_path, prompt):
    with pytest.raises(InputError, match="PEFT can only"):
        save_prompt(load_prompt(prompt), tmp_path / "out", "peft")
    assert not list(tmp_path.iterdir())


def test_other_peft_adapters_are_refused(tmp_path):
    peft.LoraConfig(task_type="CAUSAL_LM").save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="is LORA"):
        load_prompt(tmp_path)


def test_ruprompts_there_and_back(tmp_path, prompt, run):
    assert run("convert", prompt, tmp_path / "ru", "--to", "ruprompts") == (0, "", "")
    assert run("convert", tmp_path / "ru", tmp_path / "back") == (0, "", "")
    manifest = json.loads((tmp_path / "ru/prompt.json").read_text())
    assert manifest["format"]["compiled_template"] == "<|P|>" * 6 + "{text}" + "<|P|>" * 3
    before, after = Pack.load(prompt, "prompt"), Pack.load(tmp_path / "back", "prompt")
    assert after.settings["template"] == before.settings["template"]
    assert torch.equal(after.weights["vectors"], before.weights["vectors"])


def test_ruprompts_field_end_token_and_missing_backbone(tmp_path, gpt2):
    write_ruprompts(tmp_path, torch.ones(3, 32), "ai-forever/rugpt3large_based_on_gpt2")
    assert load_prompt(tmp_path).settings == {"template": "<P*2>{text}<P*1>", "end_token": "<pad>", "languages": []}
    write_ruprompts(tmp_path, torch.ones(3, 32), None)
    with pytest.raises(ModelError, match="does not name its backbone"):
        load_prompt(tmp_path)
    assert load_prompt(tmp_path, gpt2).backbone.id == gpt2


def test_a_pickle_runs_no_code(tmp_path, gpt2):
    class Touch:
        def __reduce__(self):
            return pathlib.Path.touch, (tmp_path / "ran",)

    write_ruprompts(tmp_path, Touch(), gpt2)
    with pytest.raises(ModelError, match="was not run"):
        load_prompt(tmp_path)
    assert not (tmp_path / "ran").exists()
