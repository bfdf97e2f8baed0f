"""What a rewriter has to beat."""

from collections.abc import Collection, Sequence

import regex

from tonedown.rewriting.edits import apply
from tonedown.rewriting.results import Edit
from tonedown.scoring.scorer import Scorer


def delete_spans(texts: Sequence[str], scorer: Scorer) -> list[str]:
    return [
        " ".join(apply(score.text, [Edit(span.start, span.end, "") for span in score.spans]).split())
        for score in scorer(list(texts))
    ]


def delete_words(texts: Sequence[str], lexicon: Collection[str]) -> list[str]:
    listed = {word.strip().casefold() for word in lexicon}
    kept = (regex.sub(r"\w+", lambda word: "" if word[0].casefold() in listed else word[0], text) for text in texts)
    return [" ".join(text.split()) for text in kept]
