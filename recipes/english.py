"""Undo the lower-casing and the spaced-out punctuation of ParaDetox and the Jigsaw sentences."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

WORD = re.compile(r"[^\W_]+")


def detokenise(text: str) -> str:
    text = html.unescape(text).replace("’", "'")
    text = re.sub(r"(?i)(\w) ?' ?(t|s|m|re|ve|ll|d)\b", r"\1'\2", text)
    text = re.sub(r"(?i)(n) (t)\b|\b(it|that|he|she|there|what|let) (s)\b", lambda m: m[0].replace(" ", "'"), text)
    text = re.sub(r" +([.,!?;:%)])", r"\1", text)
    text = re.sub(r"([($#]) ", r"\1", text)
    text = re.sub(r"(?<=\w) - (?=\w)", "-", text)
    text = re.sub(r"(?<=\d[,.]) (?=\d)", "", text)
    return " ".join(re.sub(r",(?=[^\W\d])", ", ", text).split())


class TrueCaser:
    """Gives each word the form that it mostly has in the middle of a sentence."""

    def __init__(self, natural: Iterable[str]) -> None:
        forms: dict[str, Counter[str]] = defaultdict(Counter)
        for text in natural:
            for word in re.findall(r"(?<=[a-z,] )[^\W_]+", text):
                forms[word.lower()][word] += 1
        self.forms = {word: seen.most_common(1)[0][0] for word, seen in forms.items() if seen.total() > 1}

    def __call__(self, text: str) -> str:
        text = re.sub(r"(?<![\w'])[^\W_]+", lambda word: self.forms.get(word[0], word[0]), text.lower())
        return re.sub(r"(^\W*|[.!?] )([a-z])", lambda match: match[1] + match[2].upper(), text)
