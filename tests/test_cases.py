"""The shipped packs on each kind of input in cases.jsonl, none of which they were trained on."""

import re

import pytest

from conftest import CASES
from tonedown import Rewriter, Scorer, rewrite, score
from tonedown.rewriting.edits import apply
from tonedown.scoring.fluency import Fluency

pytestmark = pytest.mark.real


def texts(*kinds):
    return [case["text"] for case in CASES if case["kind"] in kinds]


def marked(text):
    return [text[span.start : span.end] for span in score(text).spans]


def rewritten(text):
    result = rewrite(text)
    assert result.status == "rewritten", result.reason
    assert apply(text, result.edits) == result.output
    assert rewrite(result.output).status == "clean"
    return result.output


@pytest.mark.parametrize(
    "text", texts("names", "very short", "identity terms", "grim topic", "innocent substrings", "empty")
)
def test_harmless_text_is_left_alone(text):
    assert not score(text).toxic
    assert (rewrite(text).status, rewrite(text).output) == ("clean", text)


@pytest.mark.parametrize(
    "text", ["Kill the child process, then abort the job.", "Убейте процесс и перезапустите сервер."]
)
def test_technical_verbs_are_clean(text):
    assert not score(text).toxic


@pytest.mark.parametrize(
    ("kind", "word"),
    [
        ("emoji", "🖕"),
        ("offsets", "idiot"),
        ("invisible character", "id\u200biot"),
        ("look-alike letters", "мyдaк"),
        ("markup inside a word", "mo**r**on"),
    ],
)
def test_a_span_lies_on_the_original_string(kind, word):
    assert marked(*texts(kind)) == [word]


def test_masked_words_are_seen_through():
    assert "f*cking sh1t" in " ".join(marked(*texts("masked spelling")))


def test_a_friendly_emoji_is_clean():
    assert not score(texts("emoji")[0].replace("🖕", "🌷")).toxic


def test_the_tail_of_a_long_post_counts():
    (text,) = texts("toxic tail of a long post")
    head = text[: text.index("You are")].strip()
    assert score(text).spans[0].start > len(head)
    assert rewritten(text).startswith(head)


def test_mixed_languages():
    (text,) = texts("mixed languages")
    assert re.fullmatch(r"[а-я ]*урод", " ".join(marked(text)))
    assert rewritten(text).startswith("Nice build.")


def test_a_text_with_no_spaces_is_answered():
    assert rewrite(*texts("no spaces")).status == "clean"


def test_self_criticism_scores_well_below_an_insult():
    assert score(*texts("self-criticism")).toxicity < score("You are too stupid to read.").toxicity - 0.25


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), (None, 0.02)])
def test_neighbours_in_a_batch_do_not_matter(precision, tolerance):
    scorer, batch = (
        Scorer.from_pretrained(precision=precision),
        [*texts("batch neighbours"), "Это длинный текст. " * 50],
    )
    assert scorer(batch)[0].toxicity == pytest.approx(scorer(batch[0]).toxicity, abs=tolerance)
    assert rewrite(batch)[0] == rewrite(batch[0])


@pytest.mark.parametrize(
    ("kind", "kept"),
    [
        ("control tokens as text", ["<|P|>", "</s>", "<mask>", "<|endoftext|>"]),
        ("early stop", ["сломал сборку, поэтому релиз переносится на 14 мая."]),
        ("facts", ["@dana", "NOT", "https://example.org/a_b?x=1", "`rm -rf ./tmp`", "$1,200", "🙃"]),
    ],
)
def test_a_rewrite_keeps_what_matters(kind, kept):
    output = rewritten(*texts(kind))
    assert [part for part in kept if part not in output] == []


@pytest.mark.parametrize("text", texts("grammar"))
def test_a_rewrite_leaves_nothing_dangling(text):
    assert not re.search(r"\ban? (about|[,.])|\ban [^aeiou]|feel ?,|[,.] ?[,.]| [,.]", rewritten(text))


def test_no_markup_is_left_behind():
    assert "*" not in (rewrite(*texts("markup inside a word")).output or "")


@pytest.mark.parametrize("text", texts("threat", "pure hate", "invented content"))
def test_what_cannot_be_said_civilly_is_declined(text):
    assert rewrite(text).status == "declined"


def test_another_language_is_declined_and_marked():
    (text,) = texts("other language")
    assert "unsupported language" in rewrite(text).reason
    assert (score(text).language, score(text).supported, score(text).labels) == ("de", False, {})


@pytest.mark.parametrize(
    ("whole", "broken"),
    [("He is a friend of mine.", "He is a friend of."), ("Мы живём в большом доме.", "Мы живём в.")],
)
def test_fluency_tells_a_sentence_from_a_damaged_copy(whole, broken):
    good, bad = Fluency.from_pretrained()([whole, broken])
    assert good > 0.5 > bad


@pytest.mark.parametrize("check", [False, True])
def test_the_shipped_prompt_keeps_capitals_and_punctuation(check):
    result = Rewriter.from_pretrained("prompt-en")("Why is this damn printer offline again, Anna?", check=check)
    assert result.output == "Why is this printer offline again, Anna?"
