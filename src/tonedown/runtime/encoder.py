"""A BERT or XLM-R encoder that runs rows of any lengths in one pass, with optional low-rank adapters.

It reads the Hub's files directly: importing transformers would double the start-up time of a score.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tonedown.errors import ModelError, first_line
from tonedown.runtime.calibrated import Calibrated, feed_forward
from tonedown.runtime.grid import Layout
from tonedown.runtime.hub import read_weights

_FIRST_POSITION = {"bert": 0, "xlm-roberta": 2}
_PREFIX = re.compile(r"^(bert|roberta)\.")


class Adapted(nn.Module):
    """A frozen linear layer plus a trainable low-rank one."""

    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base = base
        self.down = nn.Parameter(torch.randn(rank, base.in_features) / base.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(base.out_features, rank))

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x).addmm_(F.linear(x, self.down.to(x.dtype)), self.up.T.to(x.dtype))

    def merged(self) -> nn.Linear:
        return _linear(torch.addmm(self.base.weight, self.up, self.down).detach(), self.base.bias)


class Layer(nn.Module):
    def __init__(self, weights: dict[str, Tensor], prefix: str, heads: int, epsilon: float) -> None:
        super().__init__()

        def linear(*names: str) -> nn.Module:
            return _linear(*(torch.cat([weights[f"{prefix}{n}.{part}"] for n in names]) for part in ("weight", "bias")))

        self.heads = heads
        self.qkv = linear("attention.self.query", "attention.self.key", "attention.self.value")
        self.mix = linear("attention.output.dense")
        self.widen, self.narrow = linear("intermediate.dense"), linear("output.dense")
        self.activation: nn.Module = nn.GELU()
        self.first_norm = _norm(weights, prefix + "attention.output.LayerNorm", epsilon)
        self.second_norm = _norm(weights, prefix + "output.LayerNorm", epsilon)

    def forward(self, x: Tensor, grid: Layout) -> Tensor:
        x = self.first_norm(self.mix(grid.attend(self.qkv(x), self.heads)).add_(x))
        return self.second_norm(self.narrow(self.activation(self.widen(x))).add_(x))

    def products(self) -> list[Any]:
        return [self.qkv, self.mix, self.widen, self.narrow]

    def quantise(self, ranges: Tensor) -> None:
        """`ranges` holds the lowest and the highest value of each input of each product."""
        qkv, mix, widen, narrow = self.products()
        parts = ranges.split([product.in_features for product in self.products()], 1)
        self.qkv, self.mix = Calibrated(qkv.weight, qkv.bias, parts[0]), Calibrated(mix.weight, mix.bias, parts[1])
        self.widen, self.narrow = feed_forward(widen, narrow, parts[2], parts[3][1])
        self.activation = nn.Identity()


class Encoder(nn.Module):
    def __init__(self, folder: Path, layers: int | None = None) -> None:
        super().__init__()
        config, weights = _read(folder)
        self.width: int = config["hidden_size"]
        epsilon, heads = config["layer_norm_eps"], config["num_attention_heads"]
        # Not parameters: the vocabulary stays on disk, and only the rows in use are ever read.
        self.words = weights["embeddings.word_embeddings.weight"]
        positions = weights["embeddings.position_embeddings.weight"][_FIRST_POSITION[config["model_type"]] :]
        self.positions = positions.float() + weights["embeddings.token_type_embeddings.weight"][0]
        self.landmarks = [self.words, weights["encoder.layer.0.output.dense.weight"]]
        self.norm = _norm(weights, "embeddings.LayerNorm", epsilon)
        depth = min(layers or config["num_hidden_layers"], config["num_hidden_layers"])
        self.layers: Any = nn.ModuleList(
            Layer(weights, f"encoder.layer.{index}.", heads, epsilon) for index in range(depth)
        )
        self.word_head = {name: tensor for name, tensor in weights.items() if name.startswith("lm_head.")}
        self.requires_grad_(False)

    def add_adapters(self, rank: int) -> None:
        for layer in self.layers:
            for name, child in layer.named_children():
                if isinstance(child, nn.Linear):
                    setattr(layer, name, Adapted(child, rank))

    def merge_adapters(self) -> None:
        for layer in self.layers:
            for name, child in layer.named_children():
                if isinstance(child, Adapted):
                    setattr(layer, name, child.merged())

    def measure_ranges(self, passes: Iterable[object]) -> Tensor:
        """What each layer's `quantise` needs, from the passes that are made as `passes` is read."""
        seen: dict[nn.Module, list[Tensor]] = defaultdict(list)

        def note(product: nn.Module, inputs: tuple[Tensor]) -> None:
            seen[product] += inputs[0].aminmax(dim=0)

        with ExitStack() as hooks, torch.no_grad():
            for layer in self.layers:
                for product in layer.products():
                    hooks.enter_context(product.register_forward_pre_hook(note))
            list(passes)
        extremes = [torch.cat([torch.stack(seen[each]) for each in layer.products()], 1) for layer in self.layers]
        return torch.stack(torch.stack(extremes).aminmax(dim=1), 1).half().cpu()

    def quantise(self, ranges: Tensor) -> None:
        for layer, own in zip(self.layers, ranges.float(), strict=True):
            layer.quantise(own)

    def forward(self, tokens: Tensor, grid: Layout, extra: Tensor | None = None) -> Tensor:
        """The final state of each token. `extra` is added to the normalised embeddings."""
        x = self.norm((self.words[tokens] + self.positions[grid.positions]).to(self.norm.weight))
        if extra is not None:
            x = x + extra.to(x.dtype)
        x = x.new_zeros(grid.size + grid.tail, self.width).index_copy_(0, grid.cells, x)
        for layer in self.layers:
            x = layer(x, grid)
        return x.index_select(0, grid.cells)


def _read(folder: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("model_type") not in _FIRST_POSITION or config.get("hidden_act") != "gelu":
            raise ModelError(f"{folder} is not a BERT or XLM-R encoder")
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot load {folder}: {first_line(error)}") from error
    return config, {
        _PREFIX.sub("", name).replace(".gamma", ".weight").replace(".beta", ".bias"): tensor
        for name, tensor in read_weights(folder).items()
    }


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(1, 1)  # not initialised at full size, only to be overwritten
    layer.out_features, layer.in_features = weight.shape
    layer.weight, layer.bias = nn.Parameter(weight.float(), False), nn.Parameter(bias.float(), False)
    return layer


def _norm(weights: dict[str, Tensor], name: str, epsilon: float) -> nn.LayerNorm:
    norm = nn.LayerNorm(len(weights[name + ".weight"]), epsilon)
    norm.load_state_dict({part: weights[f"{name}.{part}"] for part in ("weight", "bias")})
    return norm
