"""A pack is a folder of `pack.json`, `weights.safetensors` and a card. Loading runs no code from it."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import safetensors.torch
from torch import Tensor

from tonedown.errors import ModelError, first_line
from tonedown.packs.backbone import Backbone
from tonedown.runtime.hub import locate, revision_of
from tonedown.text.files import refuse_existing

FORMAT = 1
SHIPPED = Path(__file__).parent / "shipped"
MANIFEST, WEIGHTS, CARD = "pack.json", "weights.safetensors", "README.md"


@dataclass(frozen=True)
class Pack:
    kind: str
    backbone: Backbone
    settings: dict[str, Any]
    weights: dict[str, Tensor]
    card: str = ""

    @classmethod
    def load(cls, folder: Path, *kinds: str) -> Pack:
        try:
            manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8-sig"))
            if manifest["format"] > FORMAT:
                raise ModelError(f"{folder} is in pack format {manifest['format']}; upgrade tonedown to read it")
            if (kind := manifest["kind"]) not in kinds:
                raise ModelError(f"{folder} is a pack of the kind {kind}, and {' or '.join(kinds)} is needed")
            data = (folder / WEIGHTS).read_bytes()
            if hashlib.sha256(data).hexdigest() != manifest["weights_sha256"]:
                raise ModelError(f"{folder} is damaged: {WEIGHTS} does not match its checksum")
            card = (folder / CARD).read_text(encoding="utf-8") if (folder / CARD).exists() else ""
            return cls(kind, Backbone(**manifest["backbone"]), manifest["settings"], safetensors.torch.load(data), card)
        except FileNotFoundError as error:
            raise ModelError(f"{folder} is not a pack: it has no {Path(error.filename).name}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{folder} is damaged: cannot read {MANIFEST} ({first_line(error)})") from error

    def save(self, folder: Path, *, replace: bool = False) -> None:
        data = safetensors.torch.save(
            {name: tensor.detach().cpu().contiguous() for name, tensor in self.weights.items()}
        )
        manifest = {
            "format": FORMAT,
            "kind": self.kind,
            "backbone": asdict(self.backbone),
            "settings": self.settings,
            "weights_sha256": hashlib.sha256(data).hexdigest(),
        }
        with new_folder(folder, replace=replace and (folder / MANIFEST).exists()) as draft:
            (draft / WEIGHTS).write_bytes(data)
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
            (draft / CARD).write_text(self.card, encoding="utf-8")


def find_pack(name: str | Path, revision: str | None = None) -> Path:
    """A shipped name, a folder or a Hub id, in that order; write `./name` for a folder named like a shipped pack."""
    shipped = sorted(path.name for path in SHIPPED.iterdir())
    if name in shipped:
        return SHIPPED / name
    if not Path(name).is_dir() and (isinstance(name, Path) or name.count("/") != 1):
        raise ModelError(f"{name}: no such folder or shipped pack ({', '.join(shipped)})")
    return locate(str(name), revision)


def split_label(name: str | Path) -> tuple[str | Path, str | None]:
    """`MODEL#LABEL` names the label to read from a classifier."""
    if isinstance(name, Path) or "#" not in name or Path(name).exists():
        return name, None
    model, label = name.rsplit("#", 1)
    return model, label


def version_of(name: str) -> str:
    """The name of a pack or a classifier, and a digest that changes when it does."""
    folder = find_pack(split_label(name)[0])
    if (folder / MANIFEST).exists():
        data = json.dumps((folder / MANIFEST).read_text(encoding="utf-8-sig")).encode()
    else:
        files = [(path.name, path.stat().st_size, path.stat().st_mtime) for path in sorted(folder.iterdir())]
        data = (revision_of(folder) or repr(files)).encode()
    return f"{folder.resolve().name if Path(name).is_dir() else name}@{hashlib.sha256(data).hexdigest()[:12]}"


@contextmanager
def new_folder(folder: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yield a draft that takes the place of `folder` only when it is whole."""
    if not replace:
        refuse_existing(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
        draft = Path(scratch, "new")
        draft.mkdir()
        yield draft
        if folder.exists():
            for kept in folder.iterdir():  # what a user has put there meanwhile
                if not (draft / kept.name).exists():
                    (shutil.copytree if kept.is_dir() else shutil.copy2)(kept, draft / kept.name)
            folder.rename(Path(scratch, "old"))
        draft.rename(folder)
