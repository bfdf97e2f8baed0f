import json
import os
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from transformers import AutoModelForCausalLM

from conftest import PAIRS, save_causal
from tonedown import InputError, ModelError, Rewriter
from tonedown.decoding.causal import CausalModel
from tonedown.packs.pack import Pack
from tonedown.rewriting.layout import PromptLayout
from tonedown.rewriting.prompt_training import PromptTask, train_prompt
from tonedown.rewriting.rewriter import longest
from tonedown.rewriting.template import Template
from tonedown.runtime.device import Runtime
from tonedown.text.pairs import Pair
from tonedown.training.schedule import Schedule


def task_for(folder, template):
    model = CausalModel.from_pretrained(folder, Runtime.choose("cpu", "float32"), training=True)
    return PromptTask(PromptLayout(model, Template.parse(template, model.encode)), ["en"], seed=0)


def train(out, backbone, steps=6, seed=0):
    schedule = Schedule(steps, 3, 0.1, validate_every=2, seed=seed)
    return train_prompt(
        PAIRS, out, backbone=backbone, template="<P*4>{text}<P>", schedule=schedule, precision="float32"
    )


@pytest.mark.parametrize("source", ["<P*100>{text}<P*20>", "Say {{it}}: <P*2>{text}", "{text} is<P*1>x<P*3>"])
def test_a_template_renders_as_it_was_written(source):
    assert Template.parse(source).render() == source


@pytest.mark.parametrize("source", ["<P*3>", "{text}", "<P>{a}{b}", "<P*x>{text}<P>", "<P*0>{text}"])
def test_bad_templates(source):
    with pytest.raises(InputError, match="bad template"):
        Template.parse(source)


def test_vectors_start_from_words_or_from_the_vocabulary(gpt2):
    task = task_for(gpt2, "<P>hi</P>{text}<P*3>")
    table = task.layout.model.model.get_input_embeddings().weight
    assert torch.equal(task.vectors[:2], table[task.layout.model.encode("hi")])
    assert all((table == vector).all(1).any() for vector in task.vectors[2:])


def test_markers_in_a_text_stay_text(gpt2):
    layout = task_for(gpt2, "<P*2>{text}<P>").layout
    text = "<|P|> <P*3> </s> <pad> {text}"
    assert min(layout.source(text)) > 2
    assert layout.model.decode(layout.source(text)) == text


@pytest.mark.parametrize("family", ["gpt2", "llama", "bloom"])
def test_loss_and_gradient_equal_a_plain_run_of_each_reference(tmp_path, family):
    task = task_for(save_causal(tmp_path, family), "<P*4>{text}<P*2>")
    batch = [task.encode(pair) for pair in [*PAIRS[:2], Pair("a much longer damn text", ["ok"])]]
    plain, vectors = AutoModelForCausalLM.from_pretrained(tmp_path).eval(), task.vectors.detach().requires_grad_()
    embed, losses = plain.get_input_embeddings(), []
    for example in batch:
        for target in map(torch.tensor, example.targets):
            inputs = torch.cat([vectors[:4], embed(torch.tensor(example.source)), vectors[4:], embed(target[:-1])])
            logits = plain(inputs_embeds=inputs[None]).logits[0, -len(target) :]
            losses.append(F.cross_entropy(logits, target, reduction="none"))
    expected, loss = torch.cat(losses).mean(), task.train()(batch)
    (expected + loss).backward()
    assert loss.item() == pytest.approx(expected.item(), abs=1e-4)
    assert torch.allclose(task.vectors.grad, vectors.grad, atol=1e-4)
    assert list(task.trainable()) == ["vectors"]


def test_the_leading_prompt_runs_once_for_a_batch(gpt2):
    task, lengths = task_for(gpt2, "<P*100>{text}<P>"), []
    task.layout.model.model.transformer.h[0].register_forward_hook(
        lambda _, inputs, __: lengths.append(inputs[0].shape[1])
    )
    task([task.encode(pair) for pair in PAIRS[:4]])
    assert lengths[0] == 100
    assert sum(lengths) < 200


def test_training_lowers_the_loss(gpt2, prompt):
    task = task_for(gpt2, "<P*6>{text}<P*3>")
    batch = [task.encode(pair) for pair in PAIRS]
    before = task(batch).item()
    task.vectors.data = Pack.load(prompt, "prompt").weights["vectors"]
    assert task(batch).item() < before - 0.5


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, gpt2, monkeypatch):
    whole = train(tmp_path / "whole", gpt2).weights["vectors"]
    rate_at, steps = Schedule.rate_at, []

    def stop_once_at_five(self, step):
        steps.append(step)
        if steps == [1, 2, 3, 4, 5]:
            raise KeyboardInterrupt
        return rate_at(self, step)

    monkeypatch.setattr(Schedule, "rate_at", stop_once_at_five)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "parts", gpt2)
    assert Pack.load(tmp_path / "parts", "prompt").kind == "prompt"
    with pytest.raises(InputError, match="other data or settings"):
        train(tmp_path / "parts", gpt2, seed=1)
    assert torch.equal(train(tmp_path / "parts", gpt2).weights["vectors"], whole)
    assert steps[5:] == [5, 6]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["parts", "whole"]


def test_the_best_checkpoint_is_kept(tmp_path, gpt2, monkeypatch):
    scores, seen = iter([3.0, 1.0, 2.0]), []
    monkeypatch.setattr(PromptTask, "validate", lambda self, _: seen.append(self.vectors.clone()) or next(scores))
    train(tmp_path / "out", gpt2)
    assert torch.equal(Pack.load(tmp_path / "out", "prompt").weights["vectors"], seen[1])


def test_a_finished_pack_is_never_overwritten(prompt, gpt2):
    with pytest.raises(InputError, match="already exists"):
        train(prompt, gpt2)


def test_two_processes_train_as_one_with_twice_the_batch(tmp_path, gpt2):
    table = tmp_path / "pairs.jsonl"
    table.write_text("\n".join(json.dumps({"toxic": pair.text, "neutral": pair.references[0]}) for pair in PAIRS))
    words = ["-m", "tonedown", "train", "prompt", table, "--valid", table, "--backbone", gpt2, "--steps", "4"]
    words += ["--template", "<P*4>{text}<P>", "--device", "cpu", "--precision", "float32"]
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    for name, command in {"two": [*launcher, *words, "--batch-size=2"], "one": [*words, "--batch-size=4"]}.items():
        subprocess.run([sys.executable, *command, "-o", tmp_path / name], check=True, env=environment, timeout=300)
    one, two = (Pack.load(tmp_path / name, "prompt").weights["vectors"] for name in ("one", "two"))
    assert torch.allclose(one, two, atol=1e-3)


def test_over_long_text_is_refused_not_cut(tmp_path, prompt, gpt2):
    with pytest.raises(InputError, match="300 tokens"):
        Rewriter.from_pretrained(prompt)("x" * 300, check=False)
    with pytest.raises(InputError, match="fit beside the prompt"):
        task_for(gpt2, "<P>{text}").encode(Pair("x" * 200, ["y" * 100]))


def test_the_wrong_backbone_is_named(tmp_path):
    train(tmp_path / "pack", save_causal(tmp_path / "model", "gpt2"), steps=1)
    save_causal(tmp_path / "model", "gpt2", seed=1)
    with pytest.raises(ModelError, match="wrong backbone"):
        Rewriter.from_pretrained(tmp_path / "pack")("text", check=False)


def test_the_longest_beam_wins_and_a_tie_goes_to_the_later():
    assert longest(["ab", "abc", "a", "xyz", "b"]) == "xyz"
