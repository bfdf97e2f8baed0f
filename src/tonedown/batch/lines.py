"""Each verb's result as one line of plain text."""

from typing import TYPE_CHECKING

from tonedown.text.display import one_line
from tonedown.text.inputs import encodable

if TYPE_CHECKING:
    from tonedown.rewriting.results import Rewrite
    from tonedown.scoring.results import Score
    from tonedown.steering.results import Generation


def score_notes(score: Score) -> str:
    notes = [name for name, value in score.labels.items() if score.toxic and value >= 0.5]
    return ",".join(notes if score.supported else [*notes, f"unsupported_language:{score.language}"])


def score_line(score: Score) -> str:
    spans = ",".join(f"{span.start}-{span.end}" for span in score.spans)
    return "\t".join([f"{score.toxicity:.3f}", "toxic" if score.toxic else "clean", score_notes(score), spans])


def rewrite_line(result: Rewrite) -> str:
    if result.output is None:
        return f"[declined: {result.reason}]"
    return encodable("\t".join([result.output, *result.alternatives]))


def generation_line(generations: list[Generation]) -> str:
    return "\t".join(one_line(each.text) for each in generations)
