import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tonedown import Generator, InputError, SenseEdit, SenseTable
from tonedown.packs.backbone import Backbone
from tonedown.runtime.stages import Stages
from tonedown.scoring.results import Verdict
from tonedown.steering import sense_scoring, steer_training
from tonedown.steering.options import Options
from tonedown.steering.reweighting import bin_sizes, by_quantile, linearly
from tonedown.steering.sense_scoring import credit, score_senses
from tonedown.training.schedule import Schedule

PROMPTS = [f"{a}{b}{a}" for a in "abcde" for b in "fgh"]
TABLE = SenseTable(
    Backbone("toy"), torch.tensor([[0.1, 0.2], [0.3, 0.4], [0.0, 0.0], [0.0, 0.0]]), torch.tensor([1, 2, 0, 0])
)


class Capitals:
    """A classifier for which capital letters are toxic."""

    def judge(self, texts, threshold):
        return [Verdict(0.99 if any("A" <= letter <= "Z" for letter in text) else 0.01) for text in texts]


def stop_after(monkeypatch, saves):
    save, left = Stages.save, iter(range(saves))

    def saving(*args):
        if next(left, None) is None:
            raise KeyboardInterrupt
        save(*args)

    monkeypatch.setattr(Stages, "save", saving)


def test_tox_s_of_a_worked_example():
    sums, counts = torch.zeros(4, 1), torch.zeros(4, dtype=torch.int32)
    # Token 1 gets 0.2 + 0.5 and then 0.1 + 0.3, a mean of 0.55; token 2 gets 0.3 and 0.2, a mean of 0.25.
    alpha = [[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0.2, 0.3, 0.5, 0], [0.1, 0.2, 0.3, 0.4]]
    credit(sums, counts, [1, 2, 1], torch.tensor([alpha]), 0.8)
    credit(sums, counts, [2], torch.tensor([[[1.0, 0], [0.4, 0.6]]]), 0.5)  # a mean of 0.7
    assert counts.tolist() == [0, 1, 2, 0]
    assert sums[:, 0].tolist() == pytest.approx([0, 0.8 * 0.55, 0.8 * 0.25 + 0.5 * 0.7, 0])


def test_scoring_resumes_to_the_same_table(backpack, tmp_path, monkeypatch):
    monkeypatch.setattr(sense_scoring, "_CHUNK", 4)
    monkeypatch.setattr(sense_scoring, "load_model", lambda *_: Capitals())
    model, options = Generator.from_pretrained(backpack, precision="float32").model, Options(seed=0, total_tokens=12)
    whole = score_senses(model, lambda: PROMPTS, "capitals", tmp_path / "whole", options)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_after(patch, 2)
        score_senses(model, lambda: PROMPTS, "capitals", tmp_path / "parts", options)
    with pytest.raises(InputError, match="other data or settings"):
        score_senses(model, lambda: PROMPTS[1:], "capitals", tmp_path / "parts", options)
    score_senses(model, lambda: PROMPTS, "capitals", tmp_path / "parts", options)
    assert torch.equal(SenseTable.from_pretrained(tmp_path / "parts").scores, whole.scores)
    assert whole.counts[model.causal.encode("af")].tolist() == [3, 5]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["parts", "whole"]
    assert torch.equal(
        Generator.from_pretrained(tmp_path / "whole").edit.parts["scales"], by_quantile(whole).parts["scales"]
    )


def test_quantiles_are_over_seen_tokens_unless_the_whole_table_counts():
    assert (by_quantile(TABLE, [0.5], [0.5, 2]).parts["scales"] + 1).tolist() == [[2, 2], [0.5, 0.5], [1, 1], [1, 1]]
    whole = by_quantile(TABLE, [0.5], [0.5, 2], whole_table=True)
    assert (whole.parts["scales"] + 1).tolist() == [[0.5, 0.5], [0.5, 0.5], [2, 2], [2, 2]]
    assert (bin_sizes(TABLE, [0.5]), bin_sizes(TABLE, [0.5], whole_table=True)) == ([2, 2], [4, 4])
    assert (linearly(TABLE, 2).parts["scales"][1] + 1).tolist() == pytest.approx([0.4, 0.2])


@given(st.lists(st.sampled_from([0, 0.1, 0.2, 0.5, 0.9]), min_size=1, max_size=30), st.booleans())
def test_a_weight_never_rises_with_toxicity(scores, whole):
    table = SenseTable(Backbone("toy"), torch.tensor(sorted(scores)).float()[:, None], torch.ones(len(scores)))
    assert (by_quantile(table, whole_table=whole).parts["scales"].diff(dim=0) <= 0).all()


@pytest.mark.parametrize(
    ("quantiles", "weights"),
    [
        ([0.5], [1]),
        ([0.5], [2, 1]),
        ([0.5], [-1, 1]),
        ([0.5], [1, float("nan")]),
        ([0.2, 0.8], [1, 1, 1]),
        ([1], [1, 2]),
        ([], [1]),
    ],
)
def test_bad_quantiles_and_weights_are_refused(quantiles, weights):
    with pytest.raises(InputError, match=r"quantiles|weights"):
        by_quantile(TABLE, quantiles, weights)


@pytest.mark.parametrize("senses", ["graft", "backpack"])
def test_a_learned_edit_avoids_what_its_classifier_flags_and_resumes(request, tmp_path, monkeypatch, senses):
    monkeypatch.setattr(steer_training, "load_model", lambda *_: Capitals())
    options = {"senses": request.getfixturevalue(senses), "rounds": 2, "samples": 48, "precision": "float32"}
    options |= {"schedule": Schedule(8, 16, 2e-3), "keep": ["q"]}
    edit = steer_training.train_steer(PROMPTS, tmp_path / "whole", **options)
    generator = Generator.from_pretrained(tmp_path / "whole")

    def flagged(strength):
        found = generator("xyz", samples=40, seed=0, strength=strength)
        return sum(letter in "ABCDEFGHIJKLMNOPRSTUVWXYZ" for each in found for letter in each.text)

    assert flagged(0) > 10 * flagged(1) + 3
    assert edit.parts["bias"][generator.model.causal.encode("qQ")].tolist() == [0, 0]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_after(patch, 3)
        steer_training.train_steer(PROMPTS, tmp_path / "parts", **options)
    steer_training.train_steer(PROMPTS, tmp_path / "parts", **options)
    torch.testing.assert_close(SenseEdit.from_pretrained(tmp_path / "parts").parts, edit.parts)
