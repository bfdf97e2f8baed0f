"""Turn a folder or Hub id into local files, with no network call when they are cached."""

import json
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from tonedown.errors import ModelError, first_line

_MANIFESTS = ["config.json", "pack.json", "prompt.json", "adapter_config.json"]
_SUPPORT = ["*.json", "*.txt", "*.model", "*.jinja"]
_WEIGHTS = [["*.safetensors"], ["pytorch_model*.bin", "prompt_provider.bin", "adapter_model.bin"]]
_EXPORTS = ["onnx/*", "openvino/*", "coreml/*"]


def locate(name: str, revision: str | None = None) -> Path:
    """The folder of a model, a pack or a prompt."""
    if Path(name).is_dir():
        return Path(name)
    return cached(name, revision) or _download(name, revision)


def revision_of(folder: Path) -> str | None:
    """The commit of a folder in the Hub cache."""
    return folder.name if folder.parent.name == "snapshots" else None


def is_backpack(folder: Path) -> bool:
    """A Backpack's config calls it a GPT-2, and transformers would load it as one, with random layers."""
    path = folder / "config.json"
    try:
        config = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise ModelError(f"{path} is damaged: {first_line(error)}") from error
    return "num_senses" in config or any("Backpack" in name for name in config.get("architectures") or ())


def cached(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with _named(name):
        paths = [try_to_load_from_cache(name, file, revision=revision) for file in _MANIFESTS]
    folder = next((Path(path).parent for path in paths if isinstance(path, str)), None)
    if folder is None:
        return None
    # Weights are fetched last, so an interrupted download lacks them or one of their shards.
    weights = [*folder.glob("*.safetensors"), *folder.glob("*.bin")]
    shards = [int(path.stem.rpartition("-of-")[2]) for path in weights if "-of-" in path.stem]
    return folder if weights and len(shards) >= max(shards, default=0) else None


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars, enable_progress_bars

    fetch: Any = partial(snapshot_download, name, revision=revision, ignore_patterns=_EXPORTS)
    chosen = "HF_HUB_DISABLE_PROGRESS_BARS" in os.environ  # by the user
    if not chosen:
        disable_progress_bars()
    with _named(name):
        for patterns in _WEIGHTS:
            if weights := fetch(allow_patterns=patterns, dry_run=True):
                megabytes = sum(file.file_size for file in weights) / 1e6
                sys.stderr.write(f"Downloading {name}, once: {megabytes:,.0f} MB\n")
                fetch(allow_patterns=_SUPPORT)
                if not chosen and sys.stderr.isatty():
                    enable_progress_bars()
                return Path(fetch(allow_patterns=patterns))
    raise ModelError(f"{name} has no weights in safetensors or PyTorch files")


@contextmanager
def _named(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.HFValidationError as error:
        raise ModelError(f"{name}: no such folder, and not a Hub id") from error
    except (errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled, errors.DryRunError) as error:
        raise ModelError(
            f"{name} is not cached, and the Hugging Face Hub is unreachable, lacks it or refuses it"
        ) from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        raise ModelError(f"{name}: no such folder, and the Hugging Face Hub answered {status} for it") from error


def read_weights(folder: Path) -> dict[str, Any]:
    """A checkpoint's tensors by name. A pickle may hold nothing else."""
    import torch
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        if (folder / "model.safetensors").exists():
            return load_file(folder / "model.safetensors")
        return torch.load(folder / "pytorch_model.bin", map_location="cpu", weights_only=True)
    except (OSError, ValueError, RuntimeError, SafetensorError, pickle.UnpicklingError) as error:
        raise ModelError(f"cannot load {folder}: {first_line(error)}") from error


def load_pretrained(auto_class: Any, folder: Path, **options: Any) -> Any:
    """`from_pretrained` with no remote code, no chatter, and no silently random weights."""
    from safetensors import SafetensorError
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    is_model = auto_class.__name__.startswith("AutoModel")
    if is_model:
        options["output_loading_info"] = True
    try:
        loaded = auto_class.from_pretrained(folder, trust_remote_code=False, **options)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise ModelError(f"cannot load {folder}: {first_line(error)}") from error
    if not is_model:
        return loaded
    model, report = loaded
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise ModelError(f"{folder} is not a {type(model).__name__}: it has no weights for {missing[0]}")
    return model
