"""Metrics, baselines and reports."""

from tonedown.errors import require

require("eval", "matplotlib", "mauve", "nltk", "sacrebleu", "scipy", "sklearn")
