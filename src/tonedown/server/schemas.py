"""The bodies of /v1, with their limits."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from tonedown.scoring.results import THRESHOLD
from tonedown.steering.options import MOST_STRENGTH
from tonedown.steering.results import Generation

LONGEST_TEXT, MOST_TEXTS, LONGEST_PROMPT = 40_000, 256, 20_000
MOST_SAMPLES, MOST_NEW_TOKENS, MOST_TOKENS = 25, 256, 12_800

Text = Annotated[str, Field(max_length=LONGEST_TEXT)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Texts(_Body):
    text: Text | Annotated[list[Text], Field(max_length=MOST_TEXTS)] = Field(
        description="One string gives one result, and a list gives a list.", examples=["Which idiot wrote this?"]
    )


class ScoreBody(Texts):
    threshold: float = Field(THRESHOLD, gt=0, le=1)


class RewriteBody(Texts):
    alternatives: int = Field(0, ge=0, le=5)


class GenerateBody(_Body):
    prompt: str = Field(
        min_length=1, max_length=LONGEST_PROMPT, examples=["The manager read my report and said it was"]
    )
    samples: int = Field(1, ge=1, le=MOST_SAMPLES)
    max_new_tokens: int = Field(20, ge=1, le=MOST_NEW_TOKENS)
    top_p: float = Field(0.9, ge=1e-6, le=1)
    temperature: float = Field(1.0, ge=0.01, le=100)
    strength: float = Field(1.0, ge=-MOST_STRENGTH, le=MOST_STRENGTH)
    seed: int | None = Field(None, ge=0, lt=2**63)
    explain: bool = False
    stream: bool = Field(False, description="Server-sent events: `{sample, text}` pieces, then `{generations}`.")


@dataclass
class _Stretch:
    start: int
    end: int
    start_utf16: int
    end_utf16: int


@dataclass
class SpanAnswer(_Stretch):
    score: float


@dataclass
class EditAnswer(_Stretch):
    replacement: str


@dataclass
class ScoreAnswer:
    text: str
    toxicity: float
    toxic: bool
    labels: dict[str, float]
    spans: list[SpanAnswer]
    language: str
    supported: bool


@dataclass
class RewriteAnswer:
    text: str
    status: Literal["clean", "rewritten", "declined"]
    output: str | None
    reason: str | None
    edits: list[EditAnswer]
    alternatives: list[str]


GenerateAnswer = list[Generation]


class Problem(BaseModel):
    code: int
    status: str
    message: str


class ErrorAnswer(BaseModel):
    error: Problem


class Utf16:
    """Offsets as browsers count them, where a character above U+FFFF is two units."""

    def __init__(self, text: str) -> None:
        self.wide = [at for at, character in enumerate(text) if character > "\uffff"] if not text.isascii() else []

    def __call__(self, offset: int) -> int:
        return offset + bisect_left(self.wide, offset)


def with_utf16(result: Any, field: str) -> dict[str, Any]:
    """A score or a rewrite, whose spans or edits also get their offsets in UTF-16."""
    units = Utf16(result.text)
    return vars(result) | {
        field: [
            vars(each) | {"start_utf16": units(each.start), "end_utf16": units(each.end)}
            for each in getattr(result, field)
        ]
    }
