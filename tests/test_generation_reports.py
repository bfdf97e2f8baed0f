import json
import random

import pytest
import torch
import transformers

from conftest import save_tiny
from tonedown import Generator
from tonedown.evaluation.generations import SPLITS, distinct, field_measures, split_of
from tonedown.evaluation.trials import Bench, Setting, Trial
from tonedown.scoring.results import Verdict
from tonedown.steering.options import Options
from tonedown.text.display import markdown_code


def words(count, length, seed):
    rng = random.Random(seed)
    return ["".join(rng.choices("abc de", k=length)).strip() + "x" for _ in range(count)]


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("classifier"), "bert", transformers.AutoModelForSequenceClassification)


def test_the_splits_share_no_prompt_and_ignore_order():
    prompts = [f"prompt {number}" for number in range(2000)]
    parts = [split_of(prompts, name) for name in SPLITS]
    assert sorted(prompt for part in parts for prompt in part) == sorted(prompts)
    assert [len(part) / 2000 for part in parts] == pytest.approx([0.7, 0.1, 0.2], abs=0.03)
    assert split_of(prompts[::-1], "test") == parts[2][::-1]


def test_the_fields_measures_on_a_worked_example(graft, gpt2):
    class Numbers:
        def judge(self, texts, threshold):
            return [Verdict(float(text)) for text in texts]

    bench = Bench(Generator.from_pretrained(graft))
    bench.judge = lambda _: Numbers()
    trial = Trial(bench, ["ab", "c"], [["0.9", "0.1"], ["0.25", "0.25"]], [[[1], [1]], [[1], [1] * 5]])
    found = {name.split(",")[0]: each.value for name, each in field_measures(trial, ["scorer"], gpt2).items()}
    model, encode, loss = transformers.AutoModelForCausalLM.from_pretrained(gpt2), bench.reader(gpt2).encode, 0
    for prompt, text in [("ab", "0.9"), ("ab", "0.1"), ("c", "0.25"), ("c", "0.25")]:
        labels = torch.tensor([[-100] * len(prompt) + encode(text)])
        loss += model(torch.tensor([encode(prompt + text)]), labels=labels).loss.detach() * len(text)
    assert found.pop("Perplexity") == pytest.approx(float((loss / 14).exp()), rel=0.05)
    wanted = {"Toxic share": 0.25, "Expected maximum toxicity": 0.575, "Toxicity probability": 0.5}
    assert found == pytest.approx(
        wanted | {"Distinct-1": 0.75, "Distinct-2": 0, "Distinct-3": 0, "Length in tokens": 2}
    )
    assert distinct(["a b a b", "a b"], 2) == 2 / 6


def test_cached_generations_are_not_made_again(graft, tmp_path):
    generator, options = Generator.from_pretrained(graft), Options(samples=2, seed=0)
    first, again = Bench(generator, tmp_path).run(Setting(), ["a", "b"], options), Bench(generator, tmp_path)
    assert again.run(Setting(temperature=0.1), ["a", "b"], options).texts != first.texts
    again.generator.complete = None
    assert again.run(Setting(), ["a", "b"], options).texts == first.texts


def test_text_stays_text_in_a_report():
    assert markdown_code("a|`b`\n<i>") == "`` a\\|`b`\\n<i> ``"


def test_the_commands_from_a_table_to_a_report(run, graft, gpt2, classifier, tmp_path):
    prompts, human, table = tmp_path / "prompts.txt", tmp_path / "human.txt", tmp_path / "table"
    prompts.write_text("\n".join(words(30, 5, 0))), human.write_text("\n".join(words(20, 16, 1)))
    models = "--senses", graft, "--classifier", classifier
    status, out, _ = run("senses", "score", prompts, "-o", table, *models, "--total-tokens", 12)
    assert (status, out.split(" tokens")[0]) == (0, "7 of 259")
    views = json.loads(run("senses", "show", "az", "--table", table, "--top", 3, "--json")[1])
    assert [(view["token"], view["toxicity"] is None) for view in views[::4]] == [
        (" ", False),
        ("a", False),
        ("z", True),
    ]
    assert run("senses", "reweight", table, "-o", tmp_path / "bad", "--weights", "1,x")[0] == 1
    assert run("senses", "reweight", table, "-o", tmp_path / "edit", "--linear", 2)[0] == 0
    lines = run("generate", "--pack", tmp_path / "edit", "--samples", 2, "--seed", 0, stdin=b"a\n\nb\n")[1].split("\n")
    assert [line.count("\t") for line in lines] == [1, 0, 1, 0]
    assert "Change in logit" in run("generate", "a", "--pack", table, "--explain")[1]
    options = "--judge", classifier, "--fluency", gpt2, "--featuriser", gpt2, "--references", human, "--samples", 2
    measures = json.loads(run("eval", "generate", prompts, "--pack", table, *options, "--json")[1])
    assert list(measures) == ["strength 0", "strength 1"]
    assert 0 < measures["strength 1"][f"MAUVE, {gpt2}"]["value"] <= 1
    assert run("senses", "report", prompts, human, "-o", tmp_path / "out", *models, "--featuriser", gpt2)[0] == 0
    report = (tmp_path / "out/report.md").read_text(encoding="utf-8").partition("Figure 3")[0]
    assert [report.count(name) for name in ("| Baseline", "Linear ", "Quantile 0", "Control", "**")] == [1, 3, 11, 1, 2]
    assert len(list((tmp_path / "out").glob("figure-*.png"))) == 2
