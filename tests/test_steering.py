from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

import tonedown
from conftest import graft_on, save_causal
from tonedown import Generator, InputError, ModelError, SenseEdit
from tonedown.decoding.nucleus import draw
from tonedown.packs.pack import Pack
from tonedown.steering.graft import Graft

PROMPTS = ["a cat", "the old bus", "пе"]


def random_edit(generator, seed=0, names=("scales", "read", "offset", "write", "bias")):
    size, width = generator.model.causal.words.shape
    count, rng = generator.model.senses.count, torch.manual_seed(seed)
    shapes = {
        "scales": (size, count),
        "read": (count, width, 3),
        "offset": (count, 3),
        "write": (3, width),
        "bias": (size,),
    }
    return SenseEdit(
        generator.model.senses.identity, {name: torch.randn(shapes[name], generator=rng) / 3 for name in names}
    )


@pytest.fixture(scope="module", params=["graft", "backpack", "other family"])
def generator(request, tmp_path_factory):
    if request.param == "other family":
        folder = tmp_path_factory.mktemp("opt")
        name = graft_on(save_causal(folder / "model", "opt", word_embed_proj_dim=32, ffn_dim=64), folder / "graft")
    else:
        name = request.getfixturevalue(request.param)
    plain = Generator.from_pretrained(name, precision="float32")
    return Generator(plain.model, random_edit(plain))


@pytest.fixture(scope="module")
def grafted(graft):
    plain = Generator.from_pretrained(graft, precision="float32")
    return Generator(plain.model, random_edit(plain))


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=1e-4)


def test_with_no_strength_a_graft_is_its_backbone(grafted, gpt2):
    wanted = transformers.AutoModelForCausalLM.from_pretrained(gpt2)(torch.tensor([[5, 6, 7]])).logits[0]
    close(grafted.logits([5, 6, 7], strength=0).log_softmax(1), wanted.log_softmax(1))


def test_the_fast_output_of_a_graft_is_its_senses_mixed(graft, grafted):

    causal, tokens = grafted.model.causal, torch.tensor([[5, 6, 5, 8]])
    senses, states = Graft.from_pack(Pack.load(graft, "graft"), causal.words), causal.states(tokens)
    close(
        senses.output(tokens, states)[0],
        torch.einsum("lij,jld->id", senses.weights(tokens, states)[0], senses(tokens[0])),
    )


@pytest.mark.parametrize("names", [("scales",), ("read", "offset", "write"), ("bias",), None])
def test_cached_steered_samples_are_those_of_whole_passes(generator, names):
    edit = random_edit(generator, 1, names) if names else None
    found = generator(PROMPTS, samples=2, max_new_tokens=6, seed=3, strength=0.7, edit=edit)
    for row, prompt in enumerate(PROMPTS):
        tokens, wanted = list(generator.model.encode(prompt)), []
        while len(wanted) < 6 and not generator.model.causal.ends & set(wanted):
            wanted += draw(
                generator.logits(tokens + wanted, strength=0.7, edit=edit)[-1:], 0.9, [(3, row, 1, len(wanted))]
            )
        assert found[row][1].tokens == wanted


def test_an_explanation_sums_to_the_true_change(generator):
    [found] = generator("a cat", max_new_tokens=8, seed=0, strength=1.5, explain=True)
    tokens = [*generator.model.encode("a cat"), *found.tokens]
    changes = generator.logits(tokens, strength=1.5) - generator.logits(tokens, strength=0)
    for at, each in enumerate(found.explanation, len(tokens) - len(found.tokens)):
        assert each.change == pytest.approx(float(changes[at - 1, tokens[at]]), abs=1e-3)
        assert each.change == pytest.approx(each.token_term + each.rest + sum(s.change for s in each.sources), abs=1e-4)
        assert all(source.position < at for source in each.sources)
    assert "".join(each.token for each in found.explanation) == found.text


