"""Propose rewrites with an editor: the likeliest markings of a sentence, each with its likeliest fills."""

from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from math import inf
from typing import NamedTuple

import torch
import torch.nn.functional as F

from tonedown.rewriting.editor.alignment import Change
from tonedown.rewriting.editor.network import LONGEST_FILL, Editor, Gap, Read
from tonedown.rewriting.editor.splice import splice
from tonedown.scoring.reader import Reading
from tonedown.scoring.results import Span
from tonedown.scoring.trunk import window_length
from tonedown.text.batches import by_length

# In nats, chosen on pairs that were held out from training.
_CHANGE_COST = 0.5  # for changing any unit, which keeps edits small
_WORDING = 0.8  # the weight of a fill's tokens: a deletion is one choice against many near-synonyms
_MOST_MARKINGS, _MOST_FILLS = 8, 4

Stretches = tuple[tuple[int, int], ...]


class _Effort(NamedTuple):
    span_bonus: float  # for changing a unit that the scorer marked
    margin: float  # a choice this far behind the best is not pursued
    doubt: float  # nor is a fill this unlikely


_EFFORTS = {1: _Effort(3.0, 1.5, 4.0), 2: _Effort(7.0, 2.5, 5.0), 4: _Effort(7.0, 5.0, 6.0)}  # from this many proposals


class EditorEngine:
    def __init__(self, editor: Editor) -> None:
        self.editor = editor

    def fits(self, text: str) -> bool:
        return window_length(self.editor.reader(text).units) <= self.editor.longest

    @torch.inference_mode()
    def propose(self, texts: Sequence[str], count: int, spans: Sequence[Sequence[Span]] = ()) -> list[list[str]]:
        readings = [self.editor.reading(text) for text in texts]
        lengths = [window_length(reading.units) for reading in readings]
        proposals: list[list[str]] = [[] for _ in texts]
        for rows in by_length(lengths, self.editor.batch_tokens):
            found = self._search([readings[row] for row in rows], [spans[row] if spans else () for row in rows], count)
            for row, options in zip(rows, found, strict=True):
                outputs = (splice(texts[row], readings[row].bounds, changes) for changes in options)
                proposals[row] = list(dict.fromkeys(outputs))[:count] or [texts[row]]
        return proposals

    def _search(self, readings: list[Reading], spans: list[Sequence[Span]], count: int) -> list[list[list[Change]]]:
        read = self.editor.read([reading.units for reading in readings])
        inside = [
            any(span.start < end and start < span.end for span in own)
            for reading, own in zip(readings, spans, strict=True)
            for start, end in reading.bounds
        ]
        effort = _EFFORTS[max(least for least in _EFFORTS if least <= count)]
        stays = F.logsigmoid(-read.marks) - effort.span_bonus * read.marks.new_tensor(inside)[:, None]
        gains = torch.stack([stays, F.logsigmoid(read.marks) - _CHANGE_COST], 2).tolist()
        markings = [
            _markings(gains[read.firsts[row] : read.firsts[row + 1]], min(count + 1, _MOST_MARKINGS), effort.margin)
            for row in range(len(readings))
        ]
        margins = {  # what is left of the margin in each gap's best marking
            Gap(row, *stretch): effort.margin - (own[0][0] - score)
            for row, own in enumerate(markings)
            for score, marked in reversed(own)
            for stretch in marked
        }
        fills = self._fills(read, margins, min(count, _MOST_FILLS), effort.doubt)
        found = []
        for row, own in enumerate(markings):
            options = []
            for score, marked in own:
                partial: list[tuple[float, list[Change]]] = [(score, [])]
                for stretch in marked:
                    grown = [
                        (total + gain, [*changes, Change(*stretch, fill)])
                        for total, changes in partial
                        for gain, fill in fills[Gap(row, *stretch)]
                    ]
                    partial = nlargest(count, grown)
                options += partial
            found.append([changes for _, changes in nlargest(2 * count, options)])
        return found

    def _fills(
        self, read: Read, margins: dict[Gap, float], width: int, doubt: float
    ) -> dict[Gap, list[tuple[float, str]]]:
        """A beam search in every gap at once."""
        vocabulary, tokenizer = self.editor.vocabulary, self.editor.reader.tokenizer
        ended: dict[Gap, list[tuple[float, str]]] = defaultdict(list)
        live = [(0.0, gap) for gap in margins]
        while live:
            stops, words = self.editor.next_tokens(read, [gap for _, gap in live])
            top = words.log_softmax(-1).topk(min(width, len(vocabulary)))
            going = F.logsigmoid(-stops)[:, None] + _WORDING * top.values
            grown: dict[Gap, list[tuple[float, Gap]]] = defaultdict(list)
            for (score, gap), stop, gains, choices in zip(
                live, F.logsigmoid(stops).tolist(), going.tolist(), top.indices.tolist(), strict=True
            ):
                root, fill = gap._replace(tokens=()), tokenizer.decode(gap.tokens).strip()
                if score + stop > -doubt and self.editor.knows(fill):
                    ended[root] = nlargest(width, [*ended[root], (score + stop, fill)])
                if len(gap.tokens) < LONGEST_FILL:
                    grown[root] += [
                        (score + gain, gap._replace(tokens=(*gap.tokens, vocabulary[choice])))
                        for gain, choice in zip(gains, choices, strict=True)
                    ]
            live = [
                (score, gap)
                for root, options in grown.items()
                for score, gap in nlargest(width, options)
                if score > max(-doubt, _bar(ended[root], width, margins[root]))
            ]
        return ended


def _bar(ended: list[tuple[float, str]], width: int, margin: float) -> float:
    """What an unfinished fill has to beat."""
    return max([-inf, *(score - margin for score, _ in ended[:1]), *(score for score, _ in ended[width - 1 :])])


def _markings(gains: list[list[list[float]]], count: int, margin: float) -> list[tuple[float, Stretches]]:
    """The best sets of stretches. `gains[unit][the one before changes][it changes]` is a log-probability."""
    paths: list[list[tuple[float, Stretches]]] = [[(0.0, ())], []]  # by whether the last unit changes
    for at, (after_kept, after_changed) in enumerate(gains):
        kept = [(score + after_kept[0], marked) for score, marked in paths[0]]
        kept += [(score + after_changed[0], marked) for score, marked in paths[1]]
        changed = [(score + after_kept[1], (*marked, (at, at + 1))) for score, marked in paths[0]]
        changed += [(score + after_changed[1], (*marked[:-1], (marked[-1][0], at + 1))) for score, marked in paths[1]]
        paths = [sorted(kept, reverse=True)[:count], sorted(changed, reverse=True)[:count]]
    best = nlargest(count, paths[0] + paths[1])
    return [path for path in best if path[0] > best[0][0] - margin]
