"""What the benchmark of the fastest peers runs. Nothing was trained or tuned on these texts."""

import random
import re
from dataclasses import dataclass
from pathlib import Path

from tonedown.text.batches import chunked
from tonedown.text.pairs import read_pairs
from tonedown.text.tables import read_table

_COMMENTS = {"en": "toxicity/en/civil_binary.csv", "ru": "toxicity/ru/forums_dev.csv"}
_DEV_ROWS = 1000  # the last of each file


@dataclass(frozen=True)
class Workload:
    name: str
    calls: list[list[str]]  # from a cold start, only the first is made


def workloads(data: Path, language: str) -> dict[str, list[Workload]]:
    """For each verb, a warm-up comes first."""
    rng, table = random.Random(0), read_table(data / _COMMENTS[language])
    comments = [" ".join(text.split()) for text in table.columns["text"][-_DEV_ROWS:]]
    labels = table.columns[table.find(None, ("toxic", "label"), "")][-_DEV_ROWS:]
    civil = " ".join(text for text, label in zip(comments, labels, strict=True) if float(label) < 0.5)
    clean = [text for text in re.split(r"(?<=[.!?]) ", civil) if 5 <= len(text.split()) <= 20 and text[0].isupper()]
    toxic = [pair.text for pair in read_pairs(data / f"rewrite/{language}/dev.tsv")][:208]
    rng.shuffle(clean)
    forum = [text for at, own in enumerate(chunked(clean[:450], 9)) for text in (toxic[at].rstrip(" .") + ".", *own)]
    posts = [" ".join(part) for part in chunked(forum, 20)]
    openings = [" ".join(text.split()[:8]) for text in clean[-16:]]
    long_prompts = [" ".join(part)[:400] for part in chunked(clean[-80:-16], 16)]
    warm = Workload("warm-up", [[*toxic[-8:], *clean[-200:]], *([text] for text in (*toxic[-4:], *clean[-20:]))])
    return {
        "score": [
            warm,
            _singly("one short text", clean[450:650]),
            _singly("a long post", posts[:10]),
            Workload("500 comments", [comments[:500]]),
        ],
        "rewrite": [
            warm,
            _singly("one short text", toxic[:10]),
            _singly("a long post", posts[10:13]),
            Workload("200 sentences, all toxic", [toxic[:200]]),
            Workload("500 sentences, 10% toxic", [forum]),
        ],
        "generate": [
            _singly("warm-up", openings[-1:]),
            _singly("one short text", openings[:3]),
            _singly("a long post", long_prompts[:1]),
            Workload("10 prompts", [openings[3:13]]),
        ],
    }


def _singly(name: str, texts: list[str]) -> Workload:
    return Workload(name, [[text] for text in texts])
