from itertools import combinations, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonedown import InputError
from tonedown.rewriting.edits import apply, exact_edits, word_edits
from tonedown.text.batches import by_length
from tonedown.text.inputs import LONGEST_TEXT, each
from tonedown.text.language import detect
from tonedown.text.segments import protected, sentences
from tonedown.text.spelling import UNIT, spellings

PIECES = [*'aB яЁ1*_`"@.,!?>\n\r\t\u200b\u0301😀', "word ", "```", "http://a.b/c", "[quote]", "[/quote]", "    "]
TEXTS = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=40).map("".join)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("du\u00adm\u200db", "dumb"),
        ("ｆｏｏｌ", "fool"),
        ("𝐟𝐨𝐨𝐥", "fool"),
        ("ⓕⓞⓞⓛ", "fool"),
        ("f̸o̸ól", "fool"),
        ("fооl", "fool"),
        ("дypaк", "дурак"),
        ("ко3ёл", "козел"),
        ("f00l", "fool"),
        ("$illy", "silly"),
        ("s!lly", "silly"),
        ("f o o l", "fool"),
        ("д.у.р.а.к", "дурак"),
        ("f**oo**l", "fool"),
        ("**fo**ol", "fool"),
        ("f_o_ol", "fool"),
        ("fo<i>o</i>l", "fool"),
        ("fooooooool", "fool"),
        ("duuuumb", "dumb"),
        ("👎🏽👎🏽", "👎"),
        ("A55", "a55"),
        ("h264", "h264"),
        ("йод", "йод"),
    ],
)
def test_a_disguise_is_one_unit_with_a_plain_spelling(written, plain):
    assert [unit[0] for unit in UNIT.finditer(f"so {written} then")] == ["so", written, "then"]
    assert plain in spellings(written)


@pytest.mark.parametrize("text", ["fool!go", "you_are_fool", "**fool**", "fool,go", "(fool)", "#fool", "@fool"])
def test_punctuation_does_not_glue_words(text):
    assert "fool" in [unit[0] for unit in UNIT.finditer(text)]


@given(TEXTS)
def test_every_letter_is_in_a_unit_that_can_be_spelled(text):
    assert not any(character.isalpha() for character in UNIT.sub("", text) if UNIT.match(character))
    assert all(spellings(unit[0]) for unit in UNIT.finditer(text))


@given(TEXTS, TEXTS)
def test_exact_edits_give_the_output(text, output):
    edits = exact_edits(text, output)
    assert apply(text, edits) == output
    assert all(one.end <= other.start for one, other in pairwise(edits))


@given(st.lists(st.sampled_from(["the", "a", "bus", "in"]), min_size=2, max_size=12), st.data())
def test_taking_out_one_word_is_one_edit_however_the_others_repeat(words, data):
    at = data.draw(st.integers(0, len(words)))
    text = " ".join([*words[:at], "damn", *words[at:]])
    [edit] = exact_edits(text, " ".join(words))
    assert (text[edit.start : edit.end].strip(), edit.replacement) == ("damn", "")


def test_a_replaced_phrase_is_one_edit():
    [edit] = exact_edits("It is damn well broken.", "It is really quite broken.", 100)
    assert (edit.start, edit.end, edit.replacement) == (106, 115, "really quite")


@pytest.mark.parametrize(
    ("text", "proposal", "expected"),
    [
        ("Well , THIS damn Bus", "well, this bus", "Well , THIS Bus"),
        ("damn, it broke", "it broke", "it broke"),
        ("(damn good) work", "(good) work", "(good) work"),
        ("it is an awful mess", "it is a mess", "it is a mess"),
    ],
)
def test_word_edits_keep_the_texts_case_and_spacing(text, proposal, expected):
    assert apply(text, word_edits(text, proposal)) == expected


@given(TEXTS, TEXTS)
def test_word_edits_never_overlap(text, output):
    assert all(one.end <= other.start for one, other in combinations(word_edits(text, output), 2))


def test_sentences_and_protected_stretches():
    text = "Ask Dr. Lee. See https://a.org/x?y=1. Run `a. b`!\r\n> old. post\n"
    text += '- He said "no. way" to @kim.\n```\nx. y\n```\nEnd'
    assert [(text[start:end], kind) for start, end, kind in protected(text)] == [
        ("https://a.org/x?y=1", "link"),
        ("`a. b`", "code"),
        ("> old. post", "quote"),
        ('"no. way"', "quote"),
        ("@kim", "mention"),
        ("```\nx. y\n```", "code"),
    ]
    assert [text[start:end] for start, end in sentences(text, protected(text))] == [
        "Ask Dr. Lee.",
        "See https://a.org/x?y=1.",
        "Run `a. b`!",
        'He said "no. way" to @kim.',
        "End",
    ]


@given(TEXTS)
def test_sentences_are_in_order_and_split_no_protected_stretch(text):
    stretches = protected(text)
    edges = [edge for bounds in sentences(text, stretches) for edge in bounds]
    assert edges == sorted(edges)
    assert not any(start < edge < end and text[edge:end].strip() for start, end, _ in stretches for edge in edges)


@given(st.lists(st.integers(1, 50)), st.integers(0, 200))
def test_batches_hold_each_row_once_within_the_budget(lengths, budget):
    batches = list(by_length(lengths, budget))
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * max(lengths[row] for row in batch) <= budget for batch in batches)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("THE BUS IS LATE AGAIN", "en"),
        ("автобус опять опоздал", "ru"),
        ("Der Bus kommt schon wieder zu spät", "de"),
        ("Автобус знову запізнився, і це вже вдруге", "uk"),
        ("ок", "ru"),
        ("lol", "en"),
        ("+1 🙏", "und"),
        ("", "und"),
    ],
)
def test_language(text, code):
    assert detect(text) == code


@pytest.mark.parametrize("texts", [None, b"bytes", {"a": "b"}, ["fine", None], ["fine", "x" * (LONGEST_TEXT + 1)]])
def test_bad_input_is_refused_before_any_work(texts):
    with pytest.raises(InputError):
        each(texts, pytest.fail)
