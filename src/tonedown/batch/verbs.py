"""What a job does to each text, and the columns that it adds. A verb is plain data until it is loaded."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

from tonedown.batch.lines import generation_line, rewrite_line, score_line
from tonedown.errors import InputError
from tonedown.packs.pack import version_of
from tonedown.rewriting import options as rewriting
from tonedown.scoring.labelled import LABELS
from tonedown.steering import options as steering
from tonedown.text.inputs import listed

Result = dict[str, Any]  # by column, without the prefix; or "error" alone; and "line", for text output
Work = Callable[[list[str], list[int]], list[Result]]  # from texts and their row numbers


@dataclass(frozen=True, kw_only=True)
class Verb:
    name: ClassVar[str]
    chunk_rows: ClassVar[int]  # between checkpoints
    device: str | None = None
    precision: str | None = None

    @property
    def columns(self) -> dict[str, type]:
        """A `list` is written as JSON, in formats that have no lists."""
        raise NotImplementedError

    def version(self) -> str:
        """Of the packs. It also checks the options, before any work."""
        raise NotImplementedError

    def load(self) -> Work:
        raise NotImplementedError


@dataclass(frozen=True)
class Scoring(Verb):
    name, chunk_rows = "score", 2048
    pack: str = "scorer"
    threshold: float = 0.5

    @property
    def columns(self) -> dict[str, type]:
        found: dict[str, type] = {"toxicity": float, "toxic": bool, **dict.fromkeys(LABELS, float)}
        return found | {"spans": list, "language": str, "supported": bool}

    def version(self) -> str:
        from tonedown.scoring.scorer import check_threshold

        check_threshold(self.threshold)
        return version_of(self.pack)

    def load(self) -> Work:
        from tonedown.scoring.scorer import Scorer

        scorer = Scorer.from_pretrained(self.pack, device=self.device, precision=self.precision)
        return lambda texts, _: [
            {
                "toxicity": score.toxicity,
                "toxic": score.toxic,
                **score.labels,
                "spans": [vars(span) for span in score.spans],
                "language": score.language,
                "supported": score.supported,
                "line": score_line(score),
            }
            for score in scorer(texts, threshold=self.threshold)
        ]


@dataclass(frozen=True)
class Rewriting(Verb):
    name, chunk_rows = "rewrite", 512
    packs: Sequence[str] = ("editor",)
    choices: rewriting.Choices = field(default_factory=rewriting.Choices)

    @property
    def columns(self) -> dict[str, type]:
        found: dict[str, type] = {"status": str, "output": str, "reason": str, "edits": list}
        return found | {"alternatives": list} if self.choices.get("alternatives") else found

    def version(self) -> str:
        return " ".join(
            map(version_of, [*self.packs, *("scorer", "fluency") * rewriting.Options(**self.choices).check])
        )

    def load(self) -> Work:
        from tonedown.rewriting.rewriter import Rewriter

        rewriter = Rewriter.from_pretrained(*self.packs, device=self.device, precision=self.precision)
        return lambda texts, _: [
            asdict(each) | {"line": rewrite_line(each)} for each in rewriter(texts, **self.choices)
        ]


@dataclass(frozen=True)
class Generating(Verb):
    name, chunk_rows = "generate", 64
    pack: str = "steer-gpt2"
    senses: str | None = None
    choices: steering.Choices = field(default_factory=steering.Choices)

    @property
    def columns(self) -> dict[str, type]:
        """With several samples, the output is a list."""
        found: dict[str, type] = {"output": str if self.choices.get("samples", 1) == 1 else list}
        return found | {"explanation": list} if self.choices.get("explain") else found

    def version(self) -> str:
        steering.Options(**self.choices)
        return " ".join(map(version_of, filter(None, [self.pack, self.senses])))

    def load(self) -> Work:
        from tonedown.steering.generator import Generator

        generator = Generator.from_pretrained(
            self.pack, senses=self.senses, device=self.device, precision=self.precision
        )
        options = steering.Options(**self.choices)

        def work(texts: list[str], rows: list[int]) -> list[Result]:
            results = []
            for found in generator.complete(generator.plan(texts, options, rows), options):
                lists = {
                    "output": [each.text for each in found],
                    "explanation": [asdict(each)["explanation"] for each in found],
                }
                result = {name: values[0] for name, values in lists.items()} if options.samples == 1 else lists
                results.append(result | {"line": generation_line(found)})
            return results

        return work


def carefully(work: Work, texts: list[str], rows: list[int]) -> list[Result]:
    """A text that is refused gets its own error, and the others go on."""
    try:
        return work(listed(texts), rows) if texts else []
    except InputError as error:
        if len(texts) == 1:
            return [{"error": str(error)}]
    half = len(texts) // 2
    return carefully(work, texts[:half], rows[:half]) + carefully(work, texts[half:], rows[half:])
