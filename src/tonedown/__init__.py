"""Score toxic text and rewrite it civilly, on your own hardware.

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

__version__ = "0.1.0"
__all__ = [
    "Edit",
    "InputError",
    "ModelError",
    "Rewrite",
    "Rewriter",
    "Score",
    "Scorer",
    "Span",
    "TonedownError",
    "rewrite",
    "score",
]

_HOMES = {
    "rewriting.results": ("Edit", "Rewrite"),
    "rewriting.rewriter": ("Rewriter", "rewrite"),
    "scoring.results": ("Score", "Span"),
    "scoring.scorer": ("Scorer", "score"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
