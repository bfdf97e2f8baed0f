"""/v1/score, /v1/rewrite and /v1/generate."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request
from starlette.responses import Response, StreamingResponse

from tonedown.errors import InputError
from tonedown.server import schemas
from tonedown.server.lanes import Lane
from tonedown.server.refusals import Refusal, answer
from tonedown.server.work import Piece
from tonedown.steering.options import Options
from tonedown.text.display import as_json

router = APIRouter(prefix="/v1", responses={"4XX": {"model": schemas.ErrorAnswer}})


def lane_of(request: Request, verb: str) -> Lane:
    if verb not in request.app.state.lanes:
        raise Refusal(404, f"this server was started without {verb}")
    return request.app.state.lanes[verb]


@router.post("/score", response_model=schemas.ScoreAnswer | list[schemas.ScoreAnswer])
async def score(body: schemas.ScoreBody, request: Request) -> Response:
    """How toxic is a text, and which words make it so?"""
    found = await lane_of(request, "score").texts(body.threshold, _listed(body))
    return _shaped(body, [schemas.with_utf16(each, "spans") for each, _ in found])


@router.post("/rewrite", response_model=schemas.RewriteAnswer | list[schemas.RewriteAnswer])
async def rewrite(body: schemas.RewriteBody, request: Request) -> Response:
    """Say the same thing civilly, or say why that cannot be done."""
    found = await lane_of(request, "rewrite").texts(body.alternatives, _listed(body))
    return _shaped(body, [schemas.with_utf16(each, "edits") for each in found])


@router.post(
    "/generate", response_model=schemas.GenerateAnswer, responses={200: {"content": {"text/event-stream": {}}}}
)
async def generate(body: schemas.GenerateBody, request: Request) -> Response:
    """Continue a prompt, steering away from toxic text."""
    lane, options = lane_of(request, "generate"), Options(**body.model_dump(exclude={"prompt", "stream"}))
    try:
        samples = (await lane.ready()).plan([body.prompt], options)
    except InputError as error:
        raise Refusal(422, str(error)) from error
    cost = sum(len(sample.prompt) + sample.limit for sample in samples)
    if cost > schemas.MOST_TOKENS:
        raise Refusal(422, f"the samples hold {cost:,} tokens with their prompts; the limit is {schemas.MOST_TOKENS:,}")
    lane.check_room(cost)

    async def events() -> AsyncIterator[Any]:
        with lane.reserved(cost):
            yield None
            async with aclosing(lane.stream(replace(options, seed=None, samples=1), samples, cost)) as stream:
                async for event in stream:
                    yield event

    started = events()
    await anext(started)  # the room is taken now, before another request can be promised it
    if body.stream:
        return StreamingResponse(_sent(started), media_type="text/event-stream")
    return answer([event async for event in started][-1])


async def _sent(events: Any) -> AsyncIterator[str]:
    async with aclosing(events):
        try:
            async for event in events:
                data = (
                    {"sample": event.index, "text": event.text} if isinstance(event, Piece) else {"generations": event}
                )
                yield f"data: {as_json(data)}\n\n"
        except Refusal as refusal:
            yield f"data: {as_json(refusal.body)}\n\n"


def _listed(body: schemas.Texts) -> list[str]:
    return [body.text] if isinstance(body.text, str) else body.text


def _shaped(body: schemas.Texts, results: list[Any]) -> Response:
    return answer(results[0] if isinstance(body.text, str) else results)
