"""Two chrF measures that go by one name and do not agree."""

from collections.abc import Sequence
from itertools import zip_longest

from nltk.translate.chrf_score import sentence_chrf
from sacrebleu.metrics.chrf import CHRF

from tonedown.evaluation.intervals import Estimate, bootstrap


def chrf(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> Estimate:
    """sacreBLEU's corpus chrF from 0 to 100: lower-cased, beta 1, each row against its closest reference."""
    metric = CHRF(beta=1, lowercase=True)
    # sacreBLEU's own resampling gives no percentiles, so this resamples its per-row counts.
    counts = metric._extract_corpus_statistics(outputs, list(zip_longest(*references)))
    return bootstrap(counts, lambda rows: metric._compute_score_from_stats(rows.sum(0).tolist()).score)


def organisers_chrf(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> Estimate:
    """RUSSE's, from 0 to 1: NLTK's defaults (cased, beta 3), which join a row's references into one string."""
    return bootstrap([sentence_chrf(list(row), output) for output, row in zip(outputs, references, strict=True)])
