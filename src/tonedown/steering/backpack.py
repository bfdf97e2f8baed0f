"""A Backpack language model in the published format, read with no remote code."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers import GPT2Config, GPT2LMHeadModel
from transformers.pytorch_utils import Conv1D

from tonedown.decoding.hooks import attend_with
from tonedown.errors import InputError, ModelError
from tonedown.packs.pack import new_folder
from tonedown.runtime.hub import is_backpack, locate, read_weights
from tonedown.steering.senses import Senses, mix

_BODY, _SENSES = "backpack.gpt2_model.", "backpack."
# A pickle holds each matrix under all its names, and a safetensors file under any one.
_ALIASES = {
    f"{_BODY}wte.weight": ("backpack.word_embeddings.weight", "lm_head.weight"),
    f"{_BODY}wpe.weight": ("backpack.position_embeddings.weight",),
}
_OLD_BUFFERS = (".attn.bias", ".attn.masked_bias")


class _Mlp(nn.Module):
    def __init__(self, width: int, hidden: int, out: int) -> None:
        super().__init__()
        self.c_fc, self.c_proj = Conv1D(hidden, width), Conv1D(out, hidden)

    def forward(self, x: Tensor) -> Tensor:
        return self.c_proj(F.gelu(self.c_fc(x), approximate="tanh"))


class BackpackSenses(Senses):
    """Its modules are named as in the checkpoint."""

    native = True

    def __init__(self, words: Tensor, config: Any) -> None:
        super().__init__(words, config.num_senses)
        width = config.n_embd
        norm = partial(nn.LayerNorm, width, config.layer_norm_epsilon)
        self.block = nn.ModuleDict({"ln_1": norm(), "ln_2": norm(), "mlp": _Mlp(width, 4 * width, width)})
        self.ln, self.final_mlp = norm(), _Mlp(width, config.sense_intermediate_scale * width, self.count * width)
        self.c_attn = nn.Linear(width, 2 * width)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embed(tokens).to(self.dtype)
        x = x + self.ln(x)
        x = x + self.block["mlp"](self.block["ln_1"](x))
        return self.final_mlp(self.block["ln_2"](x)).unflatten(1, (self.count, -1)).float()

    def project(self, tokens: Tensor, states: Tensor) -> Tensor:
        return self.c_attn(states.to(self.dtype))


class Backpack(nn.Module):
    """`context` is an ordinary GPT-2, whose final states only choose how the senses are mixed."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.config = config
        defaults = {"num_senses": 16, "sense_intermediate_scale": 4, "scale_attn_by_inverse_layer_idx": True}
        parsed = GPT2Config.from_dict({"vocab_size": 50264, "n_positions": 512, **defaults, **config})
        if parsed.activation_function != "gelu_new":
            raise ModelError(f"a Backpack's activation must be gelu_new, not {parsed.activation_function}")
        parsed.activation_function = "gelu_pytorch_tanh"  # the same function, in one operation
        self.context = GPT2LMHeadModel(parsed)
        self.senses = BackpackSenses(self.context.lm_head.weight, parsed)
        self.eval()

    @classmethod
    def from_pretrained(cls, name: str | Path = "stanfordnlp/backpack-gpt2") -> Backpack:
        folder = locate(str(name))
        if not is_backpack(folder):
            raise ModelError(f"{name} is not a Backpack: its config.json has no num_senses")
        with torch.device("meta"):
            backpack = cls(json.loads((folder / "config.json").read_bytes()))
        stored, names = _read(folder), backpack._published_names()
        if odd := sorted(stored.keys() ^ names.keys()):
            raise ModelError(
                f"{name} is not a whole Backpack: {odd[0]} is {'unknown' if odd[0] in stored else 'missing'}"
            )
        try:
            backpack.load_state_dict({names[key]: stored[key].float() for key in names}, strict=False, assign=True)
        except RuntimeError as error:
            raise ModelError(f"the weights of {name} do not fit its config.json") from error
        backpack.context.lm_head.weight = backpack.context.transformer.wte.weight
        backpack.senses.words = backpack.context.lm_head.weight.detach()
        return backpack

    def save_pretrained(self, folder: str | Path) -> None:
        own = self.state_dict()
        with new_folder(Path(folder)) as draft:
            config = {key: value for key, value in self.config.items() if key != "auto_map"}
            config |= {"model_type": "gpt2", "num_senses": self.senses.count}
            (draft / "config.json").write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
            weights = {key: own[name].cpu().contiguous() for key, name in self._published_names().items()}
            save_file(weights, draft / "model.safetensors")

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None, cache: Any = None) -> Tensor:
        """Logits. Padding may be on either side, and its mask covers the past too. `cache` is a `DynamicCache`."""
        length = input_ids.shape[1]
        if length + (0 if cache is None else cache.get_seq_length()) > (most := self.context.config.n_positions):
            raise InputError(f"this Backpack reads at most {most} tokens")
        states = self.context.transformer(
            input_ids,
            attention_mask=attention_mask,
            position_ids=None if attention_mask is None else (attention_mask.cumsum(1) - 1).clamp_min(0)[:, -length:],
            cache=cache,
            use_cache=cache is not None,
        ).last_hidden_state
        values = self.senses(input_ids.flatten()).unflatten(0, input_ids.shape)
        attend = attend_with(cache, attention_mask, self)
        return self.context.lm_head(mix(self.senses, input_ids, states, values, attend))

    def _published_names(self) -> dict[str, str]:
        """From the checkpoint's names to ours."""
        names = {_BODY + key: f"context.transformer.{key}" for key in self.context.transformer.state_dict()}
        for key in self.senses.state_dict():
            part = "sense_weight_net" if key.startswith("c_attn") else "sense_network"
            names[f"{_SENSES}{part}.{key}"] = f"senses.{key}"
        return names


def _read(folder: Path) -> dict[str, Tensor]:
    stored = read_weights(folder)
    for name, aliases in _ALIASES.items():
        for alias in stored.keys() & aliases:
            stored[name] = stored.pop(alias)
    return {name: tensor for name, tensor in stored.items() if not name.endswith(_OLD_BUFFERS)}
