"""Score toxic text, rewrite it civilly and steer language models away from it, on your own hardware.

Names load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tonedown.errors import InputError, ModelError, TonedownError

if TYPE_CHECKING:
    from tonedown.rewriting.results import Edit, Rewrite
    from tonedown.rewriting.rewriter import Rewriter, rewrite
    from tonedown.scoring.results import Score, Span
    from tonedown.scoring.scorer import Scorer, score
    from tonedown.steering.attachment import attach
    from tonedown.steering.backpack import Backpack
    from tonedown.steering.edits import SenseEdit
    from tonedown.steering.generator import Generator, generate
    from tonedown.steering.results import Generation
    from tonedown.steering.table import SenseTable

__version__ = "0.1.0"
__all__ = [
    "Backpack",
    "Edit",
    "Generation",
    "Generator",
    "InputError",
    "ModelError",
    "Rewrite",
    "Rewriter",
    "Score",
    "Scorer",
    "SenseEdit",
    "SenseTable",
    "Span",
    "TonedownError",
    "attach",
    "generate",
    "rewrite",
    "score",
]

_HOMES = {
    "rewriting.results": ("Edit", "Rewrite"),
    "rewriting.rewriter": ("Rewriter", "rewrite"),
    "scoring.results": ("Score", "Span"),
    "scoring.scorer": ("Scorer", "score"),
    "steering.attachment": ("attach",),
    "steering.backpack": ("Backpack",),
    "steering.edits": ("SenseEdit",),
    "steering.generator": ("Generator", "generate"),
    "steering.results": ("Generation",),
    "steering.table": ("SenseTable",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
