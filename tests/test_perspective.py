import httplib2
import pytest
from googleapiclient import discovery, errors

import tonedown

pytestmark = pytest.mark.real
TOXICITY = {"TOXICITY": {}}


@pytest.fixture(scope="module")
def comments(served):
    url = f"{served.url}/$discovery/rest?version=v1alpha1"
    assert served.get(url).json()["rootUrl"] == served.url + "/"
    options = {
        "developerKey": "any",
        "static_discovery": False,
        "cache_discovery": False,
        "http": httplib2.Http(proxy_info=None),
    }
    with discovery.build("commentanalyzer", "v1alpha1", discoveryServiceUrl=url, **options) as client:
        yield client.comments()


def analyze(comments, text, attributes=TOXICITY, **others):
    return comments.analyze(body={"comment": {"text": text}, "requestedAttributes": attributes, **others}).execute()


def test_googles_client_gets_the_librarys_scores(comments):
    text, wanted = "😀 ты идиот", tonedown.score("😀 ты идиот")
    score = {"value": wanted.toxicity, "type": "PROBABILITY"}
    found = analyze(comments, text, {"TOXICITY": {}, "INSULT": {}}, clientToken="post-17", doNotStore=True)
    assert found["attributeScores"].pop("INSULT")["summaryScore"]["value"] == wanted.labels["insult"]
    assert found == {
        "attributeScores": {
            "TOXICITY": {"spanScores": [{"begin": 0, "end": 11, "score": score}], "summaryScore": score}
        },
        "languages": ["ru"],
        "detectedLanguages": ["ru"],
        "clientToken": "post-17",
    }
    assert comments.suggestscore(body={"comment": {"text": "a"}, "clientToken": "t"}).execute() == {"clientToken": "t"}


def test_spans_are_sentences_and_thresholds_leave_scores_out(comments):
    def spans(attributes):
        found = analyze(
            comments, "Nice photo 😀. You are an idiot.", attributes, spanAnnotations=True, languages=["en-GB"]
        )
        return [(span["begin"], span["end"]) for span in found["attributeScores"]["TOXICITY"]["spanScores"]]

    assert spans(TOXICITY) == [(0, 14), (15, 32)]
    assert spans({"TOXICITY": {"scoreThreshold": 0.5}}) == [(15, 32)]
    assert "attributeScores" not in analyze(comments, "Nice photo.", {"TOXICITY": {"scoreThreshold": 0.5}})
    kept = analyze(comments, "Nice photo.", TOXICITY | {"SPAM": {}}, dropUnsupportedAttributes=True)
    assert list(kept["attributeScores"]) == ["TOXICITY"]


@pytest.mark.parametrize(
    ("text", "attributes", "others", "kind", "message"),
    [
        ("", TOXICITY, {}, "COMMENT_EMPTY", "Comment must be non-empty."),
        ("я" * 10_241, TOXICITY, {}, "COMMENT_TOO_LONG", "Value (20482) exceeded limit (20480)."),
        ("a cat", {}, {}, "NO_REQUESTED_ATTRIBUTES", "Missing requested_attributes"),
        ("a cat", {"MOOD": {}}, {}, "INVALID_REQUEST", "Unknown requested attribute: MOOD"),
        ("a cat", {"TOXICITY": {"scoreType": "RAW"}}, {}, "INVALID_REQUEST", "score type RAW"),
        (
            "a cat",
            TOXICITY,
            {"context": {"entries": [{}], "articleAndParentComment": {}}},
            "INVALID_REQUEST",
            "Context",
        ),
        ("a cat", {"SEVERE_TOXICITY": {}}, {}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "request languages: en"),
        ("a cat", TOXICITY, {"languages": ["en", "kk"]}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "languages: kk"),
        ("Das ist ein schönes Haus.", TOXICITY, {}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "languages: de"),
        ("123", TOXICITY, {}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "languages: und"),
    ],
    ids=range(10),
)
def test_errors_are_the_protocols(comments, text, attributes, others, kind, message):
    with pytest.raises(errors.HttpError) as caught:
        analyze(comments, text, attributes, **others)
    assert (caught.value.status_code, caught.value.error_details[0]["errorType"]) == (400, kind)
    assert message in caught.value.reason
