"""Load a causal model with its senses: a Backpack, or a graft on its backbone."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoTokenizer

from tonedown.decoding.causal import CausalModel, landmarks
from tonedown.decoding.sampling import Sampler
from tonedown.errors import InputError, ModelError
from tonedown.packs.backbone import Backbone
from tonedown.packs.pack import MANIFEST, Pack, find_pack
from tonedown.runtime.device import Runtime
from tonedown.runtime.hub import is_backpack, load_pretrained, locate
from tonedown.steering.graft import Graft
from tonedown.steering.mixer import Mixer
from tonedown.steering.senses import Senses

_BACKPACK_TOKENIZER, _BACKPACK_TOKENS = "openai-community/gpt2", 50257
_SOUND_IN_INT8 = {"openai-community/gpt2"}  # measured to lose under 2% of perplexity
_PLACEHOLDER = "\x00text\x00"


@dataclass(frozen=True)
class SenseModel:
    causal: CausalModel
    senses: Senses

    @classmethod
    def from_pretrained(
        cls, name: str | Path, device: str | None = None, precision: str | None = None, revision: str | None = None
    ) -> SenseModel:
        runtime, folder = Runtime.choose(device, precision), find_pack(name, revision)
        if is_backpack(folder):
            causal, senses = _backpack(str(name), folder, runtime)
        elif (folder / "config.json").exists() and not (folder / MANIFEST).exists():
            raise ModelError(f"{name} has no senses; give it some with: tonedown train graft --backbone {name} -o OUT")
        else:
            pack = Pack.load(folder, "graft")
            if runtime.precision == "float32" and pack.backbone.id in _SOUND_IN_INT8:
                runtime = Runtime.choose(device, precision, int8=True)
            causal = CausalModel.from_pretrained(pack.backbone.id, runtime, revision=pack.backbone.revision)
            pack.backbone.check(causal.backbone)
            senses = load_graft(name, folder, pack, causal.words)
        return cls(causal, senses.for_inference(runtime))

    @property
    def device(self) -> torch.device:
        return self.causal.runtime.device

    def encode(self, prompt: str, chat: bool | None = None) -> tuple[int, ...]:
        """With `chat`, which is the default where there is a chat template, the prompt is a user's turn."""
        causal, tokenizer = self.causal, self.causal.tokenizer
        tokens = causal.encode(prompt) if prompt.strip() else []
        if not tokens:
            raise InputError("the prompt is empty")
        if chat and not tokenizer.chat_template:
            raise InputError(f"{causal.backbone.id} has no chat template")
        if chat is False or not tokenizer.chat_template:
            return (*causal.start, *tokens)
        turn = [{"role": "user", "content": _PLACEHOLDER}]
        template = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
        before, _, after = template.partition(_PLACEHOLDER)
        return (*causal.encode(before, trusted=True), *tokens, *causal.encode(after, trusted=True))

    def sampler(self, mixer: Mixer, strength: float, top_p: float) -> Sampler:
        return Sampler(self.causal, top_p, revise=mixer.revise(strength), bias=mixer.bias(strength))

    def words(self, tokens: Tensor | slice) -> Tensor:
        """Lines of the output matrix, less its mean line, so that a logit is relative to the average token's."""
        return (self.causal.words[tokens].float().cpu() - self.causal.mean_word).to(self.device)


def load_graft(name: str | Path, folder: Path, pack: Pack, words: Tensor) -> Graft:
    graft = Graft.from_pack(pack, words)
    identity = Backbone.describe(str(name), folder, [graft.context.weight, graft.spaces])
    graft.identity = identity if Path(name).resolve() == folder.resolve() else replace(identity, id=str(name))
    return graft


def _backpack(name: str, folder: Path, runtime: Runtime) -> tuple[CausalModel, Senses]:
    from tonedown.steering.backpack import Backpack

    backpack = Backpack.from_pretrained(folder)
    senses = backpack.senses
    senses.identity = Backbone.describe(name, folder, [senses.c_attn.weight, senses.final_mlp.c_proj.weight])
    if not any((folder / file).exists() for file in ("tokenizer.json", "vocab.json")):
        if len(senses.words) < _BACKPACK_TOKENS:
            raise ModelError(f"{name} has no tokenizer, and its vocabulary is not GPT-2's")
        folder = locate(_BACKPACK_TOKENIZER)
    backbone = Backbone.describe(name, locate(name), landmarks(backpack.context))
    tokenizer = load_pretrained(AutoTokenizer, folder)
    causal = CausalModel(backpack.context, tokenizer, backbone, runtime, training=False)
    senses.words = causal.words.detach()
    return causal, senses
