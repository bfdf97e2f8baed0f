"""A queue and a thread for each verb. Requests that wait together are worked on together."""

import asyncio
import logging
import traceback
from collections.abc import AsyncGenerator, Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Condition, Thread
from typing import Any

from tonedown.errors import InputError
from tonedown.server.refusals import Refusal

_DONE = object()
_IDLE_SECONDS = 2


@dataclass(eq=False)
class Job:
    key: Hashable  # only jobs with equal keys share a batch
    items: Sequence[Any]
    cost: int
    abandoned: bool = False
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    events: asyncio.Queue[Any] = field(default_factory=asyncio.Queue)

    def emit(self, event: Any) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(self.events.put_nowait, event)


class Lane:
    """`work` emits each job's results. Costs are in characters or tokens: `batch` at once, and `capacity` in all."""

    def __init__(self, name: str, work: Callable[[Any, list[Job]], None], batch: int, capacity: int) -> None:
        self.name, self.work, self.batch, self.capacity = name, work, batch, capacity
        self.load = self.batches = 0
        self.model: Any = None
        self.loaded = asyncio.Event()
        self._waiting: list[Job] = []
        self._changed, self._closed = Condition(), False
        self._thread: Thread | None = None

    def open(self, model: Any) -> None:
        """With no model, requests are refused."""
        self.model = model
        self.loaded.set()

    def close(self) -> None:
        with self._changed:
            self._closed, thread = True, self._thread
            self._changed.notify()
        if thread:
            thread.join()

    async def ready(self) -> Any:
        await self.loaded.wait()
        if self.model is None:
            raise Refusal(503, f"the model for {self.name} could not be loaded")
        return self.model

    def check_room(self, cost: int) -> None:
        if self.load and self.load + cost > self.capacity:
            raise Refusal(429, f"the queue for {self.name} is full; try again shortly")

    @contextmanager
    def reserved(self, cost: int) -> Iterator[None]:
        self.load += cost
        try:
            yield
        finally:
            self.load -= cost

    async def stream(self, key: Hashable, items: Sequence[Any], cost: int) -> AsyncGenerator[Any]:
        """Cancelling it takes the job out of the queue, and tells work in progress that it is not wanted."""
        job = Job(key, items, cost)
        with self._changed:
            self._waiting.append(job)
            if not self._thread:
                self._thread = Thread(target=self._serve, name=self.name, daemon=True)
                self._thread.start()
            self._changed.notify()
        try:
            while (event := await job.events.get()) is not _DONE:
                if isinstance(event, Exception):
                    raise event
                yield event
        finally:
            job.abandoned = True

    async def texts(self, key: Hashable, texts: Sequence[str]) -> list[Any]:
        """A long list goes a batch at a time, so that other requests get their turn in between."""
        costs = [len(text) + 32 for text in texts]
        self.check_room(sum(costs))
        with self.reserved(sum(costs)):
            await self.ready()
            results: list[Any] = []
            cost = 0
            for end, each in enumerate(costs, 1):
                if (cost := cost + each) >= self.batch or end == len(texts):
                    async for found in self.stream(key, texts[len(results) : end], cost):
                        results += found
                    cost = 0
            return results

    def _serve(self) -> None:
        """An idle thread ends. Each has its own OpenMP team, and while teams outnumber cores, all run at half speed."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed, _IDLE_SECONDS)
                if self._closed or not self._waiting:
                    self._thread = None
                    return
                jobs = self._take()
            if jobs:
                self._run(jobs)

    def _take(self) -> list[Job]:
        jobs, rest, cost = list[Job](), [], 0
        for job in self._waiting:
            if job.abandoned:
                continue
            if not jobs or (job.key == jobs[0].key and cost + job.cost <= self.batch):
                jobs.append(job)
                cost += job.cost
            else:
                rest.append(job)
        self._waiting = rest
        return jobs

    def _run(self, jobs: list[Job]) -> None:
        self.batches += 1
        try:
            self.work(self.model, jobs)
        except InputError as error:
            if len(jobs) > 1:  # one request's fault is not the others'
                for job in jobs:
                    self._run([job])
                return
            jobs[0].emit(Refusal(422, str(error)))
        except Exception as error:
            log_failure(error)
            for job in jobs:
                job.emit(Refusal(500, "the server failed on this request"))
        for job in jobs:
            job.emit(_DONE)


def log_failure(error: Exception) -> None:
    """Where it happened, without its message, which may quote a user's text."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("tonedown").error("%s\n%s", type(error).__name__, frames)
