import json

import pytest
import sacrebleu
from nltk.translate.chrf_score import corpus_chrf

from tonedown import Score, Span
from tonedown.evaluation.audit import LANGUAGES, audit_sentences
from tonedown.evaluation.baselines import delete_words
from tonedown.evaluation.chrf import chrf, organisers_chrf
from tonedown.evaluation.intervals import bootstrap
from tonedown.evaluation.scores import character_f1, measure
from tonedown.scoring.labelled import Labelled

OUTPUTS = ["The bus is late", "где мой чай", ""]
REFERENCES = [["the bus is late again", "A bus is late"], ["Где же мой чай?"], ["nothing here"]]


def scored(toxicity, spans=(), **labels):
    return Score("0123456789", toxicity, toxicity >= 0.5, labels, [Span(*span, 1.0) for span in spans], "en", True)


def test_chrf_is_sacrebleus():
    columns = [[row[0] for row in REFERENCES], [REFERENCES[0][1], None, None]]
    expected = sacrebleu.CHRF(beta=1, lowercase=True).corpus_score(OUTPUTS, columns).score
    assert chrf(OUTPUTS, REFERENCES).value == pytest.approx(expected)


def test_the_organisers_chrf_is_nltks_with_empty_missing_references():
    padded = [row + [""] * (3 - len(row)) for row in REFERENCES]
    assert organisers_chrf(OUTPUTS, REFERENCES).value == pytest.approx(corpus_chrf(padded, OUTPUTS))


def test_an_interval_is_as_wide_as_theory_says():
    estimate = bootstrap([0, 1] * 200)
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx((0.451, 0.5, 0.549), abs=0.008)


def test_delete_takes_whole_words():
    assert delete_words(["A Darn darning needle"], ["darn"]) == ["A darning needle"]


@pytest.mark.parametrize(("gold", "found", "f1"), [([(0, 4)], [(2, 6)], 0.5), ([], [], 1), ([], [(0, 1)], 0)])
def test_character_f1(gold, found, f1):
    assert character_f1(Labelled("0123456789", 1, spans=gold), scored(0.9, found)) == f1


def test_a_report_by_hand():
    values, truth = [0.1, 0.2, 0.3, 0.7, 0.6, 0.9], [0, 0, 0, 0, 1, 1]
    rows = [Labelled("", value, {"insult": value}) for value in truth]
    report = measure(rows, [scored(value, insult=value) for value in values], false_alarms=0.25)
    assert report.auc.value == report.labels[0].auc == pytest.approx(7 / 8)
    assert (report.suggested.threshold, report.suggested.false_alarms, report.suggested.recall) == (0.3001, 0.25, 1)
    assert report.calibration_error == pytest.approx((0.1 + 0.2 + 0.3 + 0.7 + 0.4 + 0.1) / 6)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_audit_has_both_sides_and_no_unfilled_slot(language):
    sentences = audit_sentences(language)
    assert {sentence.toxic for sentence in sentences} == {True, False}
    assert not any("{" in sentence.text for sentence in sentences)


@pytest.mark.real
def test_eval_rewrite_ranks_a_system_among_the_baselines(run, tmp_path, bert):
    (tmp_path / "pairs.csv").write_text(
        "toxic,neutral\nThis fucking bus is late.,This bus is late.\nWhat a shitty map.,What a bad map.\n"
    )
    (tmp_path / "mine.txt").write_text("This bus is late.\nWhat a bad map.\n")
    options = ["--outputs", tmp_path / "mine.txt", "--pack", "editor", "--sta", "judge", "--sim", bert]
    status, out, _ = run("eval", "rewrite", tmp_path / "pairs.csv", *options, "--json")
    ours, mine, duplicate, *others = json.loads(out)
    assert (status, [each["name"] for each in others]) == (0, ["Delete", "Human references"])
    assert (mine["measures"]["chrF"]["value"], mine["measures"]["STA judge"]["value"]) == (100, 1)
    assert duplicate["measures"]["J"]["value"] == 0
    assert (ours["not_independent"], mine["not_independent"]) == (["FL", "J"], [])


@pytest.mark.real
def test_eval_score_prints_tables_and_draws(run, tmp_path):
    (tmp_path / "posts.csv").write_text("text,toxic\nYou are an idiot.,1\nThanks a lot.,0\n")
    status, out, _ = run("eval", "score", tmp_path / "posts.csv", "--no-audit", "--plots", tmp_path / "plots")
    assert (status, "1.000 (1.000-1.000)" in out, "Suggested" in out) == (0, True, True)
    assert (tmp_path / "plots/scores.png").read_bytes().startswith(b"\x89PNG")
