"""SIM: the cosine of two sentence embeddings, from any model in the sentence-transformers layout."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from tonedown.errors import InputError, ModelError
from tonedown.runtime.device import Runtime
from tonedown.runtime.hub import load_pretrained, locate
from tonedown.runtime.linear import freeze_for_inference
from tonedown.text.batches import by_length
from tonedown.text.inputs import encodable

_BATCH_TOKENS = 2048


class Similarity:
    def __init__(self, name: str, runtime: Runtime) -> None:
        folder = locate(name)
        self.name, self.device = name, runtime.device
        self.model = load_pretrained(AutoModel, folder, dtype=torch.float32)
        self.tokenizer = load_pretrained(AutoTokenizer, folder, split_special_tokens=True)
        freeze_for_inference(self.model, runtime)
        self.first_token = False  # else the mean of all tokens
        self.dense: list[tuple[Tensor, Tensor | None, bool]] = []
        self.known: dict[str, Tensor] = {}
        modules = folder / "modules.json"
        for module in json.loads(modules.read_bytes()) if modules.exists() else []:
            self._read_module(module["type"].rpartition(".")[2], folder / module["path"])

    def _read_module(self, kind: str, folder: Path) -> None:
        if kind in ("Transformer", "Normalize"):
            return
        config = json.loads((folder / "config.json").read_bytes())
        modes = {name for name, used in config.items() if name.startswith("pooling_mode_") and used}
        activation = config.get("activation_function", "").rpartition(".")[2]
        if kind == "Pooling" and modes in ({"pooling_mode_cls_token"}, {"pooling_mode_mean_tokens"}):
            self.first_token = "pooling_mode_cls_token" in modes
        elif kind == "Dense" and activation in ("Tanh", "Identity") and (folder / "model.safetensors").exists():
            weights = load_file(folder / "model.safetensors")
            self.dense.append((weights["linear.weight"], weights.get("linear.bias"), activation == "Tanh"))
        else:
            raise ModelError(f"{self.name}: its {kind} module is of a kind that cannot be read")

    def __call__(self, texts: Sequence[str], outputs: Sequence[str]) -> list[float]:
        self._embed([text for text in dict.fromkeys([*texts, *outputs]) if text not in self.known])
        return [float(self.known[text] @ self.known[output]) for text, output in zip(texts, outputs, strict=True)]

    @torch.inference_mode()
    def _embed(self, texts: list[str]) -> None:
        tokens = [self.tokenizer(encodable(text))["input_ids"] for text in texts]
        most = min(self.tokenizer.model_max_length, self.model.config.max_position_embeddings)
        for text, row in zip(texts, tokens, strict=True):
            if len(row) > most:
                raise InputError(
                    f"the text that starts {text[:40]!r} has {len(row)} tokens, and {self.name} reads {most}"
                )
        for rows in by_length([len(row) for row in tokens], _BATCH_TOKENS):
            batch = self.tokenizer.pad({"input_ids": [tokens[row] for row in rows]}, return_tensors="pt").to(
                self.device
            )
            states, mask = self.model(**batch).last_hidden_state.float(), batch["attention_mask"][..., None]
            vectors = (states[:, 0] if self.first_token else (states * mask).sum(1) / mask.sum(1)).cpu()
            for weight, bias, tanh in self.dense:
                vectors = F.linear(vectors, weight, bias).tanh() if tanh else F.linear(vectors, weight, bias)
            self.known.update(zip((texts[row] for row in rows), F.normalize(vectors), strict=True))
