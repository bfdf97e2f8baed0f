"""An encoder's tokens, from its SentencePiece model if it has XLM-R's, and from tokenizer.json if not."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Protocol

import tokenizers
from sentencepiece import SentencePieceProcessor

from tonedown.errors import ModelError, first_line


class Tokenizer(Protocol):
    first: int  # of every window
    last: int
    space: int | None
    mask: int | None
    special: set[int]

    def encode(self, text: str) -> list[int]: ...
    def decode(self, tokens: Sequence[int]) -> str: ...


class _Pieces:
    """The same tokens as tokenizer.json gives, in half the start-up time and a quarter of the memory.

    XLM-R puts <s>, <pad>, </s> and <unk> first, which moves each piece up by one, and <mask> last.
    """

    def __init__(self, model: bytes) -> None:
        self.pieces = SentencePieceProcessor(model_proto=model)
        self.first, self.last, self.unknown = 0, 2, 3
        self.space: int | None = self.pieces.piece_to_id("▁") + 1
        self.mask: int | None = len(self.pieces) + 1
        self.special = {0, 1, 2, 3, len(self.pieces) + 1}

    def encode(self, text: str) -> list[int]:
        return [piece + 1 if piece else self.unknown for piece in self.pieces.encode(text)]

    def decode(self, tokens: Sequence[int]) -> str:
        return self.pieces.decode([token - 1 for token in tokens if token not in self.special]) or ""


class _Tokens:
    def __init__(self, path: Path) -> None:
        self.tokenizer = tokenizers.Tokenizer.from_file(str(path))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.first, self.last = self.tokenizer.encode("").ids
        self.space, self.mask = map(self.tokenizer.token_to_id, ("▁", "<mask>"))
        self.special = set(self.tokenizer.get_added_tokens_decoder())

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(list(tokens))


_pieces = lru_cache(2)(_Pieces)  # by content: the scorer's backbone and the editor's share theirs
_LOADING = Lock()


def load_tokenizer(folder: Path) -> Tokenizer:
    if (model := folder / "sentencepiece.bpe.model").exists():
        try:
            with _LOADING:
                return _pieces(model.read_bytes())
        except RuntimeError as error:
            raise ModelError(f"cannot load {model}: {first_line(error)}") from error
    if not (folder / "tokenizer.json").exists():
        raise ModelError(f"{folder} has no tokenizer.json")
    return _Tokens(folder / "tokenizer.json")
