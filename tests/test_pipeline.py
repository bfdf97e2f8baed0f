"""The rules of checked rewriting, with a word list for a scorer and engines that say what they are told to."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonedown import InputError, Rewriter, Scorer, Span
from tonedown.rewriting.candidates import Checker
from tonedown.rewriting.edits import apply
from tonedown.rewriting.meaning import Meaning
from tonedown.rewriting.pipeline import MOST_SEARCHES, MOST_SENTENCES
from tonedown.scoring.results import Verdict
from tonedown.text.segments import protected

RUDE = re.compile(r"(?i)\b(damn|idiot|smash|чёртов)\b")


class WordList:
    languages = None

    def judge(self, texts, threshold):
        spans = [[Span(*match.span(), 0.9) for match in RUDE.finditer(text)] for text in texts]
        return [
            Verdict(0.9 * bool(own), {"threat": float("smash" in text)}, own)
            for text, own in zip(texts, spans, strict=True)
        ]


class Scripted:
    def __init__(self, *proposals, language="en"):
        self.proposals, self.language, self.calls = proposals, language, []
        self.engine = self

    def speaks(self, language):
        return language == self.language

    def fits(self, text):
        return len(text) < 300

    def propose(self, texts, count, spans=()):
        self.calls.append((len(texts), count))
        return [list(self.proposals[:count]) or [re.sub(RUDE.pattern + " ?", "", text)] for text in texts]


def rewriter(*engines):
    checker = Checker(
        Scorer(WordList()), lambda texts: [float("is is" not in text and " of." not in text) for text in texts]
    )
    return Rewriter(engines or [Scripted()], lambda: checker)


def test_only_the_toxic_sentence_changes():
    text = "Hello  all.\r\n\r\n> an old post\nThe damn build fails. See `x  y`. "
    assert rewriter()(text).output == text.replace("damn ", "")


def test_clean_text_never_reaches_an_engine():
    engine = Scripted()
    assert [(each.status, each.output) for each in rewriter(engine)(["Fine work.", " "])] == [
        ("clean", "Fine work."),
        ("clean", " "),
    ]
    assert not engine.calls


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I will smash your window", "threat"),
        ("you idiot", "nothing neutral"),
        ('He wrote "the damn build" there', r"\(quote\): 'damn'"),
        ("The damn build fails.\n```\nidiot = 1\n```", r"\(code\): 'idiot'"),
        ("Этот чёртов насос опять сломался", "unsupported language"),
        ("The damn build fails " + "again and " * 40, "too long"),
        ("The damn build fails. " * (MOST_SENTENCES + 1), "more than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_decline_gives_its_reason(text, reason):
    result = rewriter()(text)
    assert (result.status, result.output, result.edits) == ("declined", None, [])
    assert re.search(reason, result.reason)


def test_a_few_words_are_taken_to_be_in_the_language_of_their_post():
    text = "I have read the whole manual twice. Das damn Auto."
    assert rewriter()(text).output == text.replace("damn ", "")


def test_a_few_words_keep_their_labels_and_another_script_its_language(monkeypatch):
    monkeypatch.setattr(WordList, "languages", {"en": ["threat"]})
    lead = "I have read the whole manual twice, and then I have read it all over again. "
    assert "threat" in rewriter()(lead + "Ich smash dein Auto.").reason
    assert "unsupported" in rewriter()(lead + "这个 damn 打印机今天早上又坏了").reason


def test_each_language_goes_to_its_own_pack():
    result = rewriter(Scripted(), Scripted(language="ru"))("The damn build fails. Этот чёртов насос опять сломался.")
    assert result.output == "The build fails. Этот насос опять сломался."


@pytest.mark.parametrize(
    ("output", "fault"),
    [
        ("Ask Maria why the 3 tests do not pass, and then ship it 🙃", None),
        ("Ask Maria why the 4 tests do not pass, and then ship it 🙃", "drops '3'"),
        ("Ask her why the 3 tests do not pass, and then ship it 🙃", "drops 'Maria'"),
        ("Ask Maria why the 3 tests do not pass, and then ship it", "drops '🙃'"),
        ("Ask Maria why the 3 tests do pass, and then ship it 🙃", "changes a negation"),
        ("Ask Maria why the 3 tests do not pass 🙃", "drops"),
        ("Ask Maria why the 3 slow nightly network tests do not pass, and then ship it 🙃", "adds a claim"),
        ("Ask Maria why the 3 tests do not pass,, and then ship it 🙃", "is not grammatical"),
    ],
)
def test_meaning_must_be_kept(output, fault):
    text = "Ask Maria why the 3 damn tests do not pass, and then ship it 🙃"
    found = Meaning(text, [Span(20, 24, 1.0)], "en").fault(output)
    assert found is None if fault is None else fault in found


@pytest.mark.parametrize(
    ("before", "after", "broken"),
    [
        ("The referee was a complete", ", that was no penalty", True),
        ("Судья был полный", ", пенальти не было", True),
        ("Опять отправили заявку в", ".", True),
        ("Ask Ron mother-", " Swanson today", True),
        ("The job is complete,", ", and paid for", False),
        ("Стол у нас круглый,", ".", False),
    ],
)
def test_no_word_is_left_leaning_on_one_that_went(before, after, broken):
    text = f"{before} idiot{after}".replace("- ", "-")
    meaning = Meaning(text, [Span(text.index("idiot"), text.index("idiot") + 5, 1.0)], "en")
    assert meaning.fault(before.rstrip(",") + after) == ("is not grammatical" if broken else None)


def test_a_name_inside_a_toxic_phrase_must_stay():
    assert (
        Meaning("So I damn well told Maria today", [Span(5, 25, 1.0)], "en").fault("So I spoke today")
        == "drops 'Maria'"
    )


def test_a_failed_candidate_leads_to_a_wider_search():
    engine = Scripted("The idiot build fails.", "The slow build fails.", "The build fails.")
    result = rewriter(engine)("The damn build fails.", alternatives=3)
    assert (result.output, result.alternatives) == ("The slow build fails.", ["The build fails."])


def test_a_candidate_that_is_toxic_only_in_its_post_gives_way_to_the_next(monkeypatch):
    monkeypatch.setitem(globals(), "RUDE", re.compile(r"damn|Look\. The slow"))
    result = rewriter(Scripted("The slow build fails.", "The build fails."))("Look. The damn build fails.")
    assert (result.output, result.alternatives) == ("Look. The build fails.", [])


def test_a_sentence_of_one_word_and_abuse_goes_as_the_last_resort(monkeypatch):
    monkeypatch.setitem(globals(), "RUDE", re.compile(r"idiot|work\. Author"))
    assert rewriter(Scripted("Author, you erred."))("Fine work. Author, you idiot.").output == "Fine work."
    assert rewriter(Scripted("Author, no, you erred."))("Fine work. Author, no, you idiot.").output is None


def test_text_that_failed_is_never_returned():
    result = rewriter(Scripted("The idiot build fails."))("The damn build fails.")
    assert (result.output, result.reason.endswith("is still toxic")) == (None, True)


def test_the_wider_search_is_capped_for_a_post():
    engine = Scripted("The idiot build fails.")
    rewriter(engine)("The damn build fails. " * 30)
    assert sum(rows for rows, count in engine.calls if count == 10) == MOST_SEARCHES


def test_without_checks_the_decoded_text_comes_back():
    engine = Scripted("idiot", "a longer idiot")
    assert rewriter(engine)("Fine work.", check=False).output == "idiot"
    assert rewriter(engine)("Fine work.", check=False, decoding="beam-longest").output == "a longer idiot"


@pytest.mark.parametrize("choices", [{"decoding": "sample"}, {"beams": 0}, {"alternatives": 1, "check": False}])
def test_bad_options_are_refused(choices):
    with pytest.raises(InputError):
        rewriter()("text", **choices)


PIECES = [
    "the build ",
    "fails ",
    "damn ",
    "Idiot. ",
    "is late. ",
    ", ",
    "\n",
    "`a  b` ",
    '"so be it" ',
    "@kim ",
    "http://a.org/b ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_edits_give_the_output_which_keeps_stretches_and_is_final(text):
    rewrite = rewriter()
    result = rewrite(text)
    if result.output is None:
        assert result.reason
    else:
        assert apply(text, result.edits) == result.output
        assert all(text[start:end] in result.output for start, end, _ in protected(text))
        assert rewrite(result.output).status == "clean"
