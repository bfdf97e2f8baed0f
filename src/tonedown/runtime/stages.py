"""The finished parts of a long job, kept beside its output until the job is done."""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from safetensors.torch import load, save
from torch import Tensor

from tonedown.errors import InputError
from tonedown.text.files import refuse_existing, write_whole

FORMAT = 1
_RECORD, _LOCK = "job.json", "lock"


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=vars).encode()).hexdigest()


class Stages:
    """One process at a time holds it. It is removed when the job ends well, or stops with nothing to keep."""

    def __init__(self, out: Path) -> None:
        self.out = out.resolve()
        self.folder = self.out.with_name(f".{self.out.name}.unfinished")
        self.lock = FileLock(self.folder / _LOCK, blocking=False)

    def __enter__(self) -> Self:
        try:
            self.lock.acquire()
        except Timeout as error:
            raise InputError(f"another process is working on {self.out}") from error
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None or not {path.name for path in self.folder.iterdir()} - {_RECORD, _LOCK}:
            (self.folder / _RECORD).unlink(missing_ok=True)  # first, so that what a kill leaves is never resumed
            self._clear()
        self.lock.release()
        if not (self.folder / _RECORD).exists():
            shutil.rmtree(self.folder, ignore_errors=True)

    def begin(self, *identity: Any, replace: bool = False) -> None:
        """`identity` is whatever decides the result. A rerun with another one is refused."""
        path, record = self.folder / _RECORD, {"format": FORMAT, "identity": digest(*identity)}
        if not path.exists():
            if not replace:
                refuse_existing(self.out)
            self._clear()
            write_whole(path, json.dumps(record).encode())
        elif json.loads(path.read_bytes()) != record:
            raise InputError(
                f"{self.out} was begun with other data or settings; repeat that command, choose another output, "
                f"or delete {self.folder} to start again"
            )

    def load(self, name: str) -> dict[str, Tensor] | None:
        path = self.folder / f"{name}.safetensors"
        return load(path.read_bytes()) if path.exists() else None

    def save(self, name: str, tensors: dict[str, Tensor]) -> None:
        data = save({key: each.cpu().contiguous() for key, each in tensors.items()})
        write_whole(self.folder / f"{name}.safetensors", data)

    def tensors(self, name: str, work: Callable[..., dict[str, Tensor]], *args: Any) -> dict[str, Tensor]:
        """The result of `work(*args)`, which is not done twice."""
        if (found := self.load(name)) is None:
            self.save(name, found := work(*args))
        return found

    def _clear(self) -> None:
        for path in self.folder.iterdir():
            if path.name != _LOCK:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
