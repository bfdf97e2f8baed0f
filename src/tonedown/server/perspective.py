"""Perspective's `comments:analyze`. The strings of its errors are part of the protocol: clients match on them."""

from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel
from starlette.responses import Response

from tonedown.scoring.labelled import LABELS
from tonedown.scoring.results import THRESHOLD, Verdict
from tonedown.server.discovery import document
from tonedown.server.refusals import Refusal, answer, first_problem
from tonedown.server.routes import lane_of
from tonedown.server.schemas import Utf16
from tonedown.text.language import UNDETERMINED, detect
from tonedown.text.segments import sentences

LONGEST_COMMENT, _LONGEST_ENTRY = 20_480, 2**20  # bytes
_TOXICITY = "toxicity"
_LABELS = {name.upper(): name for name in (_TOXICITY, *LABELS)} | {"TOXICITY_FAST": _TOXICITY}
_LABELS |= {f"{name.upper()}_EXPERIMENTAL": name for name in ("identity_attack", "insult", "profanity", "threat")}
# Perspective's own, which we have no model for in any language.
_OTHERS = {
    *"SEXUALLY_EXPLICIT FLIRTATION ATTACK_ON_AUTHOR ATTACK_ON_COMMENTER INCOHERENT INFLAMMATORY".split(),
    *"LIKELY_TO_REJECT OBSCENE SPAM UNSUBSTANTIAL".split(),
    *(
        f"{name}_EXPERIMENTAL"
        for name in "AFFINITY COMPASSION CURIOSITY NUANCE PERSONAL_STORY REASONING RESPECT".split()
    ),
}

router = APIRouter(tags=["Perspective"])


class _Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="forbid", allow_inf_nan=False)


class TextEntry(_Message):
    text: str | None = None
    type: str | None = None


class ArticleAndParentComment(_Message):
    article: TextEntry | None = None
    parent_comment: TextEntry | None = None


class Context(_Message):
    entries: list[TextEntry] | None = None
    article_and_parent_comment: ArticleAndParentComment | None = None


class AttributeParameters(_Message):
    score_type: str | None = None
    score_threshold: float | None = None


class _Request(_Message):
    comment: TextEntry | None = None
    context: Context | None = None
    languages: list[str] | str | None = None
    client_token: str | None = None
    session_id: str | None = None
    community_id: str | None = None


class AnalyzeCommentRequest(_Request):
    requested_attributes: dict[str, AttributeParameters | None] | None = None
    span_annotations: bool | None = None
    do_not_store: bool | None = None
    drop_unsupported_attributes: bool | None = None


class SuggestCommentScoreRequest(_Request):
    attribute_scores: dict[str, dict[str, Any]] | None = None


def _documented(example: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"content": {"application/json": {"schema": {"type": "object"}, "example": example}}}}


@router.get("/$discovery/rest")
async def discovery(request: Request, version: str = "v1alpha1") -> Response:
    """For Google's client libraries. It points them at this server."""
    if version != "v1alpha1":
        raise Refusal(404, "the only version is v1alpha1")
    return answer(document(str(request.base_url)))


@router.post(
    "/v1alpha1/comments:analyze",
    openapi_extra=_documented({"comment": {"text": "What an idiot."}, "requestedAttributes": {"TOXICITY": {}}}),
)
async def analyze(request: Request) -> Response:
    """Score a comment, in Perspective's protocol."""
    body, text = _read(AnalyzeCommentRequest, await request.body())
    if not body.requested_attributes:
        raise _invalid("Missing requested_attributes", "NO_REQUESTED_ATTRIBUTES")
    lane, detected = lane_of(request, "score"), detect(text)
    asked = [body.languages] if isinstance(body.languages, str) else body.languages or []
    attributes = _supported(body, asked, detected, (await lane.ready()).model)
    spans = sentences(text, []) if body.span_annotations else []
    spans = spans or [(0, len(text))]
    texts = list(dict.fromkeys([text, *(text[start:end] for start, end in spans)]))
    verdicts = {score.text: verdict for score, verdict in await lane.texts(THRESHOLD, texts)}
    units, scores = Utf16(text), {}
    for name, least in attributes.items():
        parts = [
            {"begin": units(start), "end": units(end), "score": score}
            for start, end in spans
            if (score := _score(verdicts[text[start:end]], name, least))
        ]
        found = {"spanScores": parts, "summaryScore": _score(verdicts[text], name, least)}
        if any(found.values()):
            scores[name] = {key: value for key, value in found.items() if value}
    result = {"attributeScores": scores, "languages": asked or [detected], "detectedLanguages": [detected]}
    return answer({key: value for key, value in (result | {"clientToken": body.client_token}).items() if value})


