"""A frozen Hugging Face causal model, ready to grow forests."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from threading import Lock
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AutoConfig, AutoModelForCausalLM, AutoTokenizer

from tonedown.decoding.forest import ROOT, CachedForest, Forest, Prefix, attend
from tonedown.errors import ModelError
from tonedown.packs.backbone import Backbone
from tonedown.runtime.device import Runtime
from tonedown.runtime.hub import is_backpack, load_pretrained, locate
from tonedown.runtime.linear import freeze_for_inference, place
from tonedown.text.inputs import encodable

AttentionInterface.register("tonedown", attend)

# Families whose attention is plain softmax over given positions; each is tested against `generate`.
CACHED_FAMILIES = frozenset({"gpt2", "gpt_neox", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3"})


class CausalModel:
    """Takes over `model`: its layers are replaced, so it no longer serves transformers' own `generate`."""

    def __init__(self, model: Any, tokenizer: Any, backbone: Backbone, runtime: Runtime, *, training: bool) -> None:
        self.model, self.tokenizer, self.backbone, self.runtime = model, tokenizer, backbone, runtime
        config = model.config.get_text_config()
        self.parameter_count: int = model.num_parameters()
        self.width: int = model.get_input_embeddings().weight.shape[1]
        self.context: int = getattr(config, "max_position_embeddings", None) or 2048
        self.cached = config.model_type in CACHED_FAMILIES
        self.words: Tensor = model.get_output_embeddings().weight  # E: a line for each token
        self.mean_word = self.words.detach().mean(0)
        self.size = min(len(tokenizer), len(self.words))  # of the vocabulary
        self._turn, self._encoding = Lock(), Lock()
        first = tokenizer.bos_token_id
        self.start: list[int] = [first] if tokenizer("a")["input_ids"][:1] == [first] else []  # of every text
        model.eval().requires_grad_(False)
        if self.cached:
            self.context = min(self.context, getattr(config, "sliding_window", None) or self.context)
            model.set_attn_implementation("tonedown")
            # GPT-2's logits lie near -100, where bfloat16 steps by 0.5. A shift common to all tokens changes nothing.
            model.get_output_embeddings().weight = nn.Parameter(self.words - self.mean_word, requires_grad=False)
        if self.cached and not training:
            freeze_for_inference(model.base_model, runtime)
            freeze_for_inference(model, runtime.unquantised)  # in int8, the output matrix doubles GPT-2's perplexity
        else:
            place(model, runtime)

    @classmethod
    def from_pretrained(
        cls, name: str, runtime: Runtime, *, revision: str | None = None, training: bool = False
    ) -> CausalModel:
        folder = locate(name, revision)
        config = load_pretrained(AutoConfig, folder)
        if config.is_encoder_decoder or is_backpack(folder) or _is_encoder(config):
            raise ModelError(f"{name} is not a plain causal language model")
        if getattr(config, "activation_function", None) == "gelu_new":
            config.activation_function = "gelu_pytorch_tanh"  # the same function, in one operation
        model = load_pretrained(AutoModelForCausalLM, folder, config=config, dtype=torch.float32)
        backbone = Backbone.describe(name, folder, landmarks(model))
        return cls(model, load_pretrained(AutoTokenizer, folder), backbone, runtime, training=training)

    def encode(self, text: str, *, trusted: bool = False) -> list[int]:
        """Unless the text is trusted, what looks like a special token in it stays text."""
        with self._encoding:  # the choice is a switch inside the tokenizer, which another thread could flip
            return self.tokenizer(encodable(text), add_special_tokens=False, split_special_tokens=not trusted)[
                "input_ids"
            ]

    def decode(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)

    @cached_property
    def ends(self) -> set[int]:
        """The tokens that end a text or a turn."""
        named = self.model.generation_config.eos_token_id
        return {self.tokenizer.eos_token_id, *(named if isinstance(named, list) else [named])} - {None}

    def pad(self, rows: Sequence[Sequence[int]]) -> Tensor:
        """On the right, where no real token sees it."""
        width = max(map(len, rows))
        return torch.tensor([[*row, *[0] * (width - len(row))] for row in rows], device=self.runtime.device)

    @torch.no_grad()
    def states(self, tokens: Tensor) -> Tensor:
        """The final state at each position of each row."""
        with nullcontext() if self.cached else self.hooked(None):
            return self.model.get_decoder()(input_ids=tokens, use_cache=False)[0]

    @torch.no_grad()
    def logits(self, tokens: Tensor, wanted: Tensor) -> Tensor:
        """At the positions where `wanted` is true."""
        if self.cached:
            return self.model.get_output_embeddings()(self.states(tokens)[wanted])
        with self.hooked(None):
            return self.model(input_ids=tokens, use_cache=False).logits[wanted]

    @contextmanager
    def hooked(self, hook: Callable[..., Any] | None) -> Iterator[None]:
        """The model to oneself, with a forward hook on its decoder that no other thread meets."""
        with self._turn, self.model.get_decoder().register_forward_hook(hook or (lambda *_: None), with_kwargs=True):
            yield

    def prefix(self, tokens: Sequence[int], vectors: Tensor) -> Prefix:
        """Run the tokens that every row starts with, once."""
        if not (self.cached and tokens):
            return Prefix(tokens, vectors, {})
        forest = CachedForest(self.model, Prefix([], vectors, {}))
        forest.add(0, ROOT, tokens, logits=1)
        forest.run()
        end = len(tokens)  # with no spare slots, a forest must copy these before it writes
        cache = {layer: (keys[:, :, :end], values[:, :, :end]) for layer, (keys, values) in forest.cache.items()}
        return Prefix(tokens, vectors, cache)

    def forest(self, prefix: Prefix) -> Forest:
        return (CachedForest if self.cached else Forest)(self.model, prefix)


def landmarks(model: Any) -> list[Tensor]:
    """The matrices that a fingerprint is taken from."""
    matrices = [parameter for parameter in model.base_model.parameters() if parameter.ndim == 2]
    return [model.get_input_embeddings().weight, matrices[-1]]


def _is_encoder(config: Any) -> bool:
    return any(name.endswith(("ForMaskedLM", "BertModel")) for name in config.architectures or [])
