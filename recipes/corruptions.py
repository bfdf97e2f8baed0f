"""Damage a sentence in the ways that rewriters do."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from marked import WORD
from tonedown.scoring.labelled import Labelled

# Words that lean on a neighbour: without them, or with nothing after them, a sentence breaks.
_LEANING = frozenset(
    """a an the of to in on for with at from by about into is are was were am be been have has had and but or because if
    my your his their our very such so too as than
    в на с к по из за от для о об у до без над под при через и а но или что чтобы если потому как такой такая этот эта
    эти который которые очень свой своих""".split()
)
_NEEDED = frozenset("a an the of to in on for with at is are am be в на с к по из за от для о у до".split())
_CLASHES = [
    ("is", "are"), ("was", "were"), ("has", "have"), ("does", "do"), ("doesn't", "don't"), ("a", "an"),
    ("this", "these"), ("that", "those"), ("he", "him"), ("they", "them"), ("we", "us"), ("am", "is"),
    ("be", "been"), ("he", "they"), ("we", "he"), ("он", "они"), ("она", "он"), ("был", "были"), ("была", "был"),
    ("это", "этот"), ("этот", "эта"), ("эти", "этот"), ("я", "мы"), ("ты", "вы"),
]  # fmt: skip
_ENDING = re.compile(r"(?<=[а-я]{3})(ами|ями|ого|ему|ому|ыми|ешь|ишь|[аяоеыиую][йемхтяю]|ов|ев|л[аио]|ть|[аяоеыиую])$")

Damage = tuple[list[str], int] | None  # the words, and where the damage shows


class Corrupter:
    def __init__(self, corpus: Iterable[str], rng: random.Random) -> None:
        self.rng = rng
        counts = Counter(word for text in corpus for word in WORD.findall(text.lower()))
        self.forms: dict[str, list[str]] = defaultdict(list)
        for word in counts:
            self.forms[_ENDING.sub("", word)].append(word)
        self.clashes: dict[str, list[str]] = defaultdict(list)
        for one, other in _CLASHES:
            self.clashes[one].append(other)
            self.clashes[other].append(one)
        self.kinds = {
            "dropped words": self._drop,
            "cut ending": self._cut,
            "broken agreement": self._disagree,
            "orphaned punctuation": self._orphan,
            "jumbled words": self._jumble,
        }

    def __call__(self, text: str, kind: str | None = None) -> Labelled | None:
        kind = kind or self.rng.choices(list(self.kinds), [32, 20, 28, 10, 10])[0]
        damage = self.kinds[kind](text.split())
        if damage is None or len(damage[0]) < 2 or damage[0] == text.split():
            return None
        words, at = damage
        broken = " ".join(words)
        start = len(" ".join(words[: max(at - 1, 0)]))
        return Labelled(broken, 1.0, spans=[(start, len(" ".join(words[: at + 1])))])

    def _pick(self, spots: list[int]) -> int | None:
        return self.rng.choice(spots) if spots else None

    def _drop(self, words: list[str]) -> Damage:
        """Only what a neighbour needs: most sentences survive the loss of an adjective."""
        draw, last = self.rng.random(), len(words) - 1
        if draw < 0.35:
            at, count = self._pick([i for i in range(1, last) if words[i].lower() in _NEEDED]), 1
        elif draw < 0.8:
            ends = [
                i for i in range(1, last + 1) if i == last or words[i + 1].lower() in _LEANING or words[i][-1] in ",."
            ]
            at, count = self._pick([i for i in ends if words[i - 1].lower() in _LEANING]), 1
        else:
            at, count = self._pick([i for i in range(1, last - 2) if words[i - 1].isalpha()]), self.rng.randint(2, 3)
        if at is None:
            return None
        mark = re.sub(r".*\w", "", words[at + count - 1])
        return [*words[: at - 1], words[at - 1] + mark, *words[at + count :]], at

    def _cut(self, words: list[str]) -> Damage:
        mark = re.sub(r".*\w", "", words[-1])
        if self.rng.random() < 0.2 and (at := self._pick([i for i in range(2, len(words)) if len(words[i]) > 6])):
            return [*words[:at], words[at][: self.rng.randint(2, 4)] + mark], at
        at = self._pick([i for i in range(1, len(words) - 1) if words[i].lower() in _LEANING])
        return None if at is None else ([*words[:at], words[at] + mark], at)

    def _disagree(self, words: list[str]) -> Damage:
        def others(at: int) -> list[str]:
            word = words[at].lower()
            # A Russian ending is bound by the preposition or adjective ahead of it, or the noun behind it.
            bound = at > 0 and (words[at - 1].lower() in _LEANING or _ENDING.search(words[at - 1]))
            forms = self.forms.get(_ENDING.sub("", word), []) if bound and _ENDING.search(word) else []
            return self.clashes.get(word) or [form for form in forms if form != word]

        at = self._pick([index for index in range(len(words)) if others(index)])
        if at is None:
            return None
        other = self.rng.choice(others(at))
        return [*words[:at], other.capitalize() if words[at].istitle() else other, *words[at + 1 :]], at

    def _orphan(self, words: list[str]) -> Damage:
        at = self._pick([index for index, word in enumerate(words) if word[-1] in ",.!?" and word[0].isalpha()])
        if at is None or self.rng.random() < 0.25:
            return self.rng.choice(
                [([self.rng.choice(",,.!"), *words], 0), ([*words[:-1], words[-1].rstrip(".!?") + ","], len(words))]
            )
        return [*words[:at], words[at].rstrip(",.!?") + ",", words[at][-1], *words[at + 1 :]], at + 1

    def _jumble(self, words: list[str]) -> Damage:
        at = self._pick([i for i in range(len(words) - 1) if words[i] in _NEEDED and words[i + 1].isalpha()])
        if at is None:
            return None
        middle = [words[at + 1], words[at]] if self.rng.random() < 0.7 else [words[at], *words[at : at + 2]]
        return [*words[:at], *middle, *words[at + 2 :]], at + 1
