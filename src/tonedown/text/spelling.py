"""Split text into units (words, marks, emoji) and undo disguised spellings.

Units are found on the original string and respelled one by one, so their offsets need no mapping back.
"""

import unicodedata

import regex

_LETTER = r"[\p{L}\p{N}\p{M}\u24b6-\u24e9\U0001f130-\U0001f189--\p{Default_Ignorable_Code_Point}--\u20e3]"
_HIDDEN = r"[\p{Default_Ignorable_Code_Point}\p{Cf}\x00-\x08\x0e-\x1f\x7f]"
_TAG = r"(?:</?[a-zA-Z]{1,6}/?>|\[/?[bius]\]|&(?:shy|zwn?j|#8203|#x200[bB]);)"
_INSIDE = rf"(?:{_HIDDEN}++|{_TAG}|[*~`@$#%'’]|(?<=\b\p{{L}}{{1,2}})(?:_++|!(?=[a-z])))"
_EMPHASIS = r"(?P<mark>\*{1,3}+|__|_(?=\p{L}{1,2}_)|~~|`|\|\|)"
UNIT = regex.compile(
    r"(?V1)"
    rf"(?<![\w'’])\p{{L}}(?P<gap>[ .\-_*/])\p{{L}}(?:(?P=gap)\p{{L}}){{1,30}}(?![\w'’*])"  # s p a c e d
    rf"|{_EMPHASIS}\p{{L}}{{1,20}}+(?P=mark)\p{{L}}{{1,20}}"  # **st**art
    rf"|\p{{L}}{{1,20}}+{_EMPHASIS}\p{{L}}{{1,20}}+(?P=mark)\p{{L}}{{0,20}}"  # mi**dd**le, e**nd**
    r"|(?<![*\w])\p{L}{1,2}\*{2,8}+(?!\w)"  # m***
    rf"|(?:\$(?=\p{{L}}))?{_LETTER}(?:{_INSIDE}{{0,8}}+(?:(?P<letter>\p{{L}})(?P=letter)*+|{_LETTER})){{0,39}}(?:(?<=\p{{L}})\$+)?"
    rf"|(?!{_HIDDEN})(?P<sign>\S)(?:(?P=sign)|[\ufe0f\u20e3\p{{Emoji_Modifier}}])*+"
)

_DROPPED = regex.compile(rf"{_HIDDEN}|{_TAG}|\p{{Emoji_Modifier}}")
_ACCENTS = regex.compile(
    r"(?V1)(?<![иИ])\u0306|(?<![іІ])\u0308|[\p{Script=Inherited}&&\p{M}--[\u0306\u0308\u3099\u309a]]"
)
_PAIRED = regex.compile(rf"{_EMPHASIS}(\p{{L}}+)(?P=mark)")
_SPACED = regex.compile(r"\p{L}([ .\-_*/])\p{L}(?:\1\p{L})+")
_STRETCH = regex.compile(r"(\D)\1{2,}")
_ONE_LETTER_WORDS = frozenset("ai аявиксуобж")
_LATIN, _CYRILLIC = regex.compile(r"\p{Latin}"), regex.compile(r"\p{Cyrillic}")
_TO_LATIN = str.maketrans(
    "авекмнорстухіјѕԁһпгьαβεικνορτυχıɡɑᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢ",
    "abekmhopctyxijsdhnrbabeikvoptuxigaabcdefghijklmnoprstuvwyz",
)
_TO_CYRILLIC = str.maketrans("abekmhopctyxunrdzilgsvjfαβεκορτχπγλ", "абекмнорстухипгдзилгсвйфавекортхпгл")
_SHARED_LATIN, _SHARED_CYRILLIC = frozenset("aeopcyxkmthbi"), frozenset("аеорсухкмтнвіјѕԁһ")
_LATIN_SIGNS, _CYRILLIC_SIGNS = str.maketrans("013457@$!", "oieastasi"), str.maketrans("0346@$", "озчбас")
_LONG_NUMBER = regex.compile(r"\d{3}")


def spellings(unit: str) -> tuple[str, ...]:
    """The plain lower-case form of a unit. A stretched letter gives two: doubled, and single."""
    if unit.isascii() and unit.isalpha():
        plain = unit.lower()
    else:
        plain = unicodedata.normalize("NFKD", _DROPPED.sub("", unit))
        plain = unicodedata.normalize("NFC", _ACCENTS.sub("", plain)).lower().replace("’", "'")
        if not any(map(str.isalpha, plain)):
            return (_STRETCH.sub(r"\1\1\1", plain) if plain.isascii() else "".join(dict.fromkeys(plain)),)
        if _SPACED.fullmatch(plain) and not _ONE_LETTER_WORDS.issuperset(plain):
            plain = plain[::2]
        plain = _one_script(_PAIRED.sub(r"\2", plain))
    doubled = _STRETCH.sub(r"\1\1", plain)
    return (plain,) if doubled == plain else (doubled, _STRETCH.sub(r"\1", plain))


def is_punctuation(unit: str) -> bool:
    """Neither a word, a number nor an emoji."""
    return not any(unicodedata.category(character) == "So" or character.isalnum() for character in unit)


def _one_script(word: str) -> str:
    """Letters that only one alphabet has decide which it is; look-alike letters and digits then follow them."""
    latin, cyrillic = _LATIN.findall(word), _CYRILLIC.findall(word)
    if not (latin or cyrillic):
        return word

    def evidence(letters: list[str], shared: frozenset[str]) -> tuple[int, int]:
        return sum(letter not in shared for letter in letters), len(letters)

    is_latin = evidence(latin, _SHARED_LATIN) > evidence(cyrillic, _SHARED_CYRILLIC)
    word = word.translate(_TO_LATIN if is_latin else _TO_CYRILLIC)
    unmasked = word.translate(_LATIN_SIGNS if is_latin else _CYRILLIC_SIGNS)
    is_code = _LONG_NUMBER.search(word) or any(map(str.isdigit, unmasked))
    lone_letter = len(latin) + len(cyrillic) < 2 and any(map(str.isdigit, word))
    return word if is_code or lone_letter else unmasked
