"""Every error that the server answers has one form, which is also Perspective's."""

from collections.abc import Sequence
from typing import Any

from starlette.responses import Response

from tonedown.text.display import as_json

_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    429: "RESOURCE_EXHAUSTED",
    499: "CANCELLED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}


class Refusal(Exception):
    def __init__(self, code: int, message: str, details: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(message)
        self.code, self.details = code, details

    @property
    def body(self) -> dict[str, Any]:
        error = {"code": self.code, "status": _STATUSES.get(self.code, "INVALID_ARGUMENT"), "message": str(self)}
        return {"error": {**error, "details": self.details} if self.details else error}

    def response(self) -> Response:
        return Response(as_json(self.body), self.code, _HEADERS.get(self.code), "application/json")


def first_problem(errors: Sequence[Any]) -> str:
    """Of pydantic's errors, without the input that caused it."""
    place = ".".join(str(part)[:60] for part in errors[0]["loc"] if part != "body")
    return f"{place or 'the body'}: {errors[0]['msg']}"


def answer(value: Any) -> Response:
    return Response(as_json(value), media_type="application/json")
