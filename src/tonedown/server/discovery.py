"""The discovery document that Google's clients build their methods from."""

from typing import Any

_QUERY = "key alt fields quotaUser callback access_token oauth_token uploadType upload_protocol $.xgafv".split()
_STRING, _NUMBER, _INTEGER, _BOOLEAN = ({"type": name} for name in ("string", "number", "integer", "boolean"))


def _ref(name: str) -> dict[str, Any]:
    return {"$ref": name}


def _list(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item}


def _map(name: str) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": _ref(name)}


_REQUEST = {"comment": _ref("TextEntry"), "context": _ref("Context"), "languages": _list(_STRING)}
_REQUEST |= dict.fromkeys(["clientToken", "sessionId", "communityId"], _STRING)
_SCHEMAS: dict[str, dict[str, Any]] = {
    "TextEntry": {"text": _STRING, "type": _STRING},
    "ArticleAndParentComment": {"article": _ref("TextEntry"), "parentComment": _ref("TextEntry")},
    "Context": {"entries": _list(_ref("TextEntry")), "articleAndParentComment": _ref("ArticleAndParentComment")},
    "AttributeParameters": {"scoreType": _STRING, "scoreThreshold": _NUMBER},
    "Score": {"value": _NUMBER, "type": _STRING},
    "SpanScore": {"begin": _INTEGER, "end": _INTEGER, "score": _ref("Score")},
    "AttributeScores": {"summaryScore": _ref("Score"), "spanScores": _list(_ref("SpanScore"))},
    "AnalyzeCommentRequest": {
        **_REQUEST,
        "requestedAttributes": _map("AttributeParameters"),
        **dict.fromkeys(["spanAnnotations", "doNotStore", "dropUnsupportedAttributes"], _BOOLEAN),
    },
    "AnalyzeCommentResponse": {
        "attributeScores": _map("AttributeScores"),
        "languages": _list(_STRING),
        "detectedLanguages": _list(_STRING),
        "clientToken": _STRING,
    },
    "SuggestCommentScoreRequest": {**_REQUEST, "attributeScores": _map("AttributeScores")},
    "SuggestCommentScoreResponse": {"clientToken": _STRING},
}


def document(root: str) -> dict[str, Any]:
    """`root` is this server's own address. Left as Google's, it would send users' comments there."""
    methods = {
        name: {
            "id": f"commentanalyzer.comments.{name}",
            **dict.fromkeys(["path", "flatPath"], f"v1alpha1/comments:{name}"),
            "httpMethod": "POST",
            "parameters": {},
            "parameterOrder": [],
            "request": _ref(f"{message}Request"),
            "response": _ref(f"{message}Response"),
        }
        for name, message in {"analyze": "AnalyzeComment", "suggestscore": "SuggestCommentScore"}.items()
    }
    parameters = {**dict.fromkeys(_QUERY, _STRING), "prettyPrint": _BOOLEAN}
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "protocol": "rest",
        "id": "commentanalyzer:v1alpha1",
        "name": "commentanalyzer",
        "version": "v1alpha1",
        "rootUrl": root,
        "baseUrl": root,
        "servicePath": "",
        "basePath": "",
        "batchPath": "batch",
        "parameters": {name: {**kind, "location": "query"} for name, kind in parameters.items()},
        "resources": {"comments": {"methods": methods}},
        "schemas": {name: {"id": name, "type": "object", "properties": fields} for name, fields in _SCHEMAS.items()},
    }
