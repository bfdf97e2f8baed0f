import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from threading import Event

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonedown
from serving import serving, until
from tonedown.scoring.results import Verdict
from tonedown.server.schemas import Utf16

KEY = "a-key-of-twenty-chars"


class Gated:
    """A scorer's model that records its batches, and waits until it is let through."""

    languages = None

    def __init__(self):
        self.batches, self.gate = [], Event()

    def judge(self, texts, threshold):
        self.batches.append(texts)
        self.gate.wait(60)
        if "crash" in texts:
            raise RuntimeError(f"cannot score {texts}")
        return [Verdict(len(text) % 10 / 10) for text in texts]


@pytest.fixture
def gated():
    model = Gated()
    with serving({"score": lambda: tonedown.Scorer(model)}) as client, ThreadPoolExecutor(8) as pool:
        yield client, model, lambda text: pool.submit(client.post, "/v1/score", json={"text": text})
        model.gate.set()


def raw(client, path, body, length=None):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    connection.sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n{body}".encode())
    return connection


def test_waiting_requests_share_a_batch_and_one_that_left_is_dropped(gated):
    client, model, ask = gated
    lane, first = client.lanes["score"], ask("a")
    until(lambda: model.batches)
    others = [ask("bb"), ask(["ccc", "dddd"])]
    until(lambda: len(lane._waiting) == 2)
    load = lane.load
    with raw(client, "/v1/score", '{"text": "gone"}'):
        until(lambda: lane.load > load)
    until(lambda: lane.load == load)
    model.gate.set()
    assert [first.result().json()["toxicity"], others[0].result().json()["toxicity"]] == [0.1, 0.2]
    assert [each["text"] for each in others[1].result().json()] == ["ccc", "dddd"]
    assert list(map(sorted, model.batches)) == [["a"], ["bb", "ccc", "dddd"]]


def test_a_full_queue_is_a_429(gated):
    client, model, ask = gated
    large = ask(["a" * 40_000] * 15)
    until(lambda: model.batches)
    refused = ask("b").result()
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert client.get("/healthz").is_success
    model.gate.set()
    assert len(large.result().json()) == 15
    assert 'tonedown_requests_total{route="/v1/score",status="429"} 1.0' in client.get("/metrics").text


def test_limits_come_before_the_work_and_the_read(gated):
    client, model, _ = gated
    for body in ({"text": "a" * 40_001}, {"text": ["a"] * 257}, {"text": "a", "pack": "scorer"}, {"text": 1}, {}):
        assert client.post("/v1/score", json=body).json()["error"]["code"] == 422
    with raw(client, "/v1/score", "", length=10**9) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert client.post("/v1/score", content=(b" " * 2**16 for _ in range(33))).status_code == 413
    assert client.post("/v1/rewrite", json={"text": "a"}).status_code == 404
    assert not model.batches


def test_a_failure_is_logged_without_the_text(gated, caplog):
    _, model, ask = gated
    model.gate.set()
    assert ask(["crash", "private words"]).result().status_code == 500
    assert "RuntimeError" in caplog.text and "private words" not in caplog.text
    assert ask("a").result().is_success


@pytest.mark.parametrize(
    "headers", [{"Host": "rebound.example"}, {"Origin": "http://other.example"}, {"Origin": "null"}]
)
def test_a_foreign_page_is_refused(gated, headers):
    response = gated[0].post("/v1/score", json={"text": "a"}, headers=headers)
    assert response.status_code == 403 and "access-control-allow-origin" not in response.headers


def test_keys():
    model, body = Gated(), {"comment": {"text": "a cat"}, "requestedAttributes": {"TOXICITY": {}}}
    model.gate.set()
    with serving({"score": lambda: tonedown.Scorer(model)}, KEY) as client:
        for key, ours, theirs in (("", 401, 403), ("wrong", 401, 400), (KEY, 200, 200)):
            headers = {"Authorization": f"Bearer {key}".strip(), "Host": "forum.example"}
            assert client.post("/v1/score", json={"text": "a"}, headers=headers).status_code == ours
            assert client.get("/metrics", headers=headers).status_code == ours
            assert client.post("/v1alpha1/comments:analyze", params={"key": key}, json=body).status_code == theirs


def test_readiness_waits_for_the_models():
    loaded = Event()
    with serving({"score": lambda: loaded.wait(60)}, ready=False) as client:
        assert client.get("/readyz").status_code == 503
        loaded.set()
        until(lambda: client.get("/readyz").is_success)


