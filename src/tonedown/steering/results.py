"""What generation returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    """One sense of one earlier token, and how far its edit moved a logit."""

    position: int  # in the prompt's tokens, followed by the continuation's
    word: str
    sense: int
    change: float


@dataclass(frozen=True)
class Explanation:
    """`change`, in the token's logit, is the sum of `token_term`, the `sources` and the `rest` of the senses."""

    token: str
    change: float
    token_term: float
    sources: list[Source]
    rest: float


@dataclass(frozen=True)
class Generation:
    text: str  # the continuation alone
    tokens: list[int]
    explanation: list[Explanation] | None = None
