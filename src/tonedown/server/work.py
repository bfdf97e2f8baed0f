"""What each lane does with a batch of jobs, and how its model is loaded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, cast

from tonedown.server.lanes import Job, Lane
from tonedown.server.schemas import MOST_TOKENS
from tonedown.steering.options import Options

VERBS = ("score", "rewrite", "generate")
Loaders = Mapping[str, Callable[[], Any]]


@dataclass(frozen=True)
class Piece:
    index: int  # of the sample in its job
    text: str


def lanes_for(verbs: Sequence[str]) -> dict[str, Lane]:
    """On two cores a batch takes under a second (generation: a few), and a lone full queue about twenty."""
    lanes = [Lane("score", _score, 16_000, 600_000), Lane("rewrite", _rewrite, 3000, 100_000)]
    lanes.append(Lane("generate", _generate, 3200, MOST_TOKENS))
    return {lane.name: lane for lane in lanes if lane.name in verbs}


def loaders(score: str, rewrite: Sequence[str], generate: str, device: str | None, precision: str | None) -> Loaders:
    import tonedown

    def scorer() -> Any:
        return _warmed(tonedown.Scorer.from_pretrained(score, device=device, precision=precision))

    shared = cache(scorer)

    def rewriter() -> Any:
        found = tonedown.Rewriter.from_pretrained(*rewrite, scorer=shared(), device=device, precision=precision)
        for lazy in found.engines:
            lazy.engine.propose(["Hello there."], 1)
        return _warmed(found)

    def generator() -> Any:
        return tonedown.Generator.from_pretrained(generate, device=device, precision=precision)

    return {"score": shared, "rewrite": rewriter, "generate": generator}


def _warmed(model: Any) -> Any:
    model("Hello there.")
    return model


def _deal(jobs: list[Job], results: Sequence[Any]) -> None:
    rest = iter(results)
    for job in jobs:
        job.emit(list(islice(rest, len(job.items))))


def _score(scorer: Any, jobs: list[Job]) -> None:
    """Each text's score, and the verdict that it was made from."""
    texts, threshold = [text for job in jobs for text in job.items], jobs[0].key
    verdicts = zip(texts, scorer.model.judge(texts, threshold), strict=True)
    _deal(jobs, [(scorer.describe(text, verdict, threshold), verdict) for text, verdict in verdicts])


def _rewrite(rewriter: Any, jobs: list[Job]) -> None:
    _deal(jobs, rewriter([text for job in jobs for text in job.items], alternatives=jobs[0].key))


def _generate(generator: Any, jobs: list[Job]) -> None:
    """A `Piece` for each new bit of text, and then each job's generations."""
    options = cast(Options, jobs[0].key)
    owners = [(job, index) for job in jobs for index in range(len(job.items))]
    tokens: dict[tuple[Job, int], list[int]] = {owner: [] for owner in owners}
    samples = [job.items[index] for job, index in owners]
    for step in generator.steps(samples, options, wanted=lambda at: not owners[at][0].abandoned):
        for at, token, text in step:
            job, index = owners[at]
            tokens[job, index].append(token)
            if text:
                job.emit(Piece(index, text))
    for job in jobs:
        if not job.abandoned:
            job.emit([generator.generation(sample, tokens[job, at], options) for at, sample in enumerate(job.items)])
