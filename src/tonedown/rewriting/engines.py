"""What proposes rewrites. A backbone is loaded only when a text needs it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

from tonedown.packs.pack import Pack
from tonedown.rewriting.exchange import load_prompt


class Engine(Protocol):
    def fits(self, text: str) -> bool: ...

    def propose(self, texts: Sequence[str], count: int) -> list[list[str]]:
        """Up to `count` rewrites of each text, likeliest first."""


class LazyEngine:
    def __init__(self, languages: Sequence[str], load: Callable[[], Engine]) -> None:
        self.languages, self._load = languages, load

    @classmethod
    def from_pretrained(cls, name: str | Path, device: str | None, precision: str | None) -> "LazyEngine":
        pack = load_prompt(name)
        return cls(pack.settings["languages"], lambda: _prompt_engine(pack, device, precision))

    def speaks(self, language: str) -> bool:
        """An imported prompt names no language, and is trusted with any."""
        return not self.languages or language in self.languages

    @cached_property
    def engine(self) -> Engine:
        return self._load()


def _prompt_engine(pack: Pack, device: str | None, precision: str | None) -> Engine:
    from tonedown.rewriting.prompt_engine import PromptEngine

    return PromptEngine.load(pack, device, precision)