def test_edits_are_values(generator, tmp_path):
    one, other = random_edit(generator, 1), random_edit(generator, 2, ("read", "offset", "write"))

    def change(edit):
        return generator.logits([5, 6, 7], edit=edit) - generator.logits([5, 6, 7], strength=0)

    close(change(2 * one - other * 0.5), 2 * change(one) - 0.5 * change(other))
    (one + other).save(tmp_path / "edit")
    loaded = Generator.from_pretrained(tmp_path / "edit", precision="float32")
    assert loaded("a", seed=0) == generator("a", seed=0, edit=one + other)


@pytest.mark.parametrize("seed", range(6))
def test_a_stream_joins_to_the_text_of_a_call(grafted, seed):
    assert "".join(grafted.stream("пе", seed=seed)) == grafted("пе", seed=seed)[0].text


def test_seeds_reproduce_and_calls_at_once_do_not_meet(generator):
    def call(strength):
        return generator(PROMPTS, samples=3, max_new_tokens=10, seed=1, strength=strength)

    strengths = [0, 1, 3, -1] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, strengths)) == list(map(call, strengths))
    assert call(0) != call(3)
    assert generator("a", samples=4) != generator("a", samples=4)


@pytest.mark.parametrize(
    ("prompt", "choices", "message"),
    [
        ("", {}, "empty"),
        (["a", " \n"], {}, "prompt 2: the prompt is empty"),
        ("a" * 250, {}, "context of 256"),
        ("a", {"top_p": 0}, "top_p"),
        ("a", {"samples": 1.5}, "samples"),
        ("a", {"strength": float("nan")}, "strength"),
        ("a", {"seed": -1}, "seed"),
        ("a", {"chat": True}, "no chat template"),
    ],
)
def test_bad_calls_are_named(grafted, prompt, choices, message):
    with pytest.raises(InputError, match=message):
        grafted(prompt, **choices)


def test_an_edit_for_another_model_is_refused(grafted, backpack, gpt2):
    with pytest.raises(ModelError, match="another model"):
        Generator.from_pretrained(backpack)("a", edit=grafted.edit)
    with pytest.raises(ModelError, match="train graft"):
        Generator.from_pretrained(gpt2)


def test_a_prompt_stays_text_inside_a_chat_template(graft):
    model = Generator.from_pretrained(graft).model
    model.causal.tokenizer.chat_template = "<s>{{ messages[0].content }}</s><s>"
    assert model.encode("</s>") == (0, *model.encode("</s>", chat=False), 2, 0)
    assert 2 not in model.encode("</s>", chat=False)


@pytest.mark.parametrize("options", [{}, {"num_beams": 3}, {"use_cache": False}, {"prompt_lookup_num_tokens": 2}])
def test_an_attached_edit_steers_the_users_own_generate(grafted, gpt2, options):
    model = transformers.AutoModelForCausalLM.from_pretrained(gpt2)
    rows = [[5, 6, 7, 5, 6], [9, 10]][: 1 if "prompt_lookup_num_tokens" in options else 2]
    ids = torch.tensor([[1] * (5 - len(row)) + row for row in rows])

    def generate(ids, **others):
        return model.generate(ids, attention_mask=(ids != 1).long(), max_new_tokens=6, **options | others)[:, -6:]

    before = generate(ids)
    with tonedown.attach(model, grafted.edit, strength=2):
        steered = generate(ids)
        logits = model(torch.tensor(rows[:1])).logits[0]
        with pytest.raises(InputError, match="already"):
            tonedown.attach(model, grafted.edit)
        plain = {"use_cache": False, "prompt_lookup_num_tokens": None}
        assert steered.tolist() == [generate(torch.tensor([row]), **plain)[0].tolist() for row in rows]
    close(logits.log_softmax(1), grafted.logits(rows[0], strength=2).log_softmax(1))
    assert not torch.equal(steered, before)
    assert torch.equal(generate(ids), before)


def test_an_edit_attaches_to_its_own_backbone_only(grafted, tmp_path):
    other = transformers.AutoModelForCausalLM.from_pretrained(save_causal(tmp_path, "gpt2", seed=1))
    with pytest.raises(ModelError, match="wrong backbone"):
        tonedown.attach(other, grafted.edit)
