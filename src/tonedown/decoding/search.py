"""Greedy and beam search over a forest. Drafts change how many passes a search takes, never its result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch

from tonedown.decoding.drafts import draft
from tonedown.decoding.forest import ROOT, Forest

# A pass is bound by memory up to about this many tokens, so verifying them costs little more than decoding one.
_FREE_TOKENS = 64
_LONGEST_DRAFT, _SHORTEST_DRAFT = 16, 3


@dataclass(frozen=True)
class Request:
    prompt: Sequence[int]  # what follows the forest's prefix
    source: Sequence[int]  # the likeliest output, end token included
    limit: int  # new tokens, end token included


@dataclass(frozen=True)
class Decoded:
    tokens: Sequence[int]
    finished: bool  # false when it ran into its limit


@dataclass
class _Path:
    """An output so far. Its `pending` tokens, and then the draft, go into the forest below `node`."""

    node: int
    pending: Sequence[int]
    tokens: list[int] = field(default_factory=list)
    pointer: int = 0
    guess: Sequence[int] = ()
    nodes: Sequence[int] = ()  # of the last pending token and of the draft

    def queue(self, forest: Forest, row: int, request: Request, length: int) -> None:
        length = min(length, request.limit - len(self.tokens) - 1)
        self.pointer, self.guess = draft(request.source, self.tokens, self.pointer, length)
        if self.guess and self.guess[-1] == request.source[-1]:
            self.guess = self.guess[:-1]  # nothing follows the end token
        count = len(self.guess) + 1
        self.nodes = forest.add(row, self.node, [*self.pending, *self.guess], logits=count)[-count:]


def _draft_length(paths: int) -> int:
    return max(_SHORTEST_DRAFT, min(_LONGEST_DRAFT, _FREE_TOKENS // paths))


def greedy(forest: Forest, requests: Sequence[Request], end: int) -> list[Decoded]:
    live = {row: _Path(ROOT, request.prompt) for row, request in enumerate(requests)}
    done: dict[int, Decoded] = {}
    while live:
        for row, path in live.items():
            path.queue(forest, row, requests[row], _draft_length(len(live)))
        choices = iter(forest.run().max(-1).indices.tolist())
        for row, path in list(live.items()):
            chosen = [next(choices) for _ in path.nodes]
            agreed = next((i for i, token in enumerate(path.guess) if token != chosen[i]), len(path.guess))
            path.tokens += chosen[: agreed + 1]
            path.node, path.pending, path.pointer = path.nodes[agreed], [chosen[agreed]], path.pointer + agreed
            if end in path.tokens:
                done[row] = Decoded(live.pop(row).tokens[: path.tokens.index(end)], True)
            elif len(path.tokens) >= requests[row].limit:
                done[row] = Decoded(live.pop(row).tokens, False)
    return [done[row] for row in range(len(requests))]


class _Beams:
    """One row's search, ranked and stopped as transformers does it: by mean log-probability, with no early stop.

    It uses no drafts: a step needs every beam, and some beam has nearly always left the source.
    """

    def __init__(self, request: Request, width: int, end: int) -> None:
        self.request, self.width, self.end = request, width, end
        self.nodes: dict[tuple[int, ...], int] = {}
        self.live: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
        self.ended: list[tuple[float, Decoded]] = []

    def queue(self, forest: Forest, row: int) -> None:
        for _, tokens in self.live:
            parent, pending = (self.nodes[tokens[:-1]], tokens[-1:]) if tokens else (ROOT, self.request.prompt)
            self.nodes[tokens] = forest.add(row, parent, pending, logits=1)[-1]

    def advance(self, lines: Iterator[tuple[list[float], list[int]]]) -> None:
        """Takes a line for each live beam: the log-probabilities of its likeliest next tokens, and those tokens."""
        options = [
            (score + gain, tokens, token)
            for score, tokens in self.live
            for gain, token in zip(*next(lines), strict=True)
        ]
        options.sort(key=lambda option: -option[0])
        length = len(self.live[0][1]) + 1
        last = length >= self.request.limit
        for score, tokens, token in options[: self.width]:
            if token == self.end or last:
                decoded = Decoded(tokens, True) if token == self.end else Decoded((*tokens, token), False)
                self.ended.append((score / length, decoded))
        self.ended = sorted(self.ended, key=lambda entry: -entry[0])[: self.width]
        going = [option for option in options[: 2 * self.width] if option[2] != self.end][: self.width]
        self.live = [(score, (*tokens, token)) for score, tokens, token in going]
        if last or (len(self.ended) == self.width and self.live[0][0] / length <= self.ended[-1][0]):
            self.live = []


def beam(forest: Forest, requests: Sequence[Request], end: int, width: int) -> list[list[Decoded]]:
    """The `width` best outputs of each request, best first."""
    searches = [_Beams(request, width, end) for request in requests]
    while any(search.live for search in searches):
        for row, search in enumerate(searches):
            search.queue(forest, row)
        # At most one of a beam's next tokens ends it, so one more than the width is enough.
        top = torch.log_softmax(forest.run(), -1, dtype=torch.float32).topk(width + 1)
        lines = zip(top.values.tolist(), top.indices.tolist(), strict=True)
        for search in searches:
            if search.live:
                search.advance(lines)
    return [[decoded for _, decoded in search.ended] for search in searches]