@router.post("/v1alpha1/comments:suggestscore", openapi_extra=_documented({"comment": {"text": "Thanks."}}))
async def suggest(request: Request) -> Response:
    """Accepted so that clients that send feedback keep working. Nothing is stored or learned."""
    body, _ = _read(SuggestCommentScoreRequest, await request.body())
    return answer({"clientToken": body.client_token} if body.client_token else {})


def _read[Body: _Request](kind: type[Body], data: bytes) -> tuple[Body, str]:
    try:
        body = kind.model_validate_json(data)
    except ValidationError as error:
        raise _invalid(f"Invalid JSON payload received. {first_problem(error.errors())}") from error
    if not (body.comment and body.comment.text):
        raise _invalid("Comment must be non-empty.", "COMMENT_EMPTY")
    if (size := len(body.comment.text.encode())) > LONGEST_COMMENT:
        message = f"Comment text was too many bytes. Value ({size}) exceeded limit ({LONGEST_COMMENT})."
        raise _invalid(message, "COMMENT_TOO_LONG")
    if body.comment.type not in (None, "PLAIN_TEXT", "TEXT_TYPE_UNSPECIFIED"):
        raise _invalid("Currently, only 'PLAIN_TEXT' comments are supported")
    entries, pair = (body.context.entries, body.context.article_and_parent_comment) if body.context else (None, None)
    if entries and pair:
        raise _invalid("Context can have either entries or article_and_parent_comment, but both fields were populated.")
    for entry in (*(entries or ()), *((pair.article, pair.parent_comment) if pair else ())):
        if entry and len((entry.text or "").encode()) > _LONGEST_ENTRY:
            raise _invalid("Context entry too long.")
    return body, body.comment.text


def _supported(body: AnalyzeCommentRequest, asked: list[str], detected: str, model: Any) -> dict[str, float]:
    """Each attribute that can be scored in the comment's languages, with its threshold."""
    attributes = {}
    for name, parameters in (body.requested_attributes or {}).items():
        given = parameters or AttributeParameters()
        if name not in _LABELS and name not in _OTHERS:
            raise _invalid(f"Unknown requested attribute: {name}")
        if given.score_type not in (None, "PROBABILITY", "SCORE_TYPE_UNSPECIFIED"):
            raise _invalid(f"Requested score type {given.score_type} is not supported by attribute {name}")
        lacking = [language for language in asked or [detected] if not _scores(model, _LABELS.get(name), language)]
        if not lacking:
            attributes[name] = given.score_threshold or 0.0
        elif not body.drop_unsupported_attributes:
            detail = {"requestedLanguages": asked} if asked else {"detectedLanguages": [detected]}
            raise _invalid(
                f"Attribute {name} does not support request languages: {', '.join(lacking)}",
                "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
                languageNotSupportedByAttributeError={**detail, "attribute": name},
            )
    return attributes


def _scores(model: Any, label: str | None, language: str) -> bool:
    code = language.lower().replace("_", "-").partition("-")[0]
    if model.languages is None:  # a classifier that does not say is trusted with any
        return code != UNDETERMINED and (label == _TOXICITY or label in getattr(model, "labels", ()))
    return code in model.languages and label in (_TOXICITY, *model.languages[code])


def _score(verdict: Verdict, attribute: str, least: float) -> dict[str, Any] | None:
    value = verdict.probability if _LABELS[attribute] == _TOXICITY else verdict.labels[_LABELS[attribute]]
    return {"value": value, "type": "PROBABILITY"} if value >= least else None


def _invalid(message: str, kind: str = "INVALID_REQUEST", **more: Any) -> Refusal:
    detail = {"@type": "type.googleapis.com/google.commentanalyzer.v1alpha1.Error", "errorType": kind, **more}
    return Refusal(400, message, [detail])
