"""Read and write the prompt folders of ruprompts and PEFT."""

import json
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from tonedown.errors import InputError, ModelError, first_line
from tonedown.packs.backbone import Backbone
from tonedown.packs.pack import MANIFEST, Pack, find_pack, new_folder
from tonedown.rewriting.template import Template, Vectors
from tonedown.runtime.hub import load_pretrained, locate


def load_prompt(name: str | Path, backbone: str | None = None, end_token: str | None = None) -> Pack:
    """A prompt in any of the three formats. The foreign ones store no end token, and may not name their backbone."""
    folder = find_pack(name)
    readers = {"prompt.json": _read_ruprompts, "adapter_config.json": _read_peft}
    manifest = next((file for file in readers if (folder / file).exists()), None)
    if manifest is None or (folder / MANIFEST).exists():
        if backbone or end_token:
            raise InputError(f"{name} is a tonedown pack, which names its own backbone and end token")
        return Pack.load(folder, "prompt")
    try:
        source, vectors, named = readers[manifest](folder, json.loads((folder / manifest).read_bytes()))
    except pickle.UnpicklingError as error:
        raise ModelError(f"{folder} holds a pickle that is damaged or more than a tensor; it was not run") from error
    except (OSError, EOFError, ValueError, KeyError, TypeError, AttributeError, RuntimeError, SafetensorError) as error:
        raise ModelError(f"{folder} is damaged: {type(error).__name__}: {first_line(error)}") from error
    template = Template.parse(source)
    if not isinstance(vectors, Tensor) or vectors.ndim != 2 or len(vectors) != template.size:
        raise ModelError(f"{folder} is damaged: its weights are not the {template.size} vectors of its template")
    if not (backbone or named.id):
        raise ModelError(f"{folder} does not name its backbone; use tonedown convert with --backbone")
    base = Backbone(backbone) if backbone else named
    # The published RuGPT-3 prompts were trained to end on <pad>, which is not that tokenizer's end token.
    end_token = end_token or ("<pad>" if manifest == "prompt.json" and "rugpt3" in base.id.lower() else None)
    settings: dict[str, Any] = {"template": template.render(), "end_token": end_token, "languages": []}
    card = f"# Soft prompt for {base.id}\n\nConverted from `{folder.name}`.\n"
    return Pack("prompt", base, settings, {"vectors": vectors.detach().float()}, card)


def _read_ruprompts(folder: Path, manifest: dict[str, Any]) -> tuple[str, Any, Backbone]:
    backbone = Backbone((manifest.get("config") or {}).get("pretrained_model_name") or "")
    return manifest["format"]["compiled_template"], _unpickle(folder / "prompt_provider.bin"), backbone


def _read_peft(folder: Path, config: dict[str, Any]) -> tuple[str, Any, Backbone]:
    if (config["peft_type"], config["task_type"]) != ("PROMPT_TUNING", "CAUSAL_LM"):
        raise ModelError(
            f"{folder} is {config['peft_type']} for {config['task_type']}, not PROMPT_TUNING for CAUSAL_LM"
        )
    safe = folder / "adapter_model.safetensors"
    weights = safetensors.torch.load_file(safe) if safe.exists() else _unpickle(folder / "adapter_model.bin")
    backbone = Backbone(config.get("base_model_name_or_path") or "", config.get("revision"))
    return f"<P*{config['num_virtual_tokens']}>{{text}}", weights["prompt_embeddings"], backbone


def _unpickle(path: Path) -> Any:
    return torch.load(path, map_location="cpu", weights_only=True)


def _write_ruprompts(pack: Pack, folder: Path) -> None:
    template, vectors = Template.parse(pack.settings["template"]), pack.weights["vectors"]
    manifest = {
        "format": {"template": template.render(), "compiled_template": template.render(lambda count: "<|P|>" * count)},
        "config": {
            "embedding_dim": vectors.shape[1],
            "prompt_length": len(vectors),
            "pretrained_model_name": pack.backbone.id,
            "is_safe": False,
        },
    }
    (folder / "prompt.json").write_text(json.dumps(manifest, indent=2), encoding="utf-8")
    torch.save(vectors.clone(), folder / "prompt_provider.bin")


def _write_peft(pack: Pack, folder: Path) -> None:
    from transformers import AutoConfig

    template, vectors = Template.parse(pack.settings["template"]), pack.weights["vectors"]
    if template != Template([Vectors(len(vectors))], "", "", []):
        raise InputError(f"PEFT can only put vectors ahead of the text, so it cannot hold {template.render()!r}")
    model = load_pretrained(AutoConfig, locate(pack.backbone.id, pack.backbone.revision)).get_text_config()
    config = {
        "peft_type": "PROMPT_TUNING",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": pack.backbone.id,
        "revision": pack.backbone.revision,
        "inference_mode": True,
        "num_virtual_tokens": len(vectors),
        "token_dim": vectors.shape[1],
        "num_transformer_submodules": 1,
        "num_attention_heads": model.num_attention_heads,
        "num_layers": model.num_hidden_layers,
    }
    (folder / "adapter_config.json").write_text(json.dumps(config, indent=2), encoding="utf-8")
    safetensors.torch.save_file({"prompt_embeddings": vectors}, folder / "adapter_model.safetensors")


_WRITERS: dict[str, Callable[[Pack, Path], None]] = {"ruprompts": _write_ruprompts, "peft": _write_peft}


def save_prompt(pack: Pack, folder: Path, layout: str) -> None:
    if layout == "tonedown":
        pack.save(folder)
    elif layout in _WRITERS:
        with new_folder(folder) as draft:
            _WRITERS[layout](pack, draft)
    else:
        raise InputError(f"unknown format {layout!r}; choose from tonedown, {', '.join(_WRITERS)}")
