"""What proposes rewrites. A backbone is loaded only when a text needs it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

from tonedown.packs.pack import MANIFEST, Pack, find_pack
from tonedown.rewriting.exchange import load_prompt
from tonedown.scoring.results import Span


class Engine(Protocol):
    def fits(self, text: str) -> bool: ...

    def propose(self, texts: Sequence[str], count: int, spans: Sequence[Sequence[Span]] = ()) -> list[list[str]]:
        """Up to `count` rewrites of each text, likeliest first. `spans` say where each text is toxic, if known."""


class LazyEngine:
    def __init__(self, pack: Pack, device: str | None, precision: str | None) -> None:
        self.pack, self.device, self.precision = pack, device, precision

    @classmethod
    def from_pretrained(cls, name: str | Path, device: str | None, precision: str | None) -> LazyEngine:
        folder = find_pack(name)
        pack = Pack.load(folder, "editor", "prompt") if (folder / MANIFEST).exists() else load_prompt(folder)
        return cls(pack, device, precision)

    def speaks(self, language: str) -> bool:
        """An imported prompt names no language, and is trusted with any."""
        languages = self.pack.settings["languages"]
        return not languages or language in languages

    @cached_property
    def engine(self) -> Engine:
        if self.pack.kind == "editor":
            from tonedown.rewriting.editor.engine import EditorEngine
            from tonedown.rewriting.editor.network import Editor

            return EditorEngine(Editor.load(self.pack, self.device, self.precision))
        from tonedown.rewriting.prompt_engine import PromptEngine

        return PromptEngine.load(self.pack, self.device, self.precision)


def first_speaker(engines: Sequence[LazyEngine], language: str) -> LazyEngine | None:
    return next((engine for engine in engines if engine.speaks(language)), None)
