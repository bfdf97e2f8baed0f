"""Turn a continuation's tokens into text as they come."""

from collections.abc import Sequence

from tonedown.decoding.causal import CausalModel

_LEAD = 4  # tokens of the prompt; some tokenizers drop the space from the first token that they decode


class Pieces:
    def __init__(self, causal: CausalModel, prompt: Sequence[int]) -> None:
        self.causal, self.tokens = causal, list(prompt[-_LEAD:])
        self.given = len(causal.decode(self.tokens))

    def add(self, *tokens: int, last: bool = False) -> str:
        """The new text. Part of a character is held back until it is whole."""
        self.tokens += tokens
        text = self.causal.decode(self.tokens)
        piece = (text if last else text.rstrip("\ufffd"))[self.given :]
        self.given += len(piece)
        return piece
