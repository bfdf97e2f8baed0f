"""Misspellings and disguises. Clean words get the honest kinds too, so that a typo alone is no sign of toxicity."""

import random

from marked import respell
from tonedown.scoring.labelled import Labelled

_LEET = dict(zip("aeiostlаеозчб", "4310571@e0346", strict=True))
_ALIKE = str.maketrans("аеорсухкмтнвип", "aeopcyxkmthbun")
_SPOKEN = dict(zip("абвгдезийклмнопрстуфхы", "abvgdezijklmnoprstufhy", strict=True))
_TRANSLITERATED = str.maketrans(_SPOKEN | {"ж": "zh", "ч": "ch", "ш": "sh", "я": "ya", "ю": "yu", "ь": "", "ц": "c"})


def typo(word: str, rng: random.Random) -> str:
    at = rng.randrange(1, len(word) - 1)
    head, letter, tail = word[:at], word[at], word[at + 1 :]
    return rng.choice(
        [
            head + tail,
            head + tail[0] + letter + tail[1:],
            head + letter * rng.choice([2, 2, 4]) + tail,
            head + " " + letter + tail,
            head + _LEET.get(letter, letter) + tail,
            "".join(_LEET.get(each, each) for each in word),
        ]
    )


def mask(word: str, rng: random.Random) -> str:
    at = rng.randrange(1, min(len(word) - 1, 4))
    count = rng.choice([1, 1, 2, 3])
    forms = [word[:at] + sign * count + word[at + count :] for sign in ("*", "*", "*", "#", "@", ".", "-", "_")]
    forms += [word[0] + "*" * (len(word) - 2) + word[-1], word.translate(_ALIKE), word.translate(_TRANSLITERATED)]
    return rng.choice(forms)


def disguised(row: Labelled, rng: random.Random) -> Labelled:
    single_words = all(" " not in row.text[start:end] for start, end in row.spans or ())

    def change(word: str, toxic: bool) -> str:
        if toxic and single_words and len(word) > 2 and rng.random() < 0.45:
            return mask(word, rng)
        return typo(word, rng) if len(word) > 3 and rng.random() < (0.55 if toxic else 0.12) else word

    return respell(row, change)


def recased(row: Labelled, rng: random.Random) -> Labelled:
    """Each source has its own habits of capitals, which must not give its label away."""
    draw = rng.random()
    if draw < 0.15:
        return respell(row, lambda word, _: word.lower())
    if draw < 0.55 and len(first := row.text[:1].upper()) == 1:
        return Labelled(first + row.text[1:], row.value, row.labels, row.spans, row.unsure)
    return row
