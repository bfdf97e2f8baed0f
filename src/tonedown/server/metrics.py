"""Prometheus metrics. Labels hold only our own route names, never anything that a client wrote."""

from collections.abc import Iterable
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import Scope

from tonedown.server.lanes import Lane


class Metrics:
    def __init__(self, lanes: Iterable[Lane]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("tonedown_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.seconds = Histogram("tonedown_request_seconds", "Time to answer.", ["route"], registry=registry)
        for name, meaning in {
            "load": "Characters or tokens that are queued or being worked on.",
            "capacity": "The load above which requests are refused.",
            "batches": "Batches worked on so far.",
        }.items():
            gauge = Gauge(f"tonedown_queue_{name}", meaning, ["verb"], registry=registry)
            for lane in lanes:
                gauge.labels(lane.name).set_function(partial(getattr, lane, name))

    def observe(self, scope: Scope, status: int, seconds: float) -> None:
        route = scope["path"] if "route" in scope and not scope.get("path_params") and status != 404 else "other"
        self.requests.labels(route, status).inc()
        self.seconds.labels(route).observe(seconds)
