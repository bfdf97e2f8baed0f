"""Prompt templates such as `<P*100>{text}<P*20>`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

from tonedown.errors import InputError

_MARKUP = re.compile(
    r"<P\*(?P<repeat>\d{1,6})>|<P>(?P<phrase>(?:(?!<P[*>]).)*?)</P>|<P>|<\|(?:\[\w+\])?P\|>", re.DOTALL
)
_BRACES = re.compile(r"\{\{|\}\}|\{(\w+)\}")


@dataclass(frozen=True)
class Vectors:
    """A run of trainable vectors, and the tokens that they start from, if any."""

    count: int
    tokens: Sequence[int] = ()


Piece = Vectors | str


@dataclass(frozen=True)
class Template:
    """`before` and `after` touch the user's text, and are tokenised together with it."""

    leading: Sequence[Piece]
    before: str
    after: str
    trailing: Sequence[Piece]

    @classmethod
    def parse(cls, source: str, encode: Callable[[str], Sequence[int]] | None = None) -> Template:
        """`encode` is needed only for `<P>words</P>`."""
        pieces: list[Piece] = []
        done = 0
        for match in _MARKUP.finditer(source):
            if match["phrase"] is None:
                vectors = Vectors(int(match["repeat"] or 1))
            elif encode is None:
                raise InputError("a saved template cannot hold <P>words</P>")
            else:
                tokens = encode(match["phrase"])
                vectors = Vectors(len(tokens), tokens)
            pieces += [source[done : match.start()], vectors]
            done = match.end()
        pieces.append(source[done:])
        literals = {index: piece for index, piece in enumerate(pieces) if isinstance(piece, str)}
        if any(re.search(r"</?P[*>]", text) for text in literals.values()):
            raise InputError(f"bad template {source!r}: write <P>, <P*20> or <P>words</P>")
        fields = [(index, match) for index, text in literals.items() for match in _BRACES.finditer(text) if match[1]]
        if len(fields) != 1:
            raise InputError(f"bad template {source!r}: it needs exactly one field, such as {{text}}")
        index, field = fields[0]
        before, after = field.string[: field.start()], field.string[field.end() :]
        template = cls(_tidy(pieces[:index]), _unescape(before), _unescape(after), _tidy(pieces[index + 1 :]))
        if not template.size:
            raise InputError(f"bad template {source!r}: it has no vectors to train")
        return template

    @property
    def runs(self) -> list[Vectors]:
        return [piece for piece in (*self.leading, *self.trailing) if isinstance(piece, Vectors)]

    @property
    def size(self) -> int:
        return sum(run.count for run in self.runs)

    def tokens(self, encode: Callable[[str], Sequence[int]]) -> tuple[list[int], list[int]]:
        """The tokens ahead of the text and behind it. Vector k is token -1 - k, which no text can produce."""
        slots = count(-1, -1)

        def lay_out(pieces: Sequence[Piece]) -> list[int]:
            tokens: list[int] = []
            for piece in pieces:
                tokens += encode(piece) if isinstance(piece, str) else [next(slots) for _ in range(piece.count)]
            return tokens

        return lay_out(self.leading), lay_out(self.trailing)

    def render(self, run: Callable[[int], str] = "<P*{}>".format) -> str:
        def join(*pieces: Piece) -> str:
            return "".join(re.sub("[{}]", r"\g<0>\g<0>", p) if isinstance(p, str) else run(p.count) for p in pieces)

        return join(*self.leading, self.before) + "{text}" + join(self.after, *self.trailing)


def _unescape(text: str) -> str:
    return _BRACES.sub(lambda match: match[0][0], text)


def _tidy(pieces: Sequence[Piece]) -> list[Piece]:
    tidy: list[Piece] = []
    for piece in pieces:
        if isinstance(piece, str):
            tidy += [_unescape(piece)] if piece else []
        elif tidy and isinstance(last := tidy[-1], Vectors) and not last.tokens and not piece.tokens:
            tidy[-1] = Vectors(last.count + piece.count)
        elif piece.count:
            tidy.append(piece)
    return tidy
