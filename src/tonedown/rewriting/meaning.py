"""Rules that a rewrite must keep: the facts, the clauses, and tidy punctuation."""

from collections import Counter
from collections.abc import Sequence

import regex

from tonedown.rewriting.edits import apply
from tonedown.rewriting.results import Edit
from tonedown.scoring.results import Span
from tonedown.text.segments import protected

_WORD = regex.compile(r"\p{L}+(?:['’]\p{L}+)?")
_CLAUSE = regex.compile(r"[^,;:.!?()—–]+")
_NEGATION = regex.compile(
    r"(?i)(?:\b(?:not|no|never|nothing|nobody|none|neither|nor|cannot|(?:do|does|did|ca|wo|is|ai)nt|не|ни|нет|никогда)"
    r"|n ?['’] ?t)\b"
)
_FACT = regex.compile(r"(?V1)\d+(?:[.,:]\d+)*|</?[^\s<>]{1,30}>|[\p{So}\p{Sc}%]|[\p{L}--\p{Latin}--\p{Cyrillic}]")
_FACT_OR_NAME = regex.compile(_FACT.pattern + r"|(?<=[\p{Ll},] )\p{Lu}\p{Ll}+")
_CAPITALISED_NOUNS = ("de", "lb")  # languages in which a capital is no sign of a name
# Words that lean on the next one, so a clause cannot end with them.
_LEANING = (
    "an?|the|your|my|their|complete|total|utter|absolute|such|and|or|"
    "(?:полн|кругл|редкостн|форменн|конченн?)(?:ый|ая|ое|ые|ым|ой|ую)|настоящ(?:ий|ая|ие|им)|в|на|за|к|у|от|из|для|про"
)
_DEFECT = regex.compile(
    r"(?i)[,;:]\s*[,;:.!?]|^\s*[,;:.!?]|,\s*$|\(\s*\)|\"\s*\"|«\s*»|(\*\*|__|~~)\s*\1"
    rf"|\b(?:{_LEANING})\s*(?:[,;:.!?]|$)|\p{{L}}-(?!\S)|\ba [aeio]|\ban [^aeiouh\W]|\b(\p{{L}}+) \2\b"
)
# Words that carry no claim of their own, and forms of address.
_EMPTY = frozenset(
    """the and but you your you're youre yours yourself she her his him its it's they them their they're our are was
    were been being has have had does did this that that's these those what what's who how why such just all some any
    very too off out for with from into about like there here then than hey well really can will would i'm he's she's
    это эта этот эти вот как что чем кто так там тут уже еще ещё все всё вся весь она они оно его ему её них нас вас вам
    нам тебя тебе тобой твой твоя твои твоё ваш ваша ваши меня мне себя сам сама был была были было быть или для про при
    под над без какой какая какие такой такая такие просто прям даже только вообще""".split()
)


def content(text: str) -> list[str]:
    """The first letters of each word that says something, which stand in for its stem."""
    words = (word.lower().replace("’", "'") for word in _WORD.findall(text))
    return [word[:5] for word in words if len(word) > 2 and word not in _EMPTY]


class Meaning:
    """What a sentence says outside its toxic spans."""

    def __init__(self, text: str, spans: Sequence[Span], language: str) -> None:
        self.text, self.facts = text, _FACT if language in _CAPITALISED_NOUNS else _FACT_OR_NAME
        self.neutral = _blanked(text, spans)
        self.words = Counter(content(self.neutral))
        # One word beside a toxic span may go with it; a clause of its own may not.
        self.clauses = [
            words
            for clause in _CLAUSE.finditer(self.neutral)
            if len(words := content(clause[0])) > (clause[0] != text[clause.start() : clause.end()])
        ]
        # A rude word may look like a name or hold a digit. A whole phrase, or a doubtful word, may be a real one.
        brief = [span for span in spans if span.score >= 0.9 and len(text[span.start : span.end].split()) < 3]
        self.required = self._facts(_blanked(text, brief)) & self._facts(text) | _stretches(text)

    @property
    def is_empty(self) -> bool:
        return not (self.words or self.required)

    @property
    def is_slight(self) -> bool:
        """One word at most, such as a form of address."""
        return self.words.total() < 2 and not (self.required or _NEGATION.search(self.neutral))

    def fault(self, output: str) -> str | None:
        """Why `output` does not say the same, if it does not."""
        facts, words = self._facts(output) | _stretches(output), Counter(content(output))
        if lost := [fact for fact, count in self.required.items() if output.count(fact) < count]:
            return f"drops {lost[0]!r}"
        if added := [fact for fact in facts if fact.lower() not in self.text.lower()]:
            return f"adds {added[0]!r}"
        if self._changes_negation(output):
            return "changes a negation"
        if any(2 * sum(word in words for word in clause) < len(clause) for clause in self.clauses):
            return "drops a clause"
        if (self.words - words).total() > max(1, self.words.total() // 4) or not words:
            return "drops too much"
        if (words - Counter(content(self.text))).total() > 1 + (Counter(content(self.text)) - words).total():
            return "adds a claim"
        if len(_DEFECT.findall(output)) > len(_DEFECT.findall(self.text)):
            return "is not grammatical"
        return None

    def _changes_negation(self, output: str) -> bool:
        """A new one is fine only on a new word, as in "not good"."""
        known = set(content(self.text))
        found = list(_NEGATION.finditer(output))
        on_old_words = sum(known.issuperset(content(output[match.end() :])[:1]) for match in found)
        return len(found) < len(_NEGATION.findall(self.neutral)) or on_old_words > len(_NEGATION.findall(self.text))

    def _facts(self, text: str) -> Counter[str]:
        return Counter(self.facts.findall(text))


def _blanked(text: str, spans: Sequence[Span]) -> str:
    return apply(text, [Edit(span.start, span.end, " " * (span.end - span.start)) for span in spans])


def _stretches(text: str) -> Counter[str]:
    return Counter(text[start:end] for start, end, _ in protected(text))
