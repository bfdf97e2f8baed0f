"""The one training loop."""

from tonedown.errors import require

require("train", "accelerate")
