"""What scoring returns."""

from dataclasses import dataclass, field

THRESHOLD = 0.5


@dataclass(frozen=True)
class Span:
    """`text[start:end]`, in code points."""

    start: int
    end: int
    score: float


@dataclass(frozen=True)
class Score:
    text: str
    toxicity: float
    toxic: bool
    labels: dict[str, float]  # only those validated in the text's language
    spans: list[Span]  # empty unless the text is toxic
    language: str
    supported: bool  # false when the scorer was not trained for the language, and the toxicity is a rough guide


@dataclass(frozen=True)
class Verdict:
    """A model's own view of a text, before its language is known."""

    probability: float
    labels: dict[str, float] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)