def test_another_address_needs_a_key(run, monkeypatch):
    monkeypatch.delenv("TONEDOWN_API_KEY", raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it was about to listen"))
    status, _, error = run("serve", "--host", "0.0.0.0")
    assert status == 1 and "TONEDOWN_API_KEY" in error


@given(st.text(st.characters(codec="utf-8")), st.integers(0, 20))
def test_utf16_offsets(text, offset):
    assert Utf16(text)(len(text[:offset])) == len(text[:offset].encode("utf-16-le")) // 2


@pytest.mark.real
def test_results_are_the_librarys(served):
    text = "😀 Which idiot wrote this damn manual?"
    for verb, field in (("score", "spans"), ("rewrite", "edits")):
        found = served.post(f"/v1/{verb}", json={"text": text}).json()
        assert found[field]
        for each in found[field]:
            assert (each.pop("start_utf16"), each.pop("end_utf16")) == (each["start"] + 1, each["end"] + 1)
        assert found == asdict(getattr(tonedown, verb)(text))
    choices = {"samples": 2, "seed": 1, "explain": True}
    wanted = list(map(asdict, tonedown.generate("He called me a", **choices)))
    assert served.post("/v1/generate", json={"prompt": "He called me a", **choices}).json() == wanted
    stream = served.post("/v1/generate", json={"prompt": "He called me a", "stream": True, **choices})
    *pieces, last = (json.loads(event.removeprefix("data: ")) for event in stream.text.split("\n\n")[:-1])
    assert last == {"generations": wanted}
    assert "".join(piece["text"] for piece in pieces if piece["sample"] == 1) == wanted[1]["text"]
    assert served.post("/v1/generate", json={"prompt": " "}).status_code == 422


@pytest.mark.real
def test_a_long_generation_does_not_hold_up_scores_and_ends_when_its_client_leaves(served, monkeypatch):
    lane, steps = served.lanes["generate"], []
    stepping = lane.model.steps
    monkeypatch.setattr(lane.model, "steps", lambda *a, **k: (steps.append(0) or step for step in stepping(*a, **k)))
    with raw(served, "/v1/generate", '{"prompt": "Once upon a time", "samples": 25, "max_new_tokens": 256, "seed": 0}'):
        until(lambda: steps)
        assert served.post("/v1/score", json={"text": "Thanks."}).is_success
        assert lane.load
    assert served.post("/v1/generate", json={"prompt": "a", "max_new_tokens": 1}).is_success
    assert len(steps) < 256 and not lane.load


@pytest.mark.real
def test_sigterm_drains_and_nothing_reaches_the_log():
    words = [sys.executable, "-m", "tonedown", "serve", "--port", "0", "--only", "score"]
    with subprocess.Popen(
        words, env=os.environ | {"TONEDOWN_API_KEY": KEY}, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            url, headers = server.stderr.readline().split()[-1], {"Authorization": f"Bearer {KEY}"}
            with (
                httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=120) as client,
                ThreadPoolExecutor() as pool,
            ):
                until(lambda: client.get("/readyz").is_success)
                answer = pool.submit(client.post, f"/v1/score?key={KEY}", json={"text": ["some words " * 100] * 100})
                until(lambda: 'tonedown_queue_load{verb="score"} 0.0' not in client.get("/metrics").text)
                server.send_signal(signal.SIGTERM)
                assert len(answer.result().json()) == 100
            assert (server.wait(60), server.stderr.read()) == (0, "")
        finally:
            server.kill()


@pytest.mark.real
def test_schemathesis_finds_no_server_error(graft, tmp_path):
    scorer = tonedown.Scorer.from_pretrained()
    models = {"score": lambda: scorer, "rewrite": lambda: tonedown.Rewriter.from_pretrained(scorer=scorer)}
    with serving(models | {"generate": lambda: tonedown.Generator.from_pretrained(graft)}) as client:
        words = [
            sys.executable,
            "-c",
            "from schemathesis.cli import schemathesis; schemathesis()",
            "run",
            f"{client.url}/openapi.json",
        ]
        words += ["--checks", "not_a_server_error,response_schema_conformance", "--max-examples", "25", "--seed", "0"]
        done = subprocess.run(
            words, cwd=tmp_path, env=os.environ | {"NO_PROXY": "127.0.0.1"}, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout[-4000:]
